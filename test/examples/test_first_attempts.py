"""What users of other systems type first.  The error's hint must lead to a statement that works."""

import random

import psycopg
import pytest

from support import connect, cql, create_database, rows, sync, value

SETUP = """
    CREATE TABLE orders (id int PRIMARY KEY, ts timestamptz, u int, amount numeric);
    CREATE MATERIALIZED VIEW stored AS SELECT u, count(*) FROM orders GROUP BY u;
    CREATE STREAM clicks (ts timestamptz, u int, url text) WITH (event_time = ts);
    CREATE STREAM sales (ts timestamptz, u int) WITH (event_time = ts);
    CREATE CONTINUOUS VIEW counts AS SELECT u, count(*) FROM orders GROUP BY u"""
VIEW = "CREATE CONTINUOUS VIEW v AS SELECT "
COUNTED = "window_start, count(*) FROM {} GROUP BY 1"
TUMBLING = COUNTED.format("clicks [TUMBLE 1 HOUR]")

# Each has the attempts; a statement that works; and the part of it that the hint must give.
# The statement is None where it would need a broker.
ADVICE = [
    (["CREATE STREAM s (ts timestamptz, WATERMARK FOR ts AS ts - INTERVAL '5' SECOND)",
      "CREATE TABLE s (ts timestamp(3), WATERMARK FOR ts AS ts)"],
     "CREATE STREAM s (ts timestamptz) WITH (event_time = ts, lateness = '5 s')",
     "WITH (event_time = ts, lateness = '5 s')"),
    (["CREATE TABLE s (u int, pt AS PROCTIME())", VIEW + "proctime() FROM clicks"],
     VIEW + COUNTED.format("clicks [TUMBLE 1 MINUTE ON ARRIVAL]"), "[TUMBLE 1 MINUTE ON ARRIVAL]"),
    (["CREATE STREAM s (url STRING)"], "CREATE STREAM s (url text)", "text"),
    (["CREATE STREAM s (u VARCHAR KEY, url VARCHAR)"], "CREATE STREAM s (u varchar PRIMARY KEY)",
     "PRIMARY KEY"),
    (["CREATE STREAM s (u int) WITH ('connector' = 'kafka', 'topic' = 'c')",
      "CREATE TABLE s (u int) WITH (\n'connector'='kafka')",
      "CREATE TABLE s (u int) WITH (connector = 'kafka')",
      "CREATE STREAM s (u int) WITH (KAFKA_TOPIC = 'c', VALUE_FORMAT = 'JSON')",
      "CREATE SOURCE s (ts timestamptz) WITH (connector = 'kafka')"],
     None, "CREATE CONTINUOUS SOURCE name INTO stream FROM SERVER"),
    (["CREATE SINK k FROM counts WITH (connector = 'kafka')"], None, "CREATE CONTINUOUS SINK"),
    (["CREATE CONNECTION c TO KAFKA (BROKER 'b')"], None, "FOREIGN DATA WRAPPER kafka"),
    ([VIEW + COUNTED.format("TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '1' HOUR))"),
      VIEW + COUNTED.format("TUMBLE(TABLE clicks, DESCRIPTOR(ts), INTERVAL '1' HOUR)"),
      VIEW + COUNTED.format("TUMBLE(clicks, ts, INTERVAL '1 hour')"),
      "SELECT " + COUNTED.format("HOP(clicks, ts, INTERVAL '5 min', INTERVAL '1 hour')"),
      VIEW + "TUMBLE_START(ts, INTERVAL '1' HOUR) FROM clicks GROUP BY TUMBLE(ts, '1 hour')",
      VIEW + "count(*) FROM clicks GROUP BY TUMBLE(ts, INTERVAL '1' HOUR)",
      VIEW + "u, count(*) FROM clicks WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY u EMIT CHANGES"],
     VIEW + TUMBLING, "[TUMBLE 1 HOUR]"),
    ([VIEW + COUNTED.format("(SELECT ts FROM clicks) c [TUMBLE 1 HOUR]"),
      VIEW + COUNTED.format("(SELECT ts FROM clicks) AS c [SESSION GAP 1 HOUR]")],
     "CREATE STREAM c AS SELECT ts FROM clicks; " + VIEW + COUNTED.format("c [TUMBLE 1 HOUR]"),
     "CREATE STREAM"),
    ([VIEW + "time_bucket('1 hour', ts), count(*) FROM orders GROUP BY 1",
      "CREATE MATERIALIZED VIEW v WITH (timescaledb.continuous) AS"
      " SELECT time_bucket('1 hour', ts), count(*) FROM orders GROUP BY 1"],
     VIEW + COUNTED.format("orders [TUMBLE 1 HOUR ON ts]"), "[TUMBLE 1 HOUR ON ts]"),
    (["CREATE CONTINUOUS VIEW v WITH (retention = '7 days') AS"
      " SELECT date_trunc('hour', ts), count(*) FROM orders GROUP BY 1"],
     VIEW + "date_trunc('hour', ts), count(*) FROM orders"
     " WHERE ts > now() - interval '7 days' GROUP BY 1", "WHERE ts > now() - interval '7 days'"),
    ([VIEW + "time_bucket_gapfill('1 hour', ts), count(*) FROM orders GROUP BY 1"],
     "CREATE CONTINUOUS VIEW v WITH (every = '1 min') AS SELECT ts, id"
     " FROM generate_series(now() - interval '1 day', now(), '1 hour') ts"
     " LEFT JOIN orders USING (ts)", "WITH (every = '1 min')"),
    ([VIEW + "* FROM clicks WHERE mz_now() <= ts + interval '1 min'"],
     VIEW + "* FROM clicks WHERE stream.now() <= ts + interval '1 min'", "stream.now()"),
    ([VIEW + "url FROM clicks c JOIN orders FOR SYSTEM_TIME AS OF c.ts o ON o.u = c.u",
      VIEW + "url FROM clicks c, orders FOR SYSTEM_TIME AS OF c.ts"],
     VIEW + "url FROM clicks c ASOF JOIN sales s ON s.u = c.u AND s.ts <= c.ts", "ASOF JOIN"),
    ([VIEW + "url FROM clicks a JOIN sales b WITHIN 1 HOUR ON a.u = b.u",
      VIEW + "url FROM clicks JOIN sales WITHIN 10 MINUTES ON clicks.u = sales.u"],
     VIEW + "url FROM clicks a JOIN sales b"
     " ON a.u = b.u AND b.ts BETWEEN a.ts AND a.ts + interval '1 hour'",
     "b.ts BETWEEN a.ts AND a.ts + interval '1 hour'"),
    ([VIEW + "u, last(url, ts) FROM clicks GROUP BY u",
      VIEW + "u, LATEST_BY_OFFSET(url) FROM clicks GROUP BY u"],
     VIEW + "u, (array_agg(url ORDER BY ts DESC))[1] FROM clicks GROUP BY u",
     " ORDER BY ts DESC))[1]"),
    ([VIEW + "u, first(url, ts) FROM clicks GROUP BY u"],
     VIEW + "DISTINCT ON (u) u, url FROM clicks ORDER BY u, ts", "SELECT DISTINCT ON ("),
    ([VIEW + TUMBLING + " EMIT ON WINDOW CLOSE", VIEW + TUMBLING + " EMIT FINAL",
      VIEW + "* FROM clicks EMIT ON WINDOW CLOSE"],
     "CREATE CONTINUOUS VIEW v WITH (emit = 'final') AS SELECT " + TUMBLING,
     "WITH (emit = 'final')"),
    (["SELECT * FROM clicks EMIT CHANGES",
      "CREATE TABLE t AS SELECT u, count(*) FROM clicks GROUP BY u EMIT CHANGES"],
     VIEW + "CHANGES(u, count(*)) FROM clicks GROUP BY u", "SELECT CHANGES("),
    (["SUBSCRIBE counts", "COPY (SUBSCRIBE counts) TO STDOUT"],
     "CREATE CONTINUOUS VIEW feed WITH (notify = 'channel') AS SELECT CHANGES(*) FROM counts",
     "CREATE CONTINUOUS VIEW feed WITH (notify = 'channel') AS SELECT CHANGES(*) FROM"),
    (["CREATE MATERIALIZED VIEW v WITH (timescaledb.continuous) AS TABLE clicks WITH NO DATA",
      "CREATE MATERIALIZED TABLE v AS TABLE clicks",
      "ALTER MATERIALIZED VIEW stored SET (continuous = true)",
      "CREATE OR REPLACE CONTINUOUS VIEW stored AS SELECT u, count(*) FROM orders GROUP BY u"],
     VIEW + "u FROM orders", "CREATE CONTINUOUS VIEW "),
    (["REFRESH MATERIALIZED VIEW counts", "REFRESH MATERIALIZED VIEW CONCURRENTLY public.counts"],
     "ALTER CONTINUOUS VIEW counts REFRESH", "ALTER CONTINUOUS VIEW "),
    (["DROP MATERIALIZED VIEW counts", "DROP VIEW counts"],
     "DROP CONTINUOUS VIEW counts", "DROP CONTINUOUS VIEW"),
    (["SELECT count(*) FROM clicks [RANGE 5 MINUTES]", "SELECT * FROM clicks c [ROWS 10]",
      "SELECT * FROM clicks [NOW]", "SELECT * FROM clicks [RANGE '5 min'] WHERE u = 1",
      "SELECT * FROM clicks [PARTITION BY u ROWS 1]",
      "CREATE MATERIALIZED VIEW v AS SELECT " + TUMBLING],
     "SELECT * FROM stream.window(NULL::clicks, interval '5 min')", "FROM stream.window(NULL::"),
    (["EXPLAIN " + VIEW + TUMBLING, "EXPLAIN (COSTS off) " + VIEW + TUMBLING],
     f"SELECT * FROM stream.explain_query('SELECT {TUMBLING}')",
     "SELECT * FROM stream.explain_query('"),
]


