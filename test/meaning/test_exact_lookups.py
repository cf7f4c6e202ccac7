"""An event sees a looked-up table as it was at the event's place, and may wait for its row."""

from contextlib import contextmanager

import psycopg
import pytest

from support import cql, reload_views, rows, status_of, sync, value, wait_until
from support.processes import view_status

JOIN = "SELECT id, p FROM sale JOIN price USING (item)"


def set_up(db, stream_options=""):
    db.execute("""CREATE TABLE price (item text PRIMARY KEY, p int, note text);
                  INSERT INTO price VALUES ('pen', 10)""")
    cql(db, f"CREATE STREAM sale (id int, item text, ts timestamptz) {stream_options}")


def create(db, query=JOIN, options="", name="v"):
    cql(db, f"CREATE CONTINUOUS VIEW {name} {options} AS {query}")
    sync(db)


def sell(db, number, item="pen", time="2020-01-01 10:00Z"):
    db.execute("INSERT INTO sale VALUES (%s, %s, %s)", [number, item, time])


def contents(db, view="v"):
    sync(db)
    assert status_of(db, view) == ("running", None)
    return sorted(rows(db, f"TABLE {view}"))


def notices_of(db):
    messages = []
    db.add_notice_handler(lambda notice: messages.append(notice.message_primary))
    return messages


@contextmanager
def paused(db):
    cql(db, "ALTER CONTINUOUS VIEW v PAUSE")
    yield
    cql(db, "ALTER CONTINUOUS VIEW v RESUME")


def sell_before_a_change(db, number):
    """Sell at the price 10, which is 99 by the time that the view sees the sale."""
    with paused(db):
        db.execute("UPDATE price SET p = 10")
        sell(db, number)
        db.execute("UPDATE price SET p = 99")


def test_an_event_sees_its_own_transaction_and_no_later_one(db):
    set_up(db)
    sell(db, 0)
    db.execute("UPDATE price SET p = 11")
    with db.transaction():
        cql(db, f"CREATE CONTINUOUS VIEW v AS {JOIN}; ALTER CONTINUOUS VIEW v PAUSE")
    with db.transaction():
        sell(db, 1)
        db.execute("UPDATE price SET p = 12")
    db.execute("UPDATE price SET p = 13")
    sell(db, 2)
    db.execute("TRUNCATE price")
    cql(db, "ALTER CONTINUOUS VIEW v RESUME")
    assert contents(db) == [(0, 11), (1, 12), (2, 13)]


def test_a_later_row_fails_no_event(db):
    set_up(db)
    create(db, "SELECT id, p FROM sale JOIN price ON 100 / p = id AND 10 / p > 0")
    with paused(db):
        sell(db, 10)
        db.execute("INSERT INTO price VALUES ('free', 0)")
    assert contents(db) == [(10, 10)]


def test_a_backlog_of_changes_outgrows_work_mem(db):
    db.execute(f"ALTER DATABASE {db.info.dbname} SET work_mem = '64kB'")
    set_up(db)
    db.execute("INSERT INTO price SELECT i, i FROM generate_series(1, 5000) i")
    create(db, "SELECT count(*), sum(p) FROM sale JOIN price USING (item)")
    with paused(db):
        for _ in range(2):
            db.execute("INSERT INTO sale SELECT i, i FROM generate_series(1, 5000) i")
            db.execute("UPDATE price SET p = p + 1")
    assert contents(db) == [(10000, 2 * sum(range(1, 5001)) + 5000)]


def test_whole_rows_of_a_wide_table(db):
    set_up(db)
    db.execute("ALTER TABLE price DROP note, "
               + ", ".join(f"ADD c{i} int DEFAULT {i}" for i in range(120)))
    create(db, "SELECT id, to_jsonb(price) ->> 'c119', to_jsonb(price) ->> 'extra' AS extra "
               "FROM sale LEFT JOIN price USING (item)")
    db.execute("ALTER TABLE price ADD extra int DEFAULT 1")
    with paused(db):
        sell(db, 1)
        db.execute("UPDATE price SET c119 = 0, extra = 2")
    assert contents(db) == [(1, "119", "1")]


