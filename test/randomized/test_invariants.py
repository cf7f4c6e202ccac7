"""A row that leaves a view without having come fails that view, and harms nothing else.

The tests change a followed table behind its capture triggers, and then change the same rows openly.
"""

import re
from random import Random

import pytest

from support import connect, cql, create_database, each_seed, rows, sync, value
from support.model_output import assert_same_bags
from support.query_generator import SCHEMA, TABLES, QueryGenerator
from support.writer import SETTINGS, Writer

UNDERFLOW = "the view's state does not match its sources: a row left {} that never had it"

TABLE = """
    CREATE TABLE t (id int, k int, v int, ts timestamptz DEFAULT '2999-01-01');
    INSERT INTO t VALUES (1, 1, 10), (2, 1, 20), (3, 2, NULL), (4, 3, 40);
    CREATE TABLE other (k int, w int);
    INSERT INTO other VALUES (1, 1), (2, 2), (9, 9);
    CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT 2 * $1';
"""

# Each is the change that is hidden, the one that follows, and the queries by what must notice.
UNSEEN_ROW = "INSERT INTO t VALUES (5, 9, 50), (6, 9, 60)", "DELETE FROM t WHERE k = 9", {
    "a group": [
        "SELECT k, count(*) FROM t GROUP BY k",
        "SELECT DISTINCT k FROM t",
        "SELECT k, count(*) FROM t GROUP BY ROLLUP (k)",
        "SELECT count(*) FROM t WHERE k = 9"],
    "a join": [
        "SELECT id, w FROM t JOIN other USING (k)",
        "SELECT id, w FROM other LEFT JOIN t USING (k)",
        "SELECT id, w FROM other FULL JOIN t USING (k)",
        "SELECT w FROM other WHERE k IN (SELECT k FROM t)",
        "SELECT w FROM other WHERE NOT EXISTS (SELECT FROM t WHERE t.k = other.k AND v > w)"],
    "a set operation": [
        "SELECT k FROM t INTERSECT ALL SELECT k FROM other",
        "SELECT k FROM other EXCEPT ALL SELECT k FROM t"],
    "a ranking": ["SELECT id FROM t ORDER BY id LIMIT 2"],
    "a partition": ["SELECT id, sum(v) OVER (PARTITION BY k) FROM t"],
    "a stored relation": [
        """WITH RECURSIVE r (n) AS (SELECT id FROM t UNION SELECT n + 1 FROM r WHERE n < 7)
           SELECT n FROM r"""],
    "a projection": ["SELECT twice(id) FROM t"],
    "a time filter": ["SELECT id FROM t WHERE ts > stream.now()"],
}
UNSEEN_VALUE = "UPDATE t SET v = 30 WHERE id = 3", "DELETE FROM t WHERE id = 3", {
    "an aggregate": [
        f"SELECT k, {aggregate} FROM t GROUP BY k" for aggregate in [
            "count(v)", "count(*) FILTER (WHERE v > 0)", "count(DISTINCT v)", "sum(v)",
            "avg(v::bigint)", "sum(v::numeric)", "sum(v::float8)", "max(v)",
            "string_agg(v::text, '' ORDER BY v)"]],
}
OTHER_VALUE = "UPDATE t SET v = 41 WHERE id = 4", "UPDATE t SET v = 42 WHERE id = 4", {
    "an aggregate": [
        "SELECT count(DISTINCT v) FROM t",
        "SELECT sum(CASE v WHEN 41 THEN 'NaN' ELSE v::numeric END) FROM t",
        "SELECT sum(CASE v WHEN 41 THEN 'NaN' ELSE v::float8 END) FROM t",
        "SELECT sum(CASE v WHEN 41 THEN 'Infinity' ELSE v::float8 END) FROM t"],
}
LAST_VALUE = "UPDATE t SET v = 41 WHERE id = 4", "DELETE FROM t WHERE id = 4", {
    "an aggregate": [f"SELECT sum(v::{type}) FROM t WHERE k = 3" for type in ("int", "bigint")],
}


def hide(cluster, db, statement):
    """Run a statement that no trigger sees.

    Changing pg_trigger invalidates no cache: only a new connection notices, and no view is loaded
    again.
    """
    with connect(cluster, db.info.dbname) as hidden, hidden.transaction():
        switch = "UPDATE pg_trigger SET tgenabled = '{}' WHERE tgfoid = 'stream.capture'::regproc"
        hidden.execute(switch.format("D"))
        hidden.execute(statement)
        hidden.execute(switch.format("A"))


