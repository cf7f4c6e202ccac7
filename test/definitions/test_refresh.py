"""ALTER CONTINUOUS VIEW ... REFRESH"""

import random

import pytest
from psycopg import errors

from support import connect, cql, each_cache, reload_views, rows, sync, trim, value
from support.processes import view_status

# Reading a table hides from the views that the function has changed.
PARSER = """
    CREATE TABLE mark (c text);
    INSERT INTO mark VALUES ('.');
    CREATE FUNCTION num(text) RETURNS numeric LANGUAGE plpgsql IMMUTABLE
        AS 'BEGIN RETURN replace($1, (SELECT c FROM mark), ''.'')::numeric; END';
"""
TIMED = "CREATE STREAM s (ts timestamptz, k int, v text) WITH (event_time = ts, lateness = '0');"


def send(db, *events):
    """Send (minute, k, v) in a transaction for each."""
    for event in events:
        db.execute("INSERT INTO s VALUES (timestamptz '2026-03-01 10:00Z' + %s * interval '1 min',"
                   " %s, %s)", event)
    sync(db)


def refresh(db, view, force=""):
    cql(db, f"ALTER CONTINUOUS VIEW {view} REFRESH {force}")
    sync(db)


def notices_of(db):
    messages = []
    db.add_notice_handler(lambda notice: messages.append(notice.message_primary))
    return messages


def windows(db, view, columns="count"):
    return rows(db, f"SELECT extract(minute FROM window_start)::int, {columns} FROM {view} "
                    "ORDER BY 1, 2")


def test_rejected_events_count_in_that_view_alone(db):
    cql(db, PARSER + TIMED + """
        CREATE CONTINUOUS VIEW n AS SELECT count(*) FROM s;
        CREATE CONTINUOUS VIEW total AS SELECT k, sum(num(v)) FROM s GROUP BY k;
        CREATE CONTINUOUS VIEW seen AS CHANGES (SELECT * FROM total)""")
    send(db, (0, 1, "1"), (0, 1, "2,5"), (0, 2, "7"), (0, 2, "x"))
    untouched = "SELECT xmin::text FROM total WHERE k = 2 UNION ALL SELECT xmin::text FROM n"
    before, changes = rows(db, untouched), value(db, "SELECT max(stream_seq) FROM seen")
    db.execute("UPDATE mark SET c = ','")
    refresh(db, "total")
    assert rows(db, "SELECT * FROM total ORDER BY k") == [(1, 3.5), (2, 7)]
    assert rows(db, untouched) == before
    assert rows(db, "SELECT event->>'v' FROM stream.rejects") == [("x",)]
    assert view_status(db, "total", "failed") == 1
    assert rows(db, "SELECT k, sum, stream_diff FROM seen WHERE stream_seq > %s ORDER BY 3",
                [changes]) == [(1, 1, -1), (1, 3.5, 1)]
    send(db, (0, 1, "1"), (0, 2, "1"))
    assert rows(db, "SELECT * FROM total ORDER BY k") == [(1, 4.5), (2, 8)]


@each_cache
@pytest.mark.parametrize("query", [
    "SELECT k, num(v) FROM s",
    "SELECT t.k, sum(num(s.v)) FROM t JOIN t AS s ON s.k = t.k / 2 GROUP BY 1"])
def test_refresh_gives_the_answer_of_plain_sql(db, query):
    chance = random.Random(1)
    cql(db, PARSER + TIMED + f"CREATE TABLE t (k int, v text); CREATE CONTINUOUS VIEW v AS {query}")

    def load(values):
        data = [[chance.randrange(1500) for _ in range(1500)], chance.choices(values, k=1500)]
        db.execute("INSERT INTO s SELECT now(), * FROM unnest(%s::int[], %s::text[])", data)
        db.execute("INSERT INTO t SELECT * FROM unnest(%s::int[], %s::text[])", data)
        sync(db)

    load(["1", "2", "151"])
    db.execute("UPDATE mark SET c = '5'")
    for step in (lambda: refresh(db, "v"), lambda: load(["3"]), lambda: reload_views(db),
                 lambda: db.execute("DELETE FROM t WHERE k % 3 = 0")):
        step()
        sync(db)
        assert sorted(rows(db, "TABLE v")) == sorted(rows(db, query))


@pytest.mark.parametrize("query", ["SELECT k, num(v) FROM s",
                                   "SELECT k, sum(num(v)) FROM s GROUP BY k"])
