"""A view whose plan changes with the catalogs keeps its state, is rebuilt, or fails by name."""

import psycopg
import pytest

from support import cql, reload_views, rows, status_of, sync, trim, value

PLAIN_SUM = "CREATE OR REPLACE AGGREGATE total(int) (sfunc = int4pl, stype = int)"
MERGING_SUM = PLAIN_SUM[:-1] + ", combinefunc = int4pl)"
WIDE_SUM = "CREATE OR REPLACE AGGREGATE total(int) (sfunc = widen, stype = numeric, " \
           "initcond = 0, finalfunc = narrow)"


@pytest.fixture(autouse=True)
def ticks(db):
    db.execute(PLAIN_SUM)
    cql(db, """CREATE STREAM ticks (ts timestamptz, n int) WITH (event_time = ts);
               CREATE FUNCTION widen(numeric, int) RETURNS numeric IMMUTABLE RETURN $1 + $2;
               CREATE FUNCTION narrow(numeric) RETURNS int IMMUTABLE RETURN $1::int""")


def send(db, first, last):
    db.execute("INSERT INTO ticks SELECT to_timestamp(s), 1 FROM generate_series(%s::int, %s) s",
               [first, last])
    sync(db)


@pytest.mark.parametrize("before, after", [(PLAIN_SUM, MERGING_SUM), (MERGING_SUM, PLAIN_SUM)])
@pytest.mark.parametrize("reloaded", [False, True])
def test_sliding_window_gains_or_loses_its_panes(db, before, after, reloaded):
    db.execute(before)
    cql(db, """CREATE CONTINUOUS VIEW v AS
                   SELECT total(n) FROM ticks [RANGE 1 MINUTE SLIDE 10 SECONDS]""")
    send(db, 1, 30)
    db.execute(after)
    if reloaded:
        reload_views(db)
    send(db, 31, 50)
    assert status_of(db, "v") == ("running", None)
    assert value(db, "TABLE v") == 49


def test_state_outlasts_a_new_node_in_the_plan(db):
    cql(db, """CREATE TABLE names AS SELECT 'one' AS name;
               CREATE VIEW shown AS TABLE names;
               CREATE CONTINUOUS VIEW v AS
                   SELECT name, 0 AS n FROM shown UNION ALL SELECT 'ticks', count(*) FROM ticks""")
    send(db, 1, 100)
    trim(db, "ticks")
    for barrier, count in (True, 101), (False, 102):
        db.execute(f"ALTER VIEW shown SET (security_barrier = {barrier})")
        send(db, count, count)
        assert sorted(rows(db, "TABLE v")) == [("one", 0), ("ticks", count)]
        plan = value(db, "SELECT string_agg(line, ' ') FROM stream.explain('v') line")
        assert ("Security barrier" in plan) == barrier


def test_new_transition_type_rebuilds_and_appends_nothing_twice(db):
    cql(db, """CREATE CONTINUOUS VIEW v AS SELECT total(n) FROM ticks;
               CREATE CONTINUOUS VIEW changes AS SELECT ISTREAM(total(n)) FROM ticks;
               CREATE CONTINUOUS VIEW reader AS SELECT total + 1 FROM v""")
    send(db, 1, 10)
    db.execute(WIDE_SUM)
    send(db, 11, 15)
    assert rows(db, "TABLE v UNION ALL TABLE reader") == [(15,), (16,)]
    assert rows(db, "SELECT total FROM changes ORDER BY stream_seq") == [(10,), (15,)]


def test_rebuild_that_would_lose_history_fails_by_name(db):
    cql(db, """CREATE CONTINUOUS VIEW v AS SELECT total(n) FROM ticks;
               CREATE CONTINUOUS VIEW neighbour AS SELECT count(*) FROM ticks""")
    send(db, 1, 10)
    trim(db, "ticks")
    cql(db, "ALTER STREAM ticks RESET (retention)")
    db.execute(WIDE_SUM)
    send(db, 11, 15)
    status, error = status_of(db, "v")
    assert status == "failed"
    assert 'view "v" does not fit its plan' in error and "numeric" in error
    assert rows(db, "SELECT total, count FROM v, neighbour") == [(10, 15)]

    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="would lose history"):
        cql(db, "CREATE OR REPLACE CONTINUOUS VIEW v AS SELECT total(n) FROM ticks")
    db.execute(PLAIN_SUM)
    cql(db, "ALTER CONTINUOUS VIEW v RESUME")
    sync(db)
    assert value(db, "TABLE v") == 15

    db.execute(WIDE_SUM)
    cql(db, "ALTER CONTINUOUS VIEW v SET (force = true)")
    send(db, 16, 16)
    assert (status_of(db, "v"), value(db, "TABLE v")) == (("running", None), 6)


def test_view_with_lookups_is_not_rebuilt_unasked(db):
    cql(db, """CREATE TABLE prices AS SELECT 1 AS n, 2 AS price;
               CREATE CONTINUOUS VIEW v AS SELECT total(price) FROM ticks JOIN prices USING (n)""")
    send(db, 1, 10)
    db.execute("UPDATE prices SET price = 100")
    db.execute(WIDE_SUM)
    send(db, 11, 11)
    assert (status_of(db, "v")[0], value(db, "TABLE v")) == ("failed", 20)


def test_replaced_aggregate_stops_calling_its_old_functions(db):
    db.execute(WIDE_SUM)
    cql(db, "CREATE CONTINUOUS VIEW v AS SELECT total(n) FROM ticks")
    send(db, 1, 10)
    db.execute("CREATE FUNCTION other(numeric, int) RETURNS numeric IMMUTABLE RETURN $2 + $1")
    db.execute(WIDE_SUM.replace("widen", "other") + "; DROP FUNCTION widen")
    send(db, 11, 15)
    assert (status_of(db, "v"), value(db, "TABLE v")) == (("running", None), 15)


def test_maintenance_costs_no_reload(db):
    """A reload would scan the table."""
    cql(db, """CREATE TABLE t (n int) WITH (autovacuum_enabled = off);
               CREATE VIEW shown AS TABLE t;
               CREATE SEQUENCE calls;
               CREATE FUNCTION counted(int, int) RETURNS int LANGUAGE sql
                   AS 'SELECT nextval(''calls''); SELECT $1 + $2';
               CREATE AGGREGATE watched(int) (sfunc = counted, stype = int, initcond = 0,
                                              combinefunc = int4pl);
               INSERT INTO t SELECT generate_series(1, 10000);
               CREATE CONTINUOUS VIEW v AS SELECT watched(n) FROM shown""")
    sync(db)
    before = value(db, "SELECT last_value FROM calls")
    for command in "VACUUM ANALYZE", "CREATE TEMP TABLE other ()", "CREATE INDEX ON t (n)", \
            "ALTER ROLE postgres PASSWORD 'new'", "INSERT INTO t VALUES (1)":
        db.execute(command)
    sync(db)
    assert value(db, "TABLE v") == 50005001
    assert 0 < value(db, "SELECT last_value FROM calls") - before < 1000