def load_views(db):
    """A view that captures more of t unloads its other readers, which would see what is hidden."""
    sync(db)
    db.execute("INSERT INTO t VALUES (0, 0, 0)")
    db.execute("DELETE FROM t WHERE id = 0")
    sync(db)


def status(db, view):
    return rows(db, "SELECT status, last_error FROM stream.views WHERE name = %s::regclass",
                [view])[0]


def resume(db, views):
    for view in views:
        cql(db, f"ALTER CONTINUOUS VIEW {view} RESUME")
    sync(db)


def have_replayed(db):
    """Make the next load of each paused view read its tables, as it does after a failure."""
    db.execute("UPDATE stream_catalog.progress SET repair = true")


def assert_right(db, view, query):
    assert status(db, view)[0] == "running", (query, status(db, view))
    assert_same_bags(rows(db, f"TABLE {view}"), rows(db, query.replace("stream.now", "now")), query)


@pytest.mark.parametrize("hidden, seen, holders",
                         [UNSEEN_ROW, UNSEEN_VALUE, OTHER_VALUE, LAST_VALUE],
                         ids=["unseen row", "unseen value", "other value", "last value"])
def test_view_fails_and_resume_heals(shared_cluster, db, hidden, seen, holders):
    cases = [(holder, query) for holder, queries in holders.items() for query in queries]
    views = {f"v{number}": case for number, case in enumerate(cases)}
    neighbour = "SELECT count(*) FROM other"
    db.execute(TABLE)
    cql(db, f"CREATE CONTINUOUS VIEW neighbour AS {neighbour}")
    for view, (_, query) in views.items():
        cql(db, f"CREATE CONTINUOUS VIEW {view} AS {query}")
    load_views(db)
    before = {view: rows(db, f"TABLE {view}") for view in views}

    hide(shared_cluster, db, hidden)
    db.execute(f"{seen}; INSERT INTO other VALUES (7, 7)")
    sync(db)
    assert ({query: status(db, view) for view, (_, query) in views.items()}
            == {query: ("failed", UNDERFLOW.format(holder)) for holder, query in cases})
    assert {view: rows(db, f"TABLE {view}") for view in views} == before
    assert rows(db, "TABLE stream.rejects") == []
    assert_right(db, "neighbour", neighbour)

    resume(db, views)
    for view, (_, query) in views.items():
        assert_right(db, view, query)


def test_appending_views_append_nothing_wrong(shared_cluster, db):
    db.execute(TABLE)
    cql(db, """CREATE CONTINUOUS VIEW whole AS SELECT RSTREAM(id) FROM t WHERE k = 9;
               CREATE CONTINUOUS VIEW counts AS CHANGES(SELECT count(*) FROM t WHERE k = 9)""")
    load_views(db)
    hide(shared_cluster, db, "INSERT INTO t VALUES (5, 9, 50), (6, 9, 60)")
    db.execute("DELETE FROM t WHERE id = 5")
    sync(db)
    assert status(db, "whole") == ("failed", UNDERFLOW.format("a stored relation"))
    assert status(db, "counts") == ("failed", UNDERFLOW.format("a group"))
    assert rows(db, "SELECT count, stream_diff FROM counts") == [(0, 1)]

    resume(db, ["whole"])
    assert rows(db, "SELECT id FROM whole") == [(6,)]


def test_view_without_state_heals_itself(shared_cluster, db):
    db.execute(TABLE)
    cql(db, "CREATE CONTINUOUS VIEW copied AS SELECT id, v FROM t")
    sync(db)
    hide(shared_cluster, db, "INSERT INTO t VALUES (5, 9, 50), (6, 9, 60)")
    db.execute("DELETE FROM t WHERE id = 5")
    sync(db)
    assert_right(db, "copied", "SELECT id, v FROM t")


def test_function_that_is_not_repeatable(db):
    """No second try can find the row in the view's table, so the view must not wait for one."""
    db.execute(TABLE)
    db.execute("UPDATE pg_proc SET provolatile = 'i' WHERE oid = 'nextval'::regproc")
    db.execute("CREATE SEQUENCE numbers")
    cql(db, """CREATE CONTINUOUS VIEW numbered AS
               SELECT nextval(CASE WHEN id > 0 THEN 'numbers'::regclass END) FROM t""")
    sync(db)
    db.execute("DELETE FROM t WHERE id = 1")
    db.execute("SELECT stream.sync('20 s')")
    assert status(db, "numbered") == ("failed", UNDERFLOW.format("the result"))


