"""Columns are widened, and labels renamed, with views in place."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support import (connect, cql, each_cache, reload_views, rows, run_client, status_of, sync,
                     trim, value, wait_until)


def types_of(db, name):
    return value(db, """SELECT string_agg(format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
                        FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0""", [name])


def contents(db, query):
    return rows(db, f"SELECT q::text FROM ({query}) q ORDER BY 1")


def check(db, views, plain=lambda query: query):
    sync(db)
    for name, query in views.items():
        assert (name, status_of(db, name)) == (name, ("running", None))
        assert (name, contents(db, f"TABLE {name}")) == (name, contents(db, plain(query)))


def create(db, views):
    cql(db, "; ".join(f"CREATE CONTINUOUS VIEW {name} AS {query}" for name, query in views.items()))


def pause(db, views, action="PAUSE"):
    cql(db, "; ".join(f"ALTER CONTINUOUS VIEW {name} {action}" for name in views))


def refused(db, command, view):
    with pytest.raises(psycopg.Error) as caught:
        db.execute(command)
    assert f'"{view}"' in f"{caught.value.diag.message_primary} {caught.value.diag.message_hint}"
    assert caught.value.diag.message_hint


@each_cache
def test_state_outlasts_its_events(db):
    views = {
        "totals": """SELECT k, name, count(*), sum(n), avg(n), min(n), max(n), sum(price) AS paid,
                            count(DISTINCT n) AS kinds, sum(coalesce(k, 0)) AS keys
                     FROM s GROUP BY 1, 2""",
        "largest": "SELECT n, k FROM s ORDER BY n DESC, k LIMIT 40",
        "seen": "SELECT DISTINCT n, name FROM s",
        "lists": """SELECT k, array_agg(n ORDER BY n),
                           percentile_disc(0.5) WITHIN GROUP (ORDER BY n)
                    FROM s GROUP BY 1""",
        "leaders": "SELECT k, sum(n) FROM s GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3",
        "overall": "SELECT name, sum(sum), max(sum) FROM totals GROUP BY 1",
    }
    cql(db, """CREATE STREAM s (k smallint, n int, name varchar(5), price numeric(6, 2));
               CREATE TABLE copy (k bigint, n bigint, name text, price numeric(12, 2))""")
    create(db, views)

    def send(n, name="'n' || i % 2"):
        db.execute(f"""WITH e AS (INSERT INTO copy SELECT i % 7 - 3, {n}, {name}, i / 4.0
                                  FROM generate_series(1, 300) i RETURNING *)
                       INSERT INTO s TABLE e""")

    def check_all():
        check(db, views, lambda query: query.replace("FROM s", "FROM copy"))

    send("i - 150")
    sync(db)
    trim(db, "s")
    pause(db, views)
    send("i - 200")
    cql(db, "ALTER STREAM s ALTER COLUMN n TYPE bigint, ALTER k TYPE bigint USING k::bigint")
    db.execute("ALTER FOREIGN TABLE s ALTER name TYPE text, ALTER price TYPE numeric(12, 2)")
    pause(db, views, "RESUME")
    check_all()
    send("(i - 150) * 10000000000", "'a longer name'")
    send("i - 160")
    check_all()
    assert types_of(db, "leaders") == "bigint, numeric"
    assert types_of(db, "lists") == "bigint, bigint[], bigint"
    assert types_of(db, "overall") == "text, numeric, numeric"


def test_windows_rollups_and_triggers_go_on(db):
    cql(db, """CREATE STREAM s (at timestamptz, k int, n int) WITH (event_time = at);
               CREATE STREAM minutes WITH (grace = '0', emit = 'final') AS
                 SELECT k, sum(n) FROM s [TUMBLE 1 MINUTE] GROUP BY k, window_start;
               CREATE CONTINUOUS VIEW rolled AS SELECT k, sum(sum) FROM minutes GROUP BY 1;
               CREATE CONTINUOUS VIEW hours AS
                 SELECT window_start, k, sum(n) FROM s [TUMBLE 1 HOUR] GROUP BY 1, 2;
               CREATE CONTINUOUS VIEW feed AS SELECT ISTREAM(n) FROM s;
               CREATE VIEW report AS SELECT sum AS total FROM hours;
               ALTER TABLE hours ADD PRIMARY KEY (window_start, k);
               CREATE TABLE calls (n bigint);
               CREATE FUNCTION note(e s) RETURNS void LANGUAGE plpgsql
                 AS 'BEGIN INSERT INTO calls VALUES (e.n); END';
               CREATE CONTINUOUS TRIGGER t ON s FOR EACH EVENT WHEN (new.n > 1)
                 EXECUTE FUNCTION note""")
    db.execute("""INSERT INTO s VALUES ('2020-01-01 10:00:10Z', -1, 1),
                    ('2020-01-01 11:00:10Z', -1, 2), ('2020-01-01 11:01:10Z', -1, 4)""")
    sync(db)
    trim(db, "s")
    trim(db, "minutes")
    cql(db, "ALTER STREAM s ALTER n TYPE bigint, ALTER k TYPE bigint")
    db.execute("""INSERT INTO s VALUES ('2020-01-01 11:01:20Z', -1, 8000000000),
                                       ('2020-01-01 11:02:10Z', -1, 16)""")
    sync(db)
    assert types_of(db, "minutes").startswith("bigint, numeric")
    assert rows(db, "TABLE rolled") == [(-1, 8000000007)]
    assert rows(db, "TABLE report ORDER BY 1") == [(1,), (8000000022,)]
    assert rows(db, "SELECT n FROM feed ORDER BY 1") == [(1,), (2,), (4,), (16,), (8000000000,)]
    assert rows(db, "TABLE calls ORDER BY 1") == [(2,), (4,), (16,), (8000000000,)]


def test_stored_events_are_read_wider(db):
    cql(db, """CREATE STREAM s (a smallint, list int[]); INSERT INTO s VALUES (-1, '{-1, NULL}');
               ALTER STREAM s ADD COLUMN b int DEFAULT -7""")
    with db.transaction():
        db.execute("INSERT INTO s VALUES (NULL, NULL, 2)")
        cql(db, "ALTER STREAM s ALTER a TYPE int, ALTER b TYPE bigint, ALTER list TYPE bigint[]")
        db.execute("INSERT INTO s VALUES (100000, '{}', 5000000000)")
    cql(db, "ALTER STREAM s ALTER a TYPE numeric")
    assert rows(db, "TABLE s") == [(-1, [-1, None], -7), (None, None, 2), (100000, [], 5000000000)]


def test_followed_tables_with_waiting_changes(db):
    views = {
        "sums": "SELECT name, sum(n), max(id) FROM t GROUP BY 1",
        "joined": "SELECT id, t.name, label FROM t JOIN labels USING (id)",
        "whole": "SELECT to_jsonb(t) - 'extra' AS body FROM t",
        "through": "SELECT id, n / 2 AS half FROM positive",
        "of_a_part": "SELECT sum(n) FROM t_low",
        "shares": "SELECT part, sum(n) / count(*) AS mean FROM t GROUP BY 1",
        "other": "SELECT DISTINCT part FROM t",
    }
    db.execute("""CREATE TABLE t (part int, id int, n int, name varchar(5))
                    PARTITION BY LIST (part);
                  CREATE TABLE t_low PARTITION OF t FOR VALUES IN (0);
                  CREATE TABLE t_rest PARTITION OF t DEFAULT;
                  CREATE TABLE labels AS SELECT i AS id, 'l' || i AS label
                    FROM generate_series(-5, 5) i;
                  CREATE VIEW positive AS SELECT * FROM t WHERE n > 0;
                  INSERT INTO t SELECT i & 1, i, i * 3, 'n' || i % 3
                    FROM generate_series(-9, 9) i""")
    create(db, views)
    sync(db)
    pause(db, views)
    db.execute("UPDATE t SET n = n + 1 WHERE id % 2 = 0; DELETE FROM t WHERE id = -3")
    db.execute("""ALTER TABLE t ALTER COLUMN id TYPE bigint USING "id"::bigint,
                    ALTER COLUMN n TYPE BIGINT USING CAST(n AS bigint),
                    ALTER COLUMN name TYPE character varying(50);
                  INSERT INTO t VALUES (0, 4, 9000000000, 'a longer name')""")
    pause(db, views, "RESUME")
    check(db, views)
    db.execute("ALTER TABLE t ALTER name TYPE varchar(50); DELETE FROM t WHERE id < 0")
    check(db, views)
    assert types_of(db, "sums") == "character varying(50), numeric, bigint"
    with pytest.raises(psycopg.errors.DependentObjectsStillExist):
        db.execute("ALTER TABLE t DROP COLUMN name")


def test_looked_up_table(db):
    cql(db, """CREATE STREAM sales (item int, n int);
               CREATE TABLE items (item int PRIMARY KEY, price int, name varchar(5));
               INSERT INTO items VALUES (-1, 10, 'nut');
               CREATE CONTINUOUS VIEW v WITH (lookup_wait = '1 hour') AS
                 SELECT name, sum(n * price) FROM sales JOIN items USING (item) GROUP BY 1""")
    db.execute("INSERT INTO sales VALUES (-1, 1), (-2, 1)")
    sync(db)
    pause(db, ["v"])
    db.execute("INSERT INTO sales VALUES (-1, 10)")
    db.execute("UPDATE items SET price = 20")
    db.execute("""ALTER TABLE items ADD COLUMN note text, ALTER item TYPE bigint,
                    ALTER price TYPE bigint, ALTER name TYPE text;
                  UPDATE items SET price = 5000000000;
                  INSERT INTO items VALUES (-2, 7, 'washer')""")
    cql(db, "ALTER STREAM sales ALTER item TYPE bigint; INSERT INTO sales VALUES (-1, 2)")
    pause(db, ["v"], "RESUME")
    sync(db)
    assert rows(db, "TABLE v ORDER BY 1") == [("nut", 10000000110), ("washer", 7)]


def test_tables_owner_widens_anothers_view(db, new_role):
    owner, reader = new_role("owner"), new_role("reader")
    cql(db, f"""SET ROLE {owner}; CREATE TABLE t AS SELECT 1 AS n; GRANT ALL ON t TO {reader};
                SET ROLE {reader}; CREATE CONTINUOUS VIEW v AS SELECT sum(n) FROM t""")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute("ALTER TABLE t ALTER n TYPE bigint")
    db.execute(f"SET ROLE {owner}; ALTER TABLE t ALTER n TYPE bigint; RESET ROLE")
    assert types_of(db, "v") == "numeric"


def test_what_is_refused_names_the_view(db):
    cql(db, """CREATE TABLE t (n int, name varchar(5) COLLATE "C", price numeric(6, 2), day int);
               CREATE CONTINUOUS VIEW v AS SELECT n, name, price, date '2020-01-01' + day FROM t;
               CREATE STREAM s (a int, b int);
               CREATE CONTINUOUS VIEW spread AS SELECT stddev(a) FROM s;
               CREATE CONTINUOUS VIEW mean AS SELECT sum(b) / count(*) FROM s;
               INSERT INTO s VALUES (1, 1), (2, 2)""")
    for change in ("n TYPE smallint", "n TYPE text", "n TYPE bigint USING n + 1",
                   "n TYPE int USING day", "n TYPE bigint USING n::smallint", "name TYPE text",
                   'name TYPE varchar(4) COLLATE "C"', "price TYPE numeric(9, 3)",
                   "day TYPE bigint"):
        refused(db, f"ALTER TABLE t ALTER {change}", "v")
    sync(db)
    with db.transaction(force_rollback=True):
        db.execute("ALTER FOREIGN TABLE s ALTER a TYPE bigint, ALTER b TYPE bigint")
    trim(db, "s")
    refused(db, "ALTER FOREIGN TABLE s ALTER a TYPE text", "spread")
    refused(db, "ALTER FOREIGN TABLE s ALTER a TYPE bigint", "spread")
    refused(db, "ALTER FOREIGN TABLE s ALTER b TYPE bigint", "mean")


def test_labels_are_renamed_swapped_and_reused(db, shared_cluster, tmp_path):
    views = {"by_mood": "SELECT m, count(*) FROM t GROUP BY 1",
             "as_text": "SELECT m::text, count(*) FROM t GROUP BY 1"}
    cql(db, """CREATE TYPE mood AS ENUM ('low', 'high'); CREATE STREAM s (m mood, list mood[]);
               CREATE TABLE t (m mood); INSERT INTO t VALUES ('low'), ('high'), ('high');
               CREATE CONTINUOUS VIEW counts AS SELECT m, count(*) FROM s GROUP BY 1;
               INSERT INTO s VALUES ('low', '{high}')""")
    create(db, views)
    sync(db)
    db.execute("""DELETE FROM t WHERE m = 'low';
                  ALTER TYPE mood RENAME VALUE 'low' TO 'blue';
                  ALTER TYPE mood RENAME VALUE 'high' TO 'low';
                  ALTER TYPE mood ADD VALUE 'high'; ALTER TYPE mood RENAME TO temper""")
    db.execute("ALTER TYPE temper ADD VALUE IF NOT EXISTS 'low'")
    db.execute("INSERT INTO s VALUES ('high', '{low}'), ('blue', '{high}')")
    check(db, views)

    copy, dump = f"{db.info.dbname}_copy", tmp_path / "dump.sql"
    dump.write_text(run_client(shared_cluster, db.info.dbname, "pg_dump"))
    db.execute(f"CREATE DATABASE {copy} TEMPLATE template0")
    run_client(shared_cluster, copy, "psql", "-Xq", "-f", dump)
    with connect(shared_cluster, copy) as restored:
        for each in db, restored:
            reload_views(each)
            each.execute("INSERT INTO s VALUES ('blue', NULL)")
            sync(each)
            assert rows(each, "TABLE counts ORDER BY 1") == [("blue", 3), ("high", 1)]
            assert contents(each, "TABLE s") == [("(blue,)",), ("(blue,{high})",),
                                                 ("(blue,{low})",), ("(high,{low})",)]
    db.execute(f"DROP DATABASE {copy} WITH (FORCE)")
    db.execute("DROP TYPE temper CASCADE")
    assert value(db, "SELECT count(*) FROM stream_catalog.label") == 0


def test_label_that_state_has_as_text_is_kept(db):
    cql(db, """CREATE TYPE mood AS ENUM ('low'); CREATE STREAM s (m mood);
               CREATE CONTINUOUS VIEW v AS SELECT m::text, count(*) FROM s GROUP BY 1;
               INSERT INTO s VALUES ('low')""")
    sync(db)
    trim(db, "s")
    refused(db, "ALTER TYPE mood RENAME VALUE 'low' TO 'blue'", "v")


TIMED_QUERIES = [
    "SELECT k, window_start, sum(n), max(n) FROM {0} [HOP 1 MINUTE EVERY 20 SECONDS] GROUP BY 1, 2",
    "SELECT k, window_end, sum(n), count(DISTINCT n) FROM {0} [TUMBLE 1 MINUTE] GROUP BY 1, 2",
    "SELECT k, window_start, sum(n) FROM {0} [SESSION GAP 30 SECONDS PARTITION BY k] GROUP BY 1, 2",
    "SELECT k, sum(n), min(n) FROM {0} [RANGE 1 MINUTE] GROUP BY 1",
    "SELECT k, sum(n) FROM {0} [RANGE 1 MINUTE SLIDE 10 SECONDS] GROUP BY 1",
    "SELECT k, n FROM {0} [PARTITION BY k ROWS 3]",
    "SELECT DISTINCT ON (k) k, n FROM {0} ORDER BY k, at DESC",
    "SELECT at, sum(n) OVER w, lag(n) OVER w FROM {0} WINDOW w AS (PARTITION BY k ORDER BY at)",
    "SELECT at, avg(n) OVER (PARTITION BY k ORDER BY at ROWS 2 PRECEDING) FROM {0}",
    """SELECT a.n, b.n FROM {0} a JOIN {0} b
       ON a.k = b.k AND b.at BETWEEN a.at AND a.at + interval '15 seconds'""",
    "SELECT a.n, b.n FROM {0} a ASOF JOIN {0} b ON a.k = b.k AND a.at > b.at",
    "SELECT k, sum(n), rank() OVER (ORDER BY sum(n)) FROM {0} GROUP BY 1",
    "SELECT n FROM {0} EXCEPT SELECT k FROM {0}",
    "SELECT CHANGES(k, sum(n)) FROM {0} GROUP BY 1",
    "SELECT k, stream.approx_count_distinct(n) FROM {0} GROUP BY 1",
    """SELECT * FROM {0} MATCH_RECOGNIZE (PARTITION BY k ORDER BY at MEASURES a.n AS low,
       b.n AS high PATTERN (a b) DEFINE b AS b.n > a.n)""",
]


def test_each_kind_of_state_agrees_with_a_stream_that_was_always_wide(db):
    streams = {"narrow": "int", "wide": "bigint"}

    def send(first):
        for name in streams:
            db.execute(f"""INSERT INTO {name}
                           SELECT timestamptz '2020-01-01' + i * interval '3 seconds', i % 3 - 1,
                                  i * 37 % 23 - 11 FROM generate_series({first}, {first + 49}) i""")
        sync(db)

    for name, type in streams.items():
        cql(db, f"CREATE STREAM {name} (at timestamptz, k {type}, n {type}) WITH (event_time = at)")
        create(db, {f"{name}{i}": query.format(name) for i, query in enumerate(TIMED_QUERIES)})
    send(0)
    cql(db, "ALTER STREAM narrow ALTER k TYPE bigint, ALTER n TYPE bigint")
    assert rows(db, """SELECT relation::text FROM stream_catalog.replacement
                       JOIN stream_catalog.registry ON id = view""") == []
    send(50)
    for i, query in enumerate(TIMED_QUERIES):
        narrow, wide = (contents(db, f"""SELECT to_jsonb(v) - 'stream_seq' - 'stream_time'
                                         FROM {name}{i} v""") for name in streams)
        assert wide and (query, status_of(db, f"narrow{i}")[1], narrow) == (query, None, wide)


def test_key_of_a_stream_is_remembered(db):
    cql(db, """CREATE STREAM s (id int PRIMARY KEY) WITH (on_duplicate = 'skip');
               INSERT INTO s VALUES (-1)""")
    cql(db, "ALTER STREAM s ALTER id TYPE bigint; INSERT INTO s VALUES (-1), (5000000000)")
    assert rows(db, "TABLE s") == [(-1,), (5000000000,)]


def test_type_in_stored_records_is_renamed(db):
    cql(db, """CREATE TYPE color AS ENUM ('red'); CREATE STREAM s (n int, c color);
               CREATE CONTINUOUS VIEW v AS SELECT count(DISTINCT (n, c)) FROM s""")
    for change in "TYPE color RENAME TO shade", "FOREIGN TABLE s ALTER n TYPE bigint":
        db.execute("INSERT INTO s VALUES (1, 'red')")
        sync(db)
        db.execute(f"ALTER {change}; INSERT INTO s VALUES (1, 'red'), (2, 'red')")
        sync(db)
        assert (status_of(db, "v")[1], value(db, "TABLE v")) == (None, 2)


def test_rollup_that_has_outlived_its_source(db):
    cql(db, """CREATE STREAM s (at timestamptz, n int) WITH (event_time = at);
               CREATE CONTINUOUS VIEW minutes WITH (retention = '1 hour', grace = '0') AS
                 SELECT window_start, sum(n), max(n) FROM s [TUMBLE 1 MINUTE] GROUP BY 1;
               CREATE CONTINUOUS VIEW total AS
                 SELECT sum(sum), max(max), max(sum) AS peak FROM minutes;
               INSERT INTO s VALUES ('2020-01-01 10:00Z', 7)""")
    sync(db)
    db.execute("INSERT INTO s VALUES ('2020-01-02 10:00Z', 2)")
    sync(db)
    assert value(db, "SELECT count(*) FROM minutes") == 1
    cql(db, "ALTER STREAM s ALTER n TYPE bigint")
    db.execute("INSERT INTO s VALUES ('2020-01-02 10:00:01Z', 1)")
    sync(db)
    assert rows(db, "TABLE total") == [(10, 7, 7)]


@pytest.mark.parametrize("query", [
    "SELECT a FROM stream.read(NULL::s, 'c')", "SELECT a FROM stream.window(NULL::s, 5)",
    "SELECT a FROM stream.window(NULL::s, 5) WITH ORDINALITY"])
def test_read_that_waits_behind_a_widening_is_repeated(db, shared_cluster, query):
    cql(db, "CREATE STREAM s (a int)")
    assert rows(db, query) == []
    db.execute("INSERT INTO s VALUES (7)")
    sync(db)
    with connect(shared_cluster, db.info.dbname) as other, ThreadPoolExecutor(1) as pool:
        with other.transaction():
            cql(other, "ALTER STREAM s ALTER COLUMN a TYPE numeric")
            read = pool.submit(rows, db, query)
            wait_until(lambda: value(other, "SELECT pg_blocking_pids(%s)", [db.info.backend_pid]))
        with pytest.raises(psycopg.errors.SerializationFailure, match='column "a"'):
            read.result()
    assert rows(db, query) == [(7,)]
