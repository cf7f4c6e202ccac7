"""The planner treats a plain view as it would the same text written in its place."""

import pytest

from support import cql, reload_views, rows, status_of, sync, value


def assert_same(db, view, query):
    sync(db)
    assert status_of(db, view) == ("running", None)
    assert sorted(rows(db, f"TABLE {view}")) == sorted(rows(db, query))


def is_incremental(db, view):
    return value(db, "SELECT incremental FROM stream.views WHERE name = %s::regclass", [view])


@pytest.fixture
def tariffs(db):
    db.execute("""CREATE TABLE stores AS SELECT generate_series(1, 3) AS store;
                  CREATE TABLE tariff AS SELECT 5 AS rate;
                  CREATE FUNCTION tariffs() RETURNS SETOF int LANGUAGE sql STABLE
                      AS 'SELECT rate FROM tariff'""")


@pytest.mark.parametrize("query", [
    "SELECT store, rate, sum(rate) OVER () FROM stores, nested",
    "SELECT rate, count(*) FROM stores, nested GROUP BY 1",
    "SELECT store FROM stores WHERE store + 4 IN (TABLE nested)"])
def test_function_that_reads_a_table_is_noticed_inside_views(db, tariffs, query):
    db.execute("""CREATE VIEW inside AS SELECT rate FROM tariffs() rate;
                  CREATE VIEW nested AS TABLE inside""")
    cql(db, f"CREATE CONTINUOUS VIEW v AS {query}")
    assert_same(db, "v", query)
    db.execute("UPDATE tariff SET rate = 7; DELETE FROM stores WHERE store = 1")
    assert_same(db, "v", query)


def test_view_that_is_replaced_to_call_such_a_function(db, tariffs):
    query = "SELECT (TABLE inside), count(*) FROM stores GROUP BY 1"
    db.execute("CREATE VIEW inside AS SELECT 1 AS rate")
    cql(db, f"CREATE CONTINUOUS VIEW v AS {query}")
    assert_same(db, "v", query)
    assert is_incremental(db, "v")
    db.execute("CREATE OR REPLACE VIEW inside AS SELECT rate FROM tariffs() rate")
    db.execute("DELETE FROM stores WHERE store = 1")
    assert_same(db, "v", query)
    db.execute("UPDATE tariff SET rate = 7; DELETE FROM stores WHERE store = 2")
    assert_same(db, "v", query)
    assert not is_incremental(db, "v")


@pytest.mark.parametrize("query", [
    "SELECT string_agg(n::text, ' ') FROM falling",
    "SELECT array_agg(n) FROM around",
    "SELECT n FROM falling LIMIT 2",
    "SELECT n, row_number() OVER () FROM falling",
    "SELECT ARRAY(SELECT n FROM falling) FROM generate_series(1, 1)",
    "SELECT string_agg(f::text, ' ') FROM falling f"])
def test_order_of_a_view_is_relied_on(db, new_role, query):
    owner = new_role("owner")
    db.execute(f"""CREATE TABLE numbers AS SELECT unnest('{{2, 9, 4}}'::int[]) AS n;
                   CREATE VIEW falling WITH (security_barrier) AS TABLE numbers ORDER BY n DESC;
                   CREATE VIEW around AS TABLE falling;
                   GRANT SELECT ON falling, around TO {owner};
                   GRANT REFERENCES ON numbers TO {owner};
                   SET ROLE {owner}""")
    cql(db, f"CREATE CONTINUOUS VIEW v AS {query}")
    db.execute("RESET ROLE")
    assert_same(db, "v", query)
    db.execute("INSERT INTO numbers VALUES (7), (1), (11)")
    assert_same(db, "v", query)

    db.execute(f"REVOKE SELECT ON falling, around FROM {owner}")
    db.execute("INSERT INTO numbers VALUES (20)")
    sync(db)
    assert status_of(db, "v")[0] == "failed"


def test_derived_stream_finds_the_event_time_through_a_view(db):
    cql(db, """CREATE STREAM readings (taken timestamptz, n int) WITH (event_time = taken);
               CREATE VIEW positive AS SELECT n, taken AS at FROM readings WHERE n > 0;
               CREATE STREAM derived AS SELECT at, n FROM positive""")
    assert value(db, "SELECT event_time FROM stream.streams WHERE name::text = 'derived'") == "at"


def test_view_that_reads_the_clock_is_followed_and_not_looked_up(db):
    cql(db, """CREATE STREAM sales (item int);
               CREATE TABLE offers (item int, ends timestamptz);
               CREATE VIEW open_offers AS SELECT item FROM offers WHERE ends > stream.now();
               CREATE CONTINUOUS VIEW v AS SELECT * FROM sales JOIN open_offers USING (item)""")
    db.execute("INSERT INTO sales VALUES (1), (2)")
    sync(db)
    db.execute("INSERT INTO offers VALUES (1, '2001-01-01'), (2, 'infinity')")
    assert_same(db, "v", "SELECT 2")


@pytest.mark.parametrize("step", [
    "WITH last AS (TABLE built) SELECT a.w || b.w FROM last a, last b WHERE length(a.w) < 2",
    """WITH last AS MATERIALIZED (SELECT w FROM built WHERE length(w) < 3)
       SELECT w || '+' FROM last UNION ALL SELECT w || '-' FROM last""",
    """WITH last AS (SELECT w FROM built WHERE length(w) < 2), same AS (TABLE last),
            every AS (TABLE letters)
       SELECT a.w || b.w || e.w FROM same a, same b, every e"""])
def test_with_query_over_the_work_table_is_read_twice(db, step):
    query = f"WITH RECURSIVE built AS (TABLE letters UNION ALL ({step})) TABLE built"
    db.execute("CREATE TABLE letters AS SELECT unnest('{a, b}'::text[]) AS w")
    cql(db, f"CREATE CONTINUOUS VIEW v AS {query}")
    assert_same(db, "v", query)
    reload_views(db)
    db.execute("INSERT INTO letters VALUES ('c')")
    assert_same(db, "v", query)