def test_partitions_that_come_and_go(db):
    db.execute("""CREATE TABLE price (item text, p int) PARTITION BY LIST (item);
                  CREATE TABLE old PARTITION OF price DEFAULT; INSERT INTO old VALUES ('pen', 10);
                  CREATE TABLE new (p int, item text); INSERT INTO new VALUES (20, 'pen')""")
    cql(db, "CREATE STREAM sale (id int, item text, ts timestamptz)")
    create(db)
    with paused(db):
        sell(db, 1)
        db.execute("DROP TABLE old; ALTER TABLE price ATTACH PARTITION new DEFAULT")
        sell(db, 2)
        db.execute("ALTER TABLE price DETACH PARTITION new")
    assert contents(db) == [(1, 10), (2, 20)]


@pytest.mark.parametrize("options", ["", "WITH (emit = 'final', lookup_wait = '1 hour')"])
def test_an_event_that_waits_for_the_clock_keeps_its_place(db, options):
    set_up(db, "WITH (event_time = ts, lateness = '1 min')")
    create(db, "SELECT sum(p) FROM sale [TUMBLE 1 HOUR] JOIN price USING (item) "
               "GROUP BY window_start", options)
    sell(db, 1)
    sell(db, 2, "ink")
    sync(db)
    db.execute("UPDATE price SET p = 99; INSERT INTO price VALUES ('ink', 5)")
    sync(db)
    reload_views(db)
    db.execute("SELECT stream.advance('sale', '2020-01-01 12:00Z')")
    assert contents(db) == [(15,)]


def test_a_final_result_looks_up_where_its_window_closes(db):
    set_up(db, "WITH (event_time = ts, lateness = '0')")
    create(db, """SELECT n * p FROM (SELECT item, count(*) AS n FROM sale [TUMBLE 1 HOUR]
                  GROUP BY item, window_start) hours JOIN price USING (item)""",
           "WITH (emit = 'final')")
    with paused(db):
        sell(db, 1)
        db.execute("UPDATE price SET p = 20")
        db.execute("SELECT stream.advance('sale', '2020-01-01 12:00Z')")
        db.execute("UPDATE price SET p = 30")
    assert contents(db) == [(20,)]


@pytest.mark.parametrize("source, group", [
    ("sale JOIN price USING (item)", ""),
    ("sale WHERE item IN (SELECT item FROM price)", ""),
    ("sale WHERE EXISTS (SELECT FROM price WHERE price.item = sale.item)", ""),
    ("sale JOIN price ON lower(price.item) = sale.item", ""),
    ("(SELECT item FROM sale, generate_series(1, 2) n WHERE n = 1) x JOIN price USING (item)", ""),
    ("sale [HOP 2 HOURS EVERY 1 HOUR] JOIN price USING (item)", "GROUP BY window_start"),
    ("sale [SESSION GAP 1 HOUR] JOIN price USING (item)", "GROUP BY window_start"),
])
def test_an_event_waits_for_its_row(db, source, group):
    set_up(db, "WITH (event_time = ts)")
    query = f"SELECT count(*) FROM {source} {group}"
    create(db, query)
    sell(db, 1, "ink")
    sell(db, 2, time="2020-01-01 10:10Z")
    before = contents(db)
    reload_views(db)
    db.execute("INSERT INTO price VALUES ('cap', 1)")
    assert contents(db) == before
    db.execute("INSERT INTO price VALUES ('ink', 1)")
    db.execute("UPDATE price SET p = 2")
    assert set(before) == {(1,)} and contents(db) == [(2,)] * len(before)
    assert view_status(db, "v", "unmatched") == 0