@pytest.fixture(scope="module")
def newcomer(shared_cluster):
    with create_database(shared_cluster, "newcomer") as db:
        cql(db, SETUP)
        yield db
    with connect(shared_cluster) as admin:
        admin.execute("DROP DATABASE newcomer WITH (FORCE)")


def hint_of(run, *arguments):
    with pytest.raises(psycopg.DatabaseError) as caught:
        run(*arguments)
    return caught.value.diag.message_hint


def is_ours(statement):
    return statement.startswith(("CREATE STREAM", "CREATE CONTINUOUS", "CREATE OR REPLACE CONT"))


@pytest.mark.parametrize("attempts, instead, advice", ADVICE, ids=[each[2] for each in ADVICE])
def test_the_hint_says_what_to_write_instead(newcomer, attempts, instead, advice):
    for attempt in attempts:
        if not attempt.startswith("COPY"):
            assert advice in hint_of(cql, newcomer, f"SELECT 'é€';\n{attempt}"), attempt
        if not is_ours(attempt):
            assert advice in hint_of(newcomer.execute, attempt), attempt
    if instead is not None:
        assert advice in instead
        with newcomer.transaction(force_rollback=True):
            cql(newcomer, instead)


def test_other_errors_keep_their_hints(newcomer):
    for text in ["SELECT a[1 2] FROM t", "SELECT a[rows]; SELECT 1 1", "SELECT a[rows] + 1 1",
                 "SELECT count(*) OVER () WITHIN GROUP (ORDER BY 1)", "SELECT 1 FOR", "]",
                 "SELECT FROM t WHERE tumble (", "CREATE TABLE t () WITH (continuously)"]:
        assert hint_of(newcomer.execute, text) is None, text
    assert hint_of(newcomer.execute, "CREATE MATERIALIZED VIEW m AS SELECT; SELECT last(1, 2)") \
        == hint_of(newcomer.execute, "SELECT no_such_function()")
    assert "Valid options" in hint_of(cql, newcomer, "CREATE STREAM s () WITH (connect = 1)")
    assert "CONTINUOUS VIEW name" in hint_of(cql, newcomer, VIEW + "1 1 FROM clicks [NOW]")