def test_a_row_that_keeps_its_key_is_updated(db, query):
    cql(db, PARSER + TIMED + f"CREATE CONTINUOUS VIEW v AS {query}")
    send(db, (0, 1, "151"))
    db.execute("""ALTER TABLE v ADD PRIMARY KEY (k);
                  CREATE TABLE note (k int REFERENCES v ON DELETE CASCADE);
                  INSERT INTO note VALUES (1); UPDATE mark SET c = '5'""")
    refresh(db, "v")
    send(db, (0, 2, "2"))
    assert [(k, float(n)) for k, n in rows(db, "TABLE v ORDER BY k")] == [(1, 1.1), (2, 2)]
    assert rows(db, "TABLE note") == [(1,)]


@pytest.mark.parametrize("output, count", [("", "count"), ("CHANGES", "sum(count * stream_diff)")])
def test_late_events_count_and_trimmed_windows_stay(db, output, count):
    cql(db, TIMED + f"""CREATE CONTINUOUS VIEW v WITH (grace = '0') AS {output} (
        SELECT window_start, count(*) FROM s [TUMBLE 1 MINUTE] GROUP BY 1)""")
    result = f"(SELECT window_start, {count} AS count FROM v GROUP BY 1{'' if output else ', 2'}) v"
    send(db, (0, 0, ""), (0, 0, ""))
    trim(db, "s")
    cql(db, "ALTER STREAM s RESET (retention)")
    send(db, (2, 0, ""), (5, 0, ""), (0, 0, ""), (2, 0, ""), (3, 0, ""))
    assert windows(db, result) == [(0, 2), (2, 1), (5, 1)]
    notices = notices_of(db)
    for _ in range(2):
        refresh(db, "v")
        assert windows(db, result) == [(0, 2), (2, 2), (3, 1), (5, 1)]
        assert view_status(db, "v", "late") == value(db, "SELECT count(*) FROM stream.rejects") == 1
    assert notices == ['the older windows of continuous view "v" stay as they are'] * 2
    send(db, (5, 0, ""), (2, 0, ""))
    assert windows(db, result) == [(0, 2), (2, 2), (3, 1), (5, 2)]


def test_only_force_loses_history(db):
    cql(db, TIMED + """
        CREATE TABLE price (k int PRIMARY KEY, p int);
        INSERT INTO price VALUES (1, 10);
        CREATE CONTINUOUS VIEW n AS SELECT count(*) FROM s""")
    send(db, (0, 1, ""))
    trim(db, "s")
    cql(db, """ALTER STREAM s RESET (retention);
               CREATE CONTINUOUS VIEW later AS SELECT count(*) FROM s;
               CREATE CONTINUOUS VIEW billed AS SELECT sum(p) FROM s JOIN price USING (k)""")
    send(db, (1, 1, ""))
    db.execute("UPDATE price SET p = 20")
    for view in "n", "billed":
        with pytest.raises(errors.ObjectNotInPrerequisiteState, match="would lose history"):
            refresh(db, view)
    refresh(db, "later")
    assert rows(db, "SELECT * FROM n, later, billed") == [(2, 1, 10)]
    refresh(db, "n", "FORCE")
    refresh(db, "billed", "FORCE")
    refresh(db, "n")
    assert rows(db, "SELECT * FROM n, later, billed") == [(1, 1, 20)]


@pytest.mark.parametrize("definition, added", [
    ("CONTINUOUS VIEW v AS ISTREAM (SELECT num(v) AS n FROM s)", [2.5]),
    ("CONTINUOUS VIEW v AS CHANGES (SELECT num(v) AS n FROM s)", [2.5]),
    ("STREAM v AS SELECT num(v) AS n FROM s", [2.5]),
    ("CONTINUOUS VIEW v AS ISTREAM (SELECT sum(num(v)) AS n FROM s GROUP BY k)", [7.5]),
    ("CONTINUOUS VIEW v AS ISTREAM (SELECT sum(num(v)) AS n FROM s [RANGE 1 HOUR] GROUP BY k)",
     [7.5]),
    ("CONTINUOUS VIEW v AS ISTREAM (SELECT sum(num(v)) AS n FROM s [TUMBLE 1 HOUR] "
     "GROUP BY window_start)",
     [7.5])])
def test_an_appending_view_adds_the_results_of_its_rejects_once(db, definition, added):
    cql(db, PARSER + TIMED + f"CREATE {definition}")
    send(db, (0, 1, "1"), (1, 1, "2,5"), (2, 1, "x"), (3, 1, "4"))
    before = rows(db, "TABLE v")
    db.execute("UPDATE mark SET c = ','")
    for _ in range(2):
        refresh(db, "v")
        assert [row[0] for row in rows(db, "TABLE v") if row not in before] == added
        assert len(rows(db, "TABLE v")) == len(before) + len(added)
        assert rows(db, "SELECT event->>'v' FROM stream.rejects") == [("x",)]