@pytest.mark.parametrize("events", [
    "SELECT {item} AS item FROM {hop}",
    "SELECT unnest(ARRAY[{item}]) AS item FROM {hop}",
    "SELECT item FROM (SELECT window_start, unnest('{{pen, ink}}'::text[]) AS item FROM {hop}) y"
    " WHERE item = {item}",
])
def test_an_event_whose_key_differs_by_window_does_not_wait(db, events):
    set_up(db, "WITH (event_time = ts)")
    events = events.format(
        hop="sale [HOP 2 HOURS EVERY 1 HOUR]",
        item="CASE WHEN window_start < '2020-01-01 10:00Z' THEN 'pen' ELSE 'ink' END")
    create(db, f"SELECT item FROM ({events}) x JOIN price USING (item)")
    sell(db, 1)
    assert contents(db) == [("pen",)]
    db.execute("INSERT INTO price VALUES ('ink', 1)")
    assert contents(db) == [("pen",)]
    assert view_status(db, "v", "unmatched") == 1


@pytest.mark.parametrize("captured_first", [False, True])
def test_a_selective_view_may_look_a_table_up(db, captured_first):
    db.execute("CREATE TABLE price (item text, p int)")
    if captured_first:
        create(db, "SELECT count(*) FROM price", name="prices")
    cql(db, "CREATE STREAM sale (id int, item text, ts timestamptz)")
    for number in 1, 2:
        create(db, f"SELECT id, p FROM (SELECT * FROM sale WHERE id = {number}) x"
                   " JOIN price USING (item)", name=f"v{number}")
        create(db, f"SELECT id FROM sale WHERE id = {number}", name=f"plain{number}")
    for number in 1, 3:
        sell(db, number)
        assert contents(db, "v1") == []
    db.execute("INSERT INTO price VALUES ('pen', 10)")
    assert (contents(db, "v1"), contents(db, "v2")) == ([(1, 10)], [])


def test_only_a_missing_key_waits_and_counts(db):
    set_up(db)
    create(db, JOIN + " WHERE p > 50 AND id > 0", "WITH (lookup_wait = '1 hour')")
    create(db, "SELECT ISTREAM(id) FROM sale JOIN price USING (item) WHERE id > 0", name="feed")
    sell(db, 1)
    sell(db, 0, "cap")
    sell(db, 2, "cap")
    db.execute("UPDATE price SET p = 99")
    assert contents(db) == []
    assert [view_status(db, view, "unmatched") for view in ("v", "feed")] == [0, 1]
    cql(db, "ALTER CONTINUOUS VIEW v SET (lookup_wait = '1 ms')")
    sell(db, 3)
    wait_until(lambda: view_status(db, "v", "unmatched") == 1)
    db.execute("INSERT INTO price VALUES ('cap', 60)")
    assert contents(db) == [(3, 99)]


def test_retention_keeps_a_waiting_event(db):
    set_up(db, "WITH (retention = '0')")
    create(db, options="WITH (lookup_wait = '1 hour')")
    sell(db, 1)
    sync(db)
    sell(db, 2, "ink")
    wait_until(lambda: value(db, "SELECT events FROM stream.streams") < 2)
    db.execute("INSERT INTO price VALUES ('ink', 1)")
    assert contents(db) == [(1, 10), (2, 1)]


def test_current_lookups_capture_nothing(db):
    set_up(db)
    create(db, options="WITH (lookup = 'current')")
    captured = "SELECT count(*) > 0 FROM pg_trigger WHERE tgrelid = 'price'::regclass"
    sell_before_a_change(db, 1)
    assert (contents(db), value(db, captured)) == ([(1, 99)], False)
    cql(db, "ALTER CONTINUOUS VIEW v RESET (lookup)")
    sell_before_a_change(db, 2)
    assert (contents(db), value(db, captured)) == ([(1, 99), (2, 10)], True)