def test_any_text_may_surround_an_error(newcomer):
    rng = random.Random(1)
    words = sorted({word for attempts, _, _ in ADVICE for attempt in attempts
                    for word in attempt.split()} - {"COPY"}) + ["[", "]", "é", "'", ";", "^", "|"]
    for _ in range(500):
        text = rng.choice(["", " "]).join(rng.choices(words, k=rng.randint(1, 6))) + " )"
        for run in (newcomer.execute, lambda text: cql(newcomer, VIEW + text)):
            with pytest.raises(psycopg.DatabaseError) as caught:
                run(text)
            assert caught.value.sqlstate not in (None, "XX000"), text


def test_a_materialized_view_over_a_stream_is_a_snapshot_and_says_so(db):
    cql(db, SETUP)
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    db.execute("""CREATE MATERIALIZED VIEW frozen AS SELECT (SELECT count(*) FROM clicks);
                  CREATE MATERIALIZED VIEW of_tables AS SELECT * FROM orders JOIN counts USING (u);
                  CREATE TABLE copied AS TABLE clicks;
                  INSERT INTO clicks VALUES (now(), 1, '/')""")
    sync(db)
    assert notices == ['materialized view "frozen" will not follow stream "clicks"']
    assert rows(db, "TABLE frozen") == [(0,)]
    db.execute("REFRESH MATERIALIZED VIEW frozen")
    assert value(db, "TABLE frozen") == 1