@pytest.mark.parametrize("output", ["id", "RSTREAM(id)"])
def test_held_back_row_that_is_gone_on_loading(shared_cluster, db, output):
    """The addition that `every` has stored is of a row that the tables no longer give."""
    db.execute(TABLE)
    cql(db, f"""
        CREATE STREAM ticks (ts timestamptz) WITH (event_time = ts);
        INSERT INTO ticks VALUES ('2020-01-01 00:00:01');
        CREATE CONTINUOUS VIEW held WITH (every = '1 min') AS
            SELECT {output} FROM t, ticks [ROWS 1] WHERE k = 9""")
    db.execute("SELECT stream.advance('ticks', '2020-01-01 00:00:02')")
    sync(db)
    db.execute("INSERT INTO t VALUES (5, 9, 50), (6, 9, 60)")
    sync(db)
    assert rows(db, "TABLE held") == []

    cql(db, "ALTER CONTINUOUS VIEW held PAUSE")
    sync(db)
    hide(shared_cluster, db, "DELETE FROM t WHERE id = 5")
    have_replayed(db)
    resume(db, ["held"])
    db.execute("SELECT stream.advance('ticks', '2020-01-01 00:01:02')")
    sync(db)
    assert status(db, "held")[0] == "running"
    assert rows(db, "SELECT id FROM held") == [(6,)]


@each_seed(2)
def test_random_queries(shared_cluster, db, seed):
    """Every row is changed unseen.  A view that does not notice is right once it is replayed."""
    generator = QueryGenerator(Random(f"invariants {seed}"))
    writer = Writer(f"invariants {seed}", 0)
    db.execute(SETTINGS)
    cql(db, SCHEMA)
    writer.begin_round(db, 0)
    writer.populate()
    views = {}
    while len(views) < 20:
        query = generator.query()
        if query.continuous == query.plain:
            views[view := f"v{len(views)}"] = query.plain
            cql(db, f"CREATE CONTINUOUS VIEW {view} AS {query.plain}")
    sync(db)
    writer.populate()  # loads the views, as load_views does
    sync(db)

    hide(shared_cluster, db, "; ".join(
        f"UPDATE {table} SET k = (k + 1) % 6, g = g || 'x', v = coalesce(v + 1, 0)"
        for table in TABLES))
    for table in TABLES:
        writer.delete(table)
        writer.update(table)
    sync(db)
    states = [status(db, view) for view in views]
    assert any(state == "failed" for state, _ in states)
    for state, error in states:
        assert state == "running" or re.fullmatch(UNDERFLOW.format(".*"), error)

    for view in views:
        cql(db, f"ALTER CONTINUOUS VIEW {view} PAUSE")
    sync(db)
    have_replayed(db)
    resume(db, views)
    for view, query in views.items():
        assert_right(db, view, query)


def test_executor_hooks_see_whole_queries(new_cluster):
    """auto_explain stands for any extension that hooks the executor."""
    cluster = new_cluster({
        "fsync": "off", "shared_preload_libraries": "stream, auto_explain, pg_stat_statements",
        "pg_stat_statements.track": "all", "pg_stat_statements.track_planning": "on",
        **{f"auto_explain.log_{name}": setting for name, setting in
           {"min_duration": 0, "analyze": "on", "verbose": "on", "settings": "on",
            "nested_statements": "on"}.items()}})
    with create_database(cluster, "hooks") as db:
        db.execute(TABLE)
        cql(db, """
            CREATE STREAM s (k int, d int);
            CREATE CONTINUOUS VIEW looked_up AS
                SELECT w FROM s JOIN other USING (k) WHERE w / d > 0;
            CREATE CONTINUOUS VIEW summed AS SELECT id, sum(v) OVER () FROM t""")
        db.execute("INSERT INTO s VALUES (1, 1), (1, 0), (2, 1)")
        sync(db)
        assert rows(db, "TABLE looked_up ORDER BY 1") == [(1,), (2,)]
        assert value(db, "SELECT sqlstate FROM stream.rejects") == "22012"
    log = cluster.read_log()
    for view in ("looked_up", "summed"):
        assert f"Query Text: part of the continuous query of public.{view}\n" in log
    assert not re.search(r"Settings: .*cpu_tuple_cost", log), "a lookup's costs were left set"
    assert "WARNING:" not in log