def test_what_cannot_be_captured_is_read_as_it_is(db):
    set_up(db)
    db.execute("CREATE MATERIALIZED VIEW frozen AS SELECT item, p AS q FROM price")
    notices = notices_of(db)
    create(db, "SELECT p, q FROM sale JOIN price USING (item) JOIN frozen USING (item)")
    assert notices == ['"frozen" will be looked up as it is when an event is processed']
    sell_before_a_change(db, 1)
    assert contents(db) == [(10, 10)]


def test_an_owner_who_may_not_capture(db, new_role):
    set_up(db)
    owner = new_role("owner")
    db.execute(f"GRANT SELECT ON price, sale TO {owner}; SET ROLE {owner}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege) as error:
        create(db)
    assert "REFERENCES" in error.value.diag.message_hint
    assert "lookup = 'current'" in error.value.diag.message_hint
    create(db, options="WITH (lookup = 'current')")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        cql(db, "ALTER CONTINUOUS VIEW v SET (lookup = 'exact')")


def test_policies_apply_to_the_rows_as_they_were(db, new_role):
    set_up(db)
    owner = new_role("owner")
    db.execute(f"GRANT SELECT, REFERENCES ON price TO {owner}; GRANT SELECT ON sale TO {owner};"
               f"SET ROLE {owner}")
    create(db)
    db.execute("""RESET ROLE; ALTER TABLE price ENABLE ROW LEVEL SECURITY;
                  CREATE POLICY shown ON price USING (note IN (SELECT 'shown'));
                  INSERT INTO price VALUES ('ink', 1, 'shown')""")
    with paused(db):
        sell(db, 1)
        sell(db, 2, "ink")
        db.execute("DELETE FROM price")
    assert contents(db) == [(2, 1)]
    db.execute("DROP POLICY shown ON price; ALTER TABLE price DROP note")


def test_a_replaced_plain_view_moves_the_capture(db):
    set_up(db)
    db.execute("""CREATE TABLE draft AS SELECT item, 1 AS p FROM price;
                  CREATE VIEW tariff AS TABLE draft""")
    create(db, "SELECT id, (SELECT p FROM tariff WHERE item = sale.item) FROM sale")
    db.execute("CREATE OR REPLACE VIEW tariff AS SELECT item, p FROM price; DROP TABLE draft")
    sell_before_a_change(db, 1)
    assert contents(db) == [(1, 10)]


def test_a_table_that_only_a_policy_reads(db):
    set_up(db)
    db.execute("""CREATE TABLE shown (item text); ALTER TABLE price ENABLE ROW LEVEL SECURITY;
                  CREATE POLICY shown ON price USING (item IN (TABLE shown))""")
    create(db)
    assert value(db, "SELECT count(*) FROM pg_trigger WHERE tgrelid = 'shown'::regclass") == 2
    db.execute("DROP TABLE shown CASCADE")
    sell_before_a_change(db, 1)
    assert contents(db) == [(1, 10)]


def test_changes_that_were_logged_without_a_column(db):
    """The past of the table begins where all that the view reads was captured."""
    set_up(db)
    db.execute("CREATE VIEW tariff AS SELECT item, 0 AS p FROM price")
    create(db, "SELECT id, (SELECT p FROM tariff WHERE item = sale.item) FROM sale")
    with paused(db):
        sell(db, 1)
        db.execute("DELETE FROM price")
        db.execute("INSERT INTO price VALUES ('pen', 20)")
        db.execute("CREATE OR REPLACE VIEW tariff AS SELECT item, p FROM price")
        db.execute("UPDATE price SET p = 30")
    assert contents(db) == [(1, 20)]


def test_a_row_that_cannot_wait_is_counted(db):
    set_up(db)
    create(db, "SELECT id, p FROM (TABLE sale UNION ALL TABLE sale) twice JOIN price USING (item)")
    sell(db, 1, "ink")
    sell_before_a_change(db, 2)
    assert contents(db) == [(2, 10), (2, 10)]
    assert view_status(db, "v", "unmatched") == 2