def test_final_rows_stay_and_missing_ones_are_added(db):
    cql(db, TIMED + """CREATE CONTINUOUS VIEW v WITH (emit = 'final') AS
        SELECT window_start, k, count(*) FROM s [TUMBLE 1 MINUTE] GROUP BY 1, 2""")
    send(db, (0, 1, ""), (5, 1, ""))
    send(db, (0, 1, ""), (0, 2, ""))
    refresh(db, "v")
    assert windows(db, "v", "k, count") == [(0, 1, 1), (0, 2, 1)]
    send(db, (6, 1, ""))
    assert windows(db, "v", "k, count") == [(0, 1, 1), (0, 2, 1), (5, 1, 1)]


def test_refresh_is_the_owners_and_part_of_the_transaction(db, shared_cluster, new_role):
    cql(db, PARSER + TIMED + "CREATE CONTINUOUS VIEW v AS SELECT num(v) FROM s")
    send(db, (0, 1, "2,5"))
    db.execute("UPDATE mark SET c = ','")
    with connect(shared_cluster, db.info.dbname, user=new_role("other")) as other:
        for action in "REFRESH", "REFRESH FORCE", "ACCEPT":
            with pytest.raises(errors.InsufficientPrivilege):
                cql(other, f"ALTER CONTINUOUS VIEW v {action}")
    with pytest.raises(errors.SyntaxError):
        cql(db, "ALTER CONTINUOUS VIEW v ACCEPT FORCE")
    with pytest.raises(errors.WrongObjectType):
        cql(db, "ALTER STREAM s REFRESH")
    with db.transaction(force_rollback=True):
        cql(db, "ALTER CONTINUOUS VIEW v REFRESH")
    cql(db, "ALTER CONTINUOUS VIEW IF EXISTS none REFRESH FORCE")
    sync(db)
    assert rows(db, "TABLE v") == []
    cql(db, "ALTER CONTINUOUS VIEW v PAUSE; ALTER CONTINUOUS VIEW v REFRESH")
    send(db, (0, 1, "1"))
    assert rows(db, "TABLE v") == []
    cql(db, "ALTER CONTINUOUS VIEW v RESUME")
    sync(db)
    assert rows(db, "TABLE v ORDER BY 1") == [(1,), (2.5,)]


def test_refreshing_what_is_right_writes_nothing(db):
    timed = "SELECT window_start, k, count(*) FROM s [TUMBLE 1 MINUTE] GROUP BY 1, 2"
    definitions = [
        "AS SELECT k, count(*) FROM s [RANGE 3 MINUTES] GROUP BY k",
        "AS SELECT k, ts FROM s [PARTITION BY k ROWS 1]",
        "AS SELECT window_end, k, count(*) FROM s [SESSION GAP 2 MINUTES PARTITION BY k] "
        "GROUP BY 1, 2",
        "AS SELECT ts, count(*) OVER (PARTITION BY k ORDER BY ts) FROM s",
        "AS RSTREAM (SELECT count(*) FROM s [RANGE 3 MINUTES])",
        f"WITH (retention = '2 min') AS {timed}",
        f"WITH (emit = 'final') AS {timed}",
        f"WITH (emit = 'final') AS ISTREAM ({timed})",
        f"WITH (every = '2 min') AS {timed}",
        f"WITH (every = '2 min') AS ISTREAM ({timed})",
        f"AS CHANGES ({timed})",
        "WITH (every = '100 ms') AS SELECT count(*) FROM s",
        "WITH (every = '100 ms') AS SELECT count(*) FROM t",
        "WITH (every = '100 ms') AS ISTREAM (SELECT count(*) FROM s)",
        "WITH (every = '100 ms') AS ISTREAM (SELECT count(*) FROM t)",
        "WITH (every = '100 ms') AS CHANGES (SELECT count(*) FROM t)"]
    cql(db, TIMED + "CREATE TABLE t AS SELECT 1 AS k")
    send(db, *[(minute, minute % 2, "") for minute in (0, 1, 2, 5, 6, 8)])
    for number, definition in enumerate(definitions):
        cql(db, f"CREATE CONTINUOUS VIEW v{number} {definition}")

    def contents():
        for _ in range(2):
            sync(db)
            db.execute("SELECT pg_sleep(0.11)")
        sync(db)
        return {definition: sorted(rows(db, f"SELECT xmin::text, * FROM v{number}"))
                for number, definition in enumerate(definitions)}

    before = contents()
    assert all(before.values())
    for number, definition in enumerate(definitions):
        force = "FORCE" if "ms') AS ISTREAM" in definition else ""
        cql(db, f"ALTER CONTINUOUS VIEW v{number} REFRESH {force}")
    assert contents() == before
    assert rows(db, "TABLE stream.health") == []
