"""Windows that are much larger than stream.window_memory, and a large stored state."""

import pytest

from support import cql, create_database, rows, sync, value
from support.processes import restart

SUMMARY = "k, count(*), sum(id), min(id), max(id), sum(hashtext(pad)) AS digest"

# Events, and bytes of padding in each. Half of them make a window of 5 MB or more.
SHAPES = {"narrow": (60_000, 160), "wide": (600, 20_000)}


def send(db, first, last, width, order, transactions):
    """Event time is one second for each id."""
    db.execute(f"""
        INSERT INTO sent
        SELECT to_timestamp(id), id, id % 7, repeat(md5(id::text), {width // 32}),
               ntile({transactions}) OVER (ORDER BY {order})
        FROM generate_series({first}, {last}) id""")
    for batch in range(1, transactions + 1):
        db.execute("INSERT INTO s SELECT ts, id, k, pad FROM sent"
                   f" WHERE batch = {batch} AND id >= {first} ORDER BY {order}")
    sync(db)


def summarize(db, source):
    return rows(db, f"SELECT {SUMMARY} FROM {source} GROUP BY k ORDER BY k")


def read_from(db, size):
    [plan] = value(db, "EXPLAIN (ANALYZE, FORMAT JSON)"
                   f" SELECT id FROM stream.window(NULL::s, {size})")
    assert plan["Plan"]["Custom Plan Provider"] == "StreamWindow"
    return plan["Plan"]["Read From"]


def check(db, size):
    expected = summarize(db, f"sent WHERE id > (SELECT max(id) FROM sent) - {size}")
    assert rows(db, "SELECT * FROM by_time ORDER BY k") == expected
    assert rows(db, "SELECT * FROM by_rows ORDER BY k") == expected
    assert summarize(db, f"stream.window(NULL::s, interval '{size} s')") == expected
    assert summarize(db, f"stream.window(NULL::s, {size})") == expected


@pytest.mark.slow
@pytest.mark.parametrize("shape, order, transactions", [
    ("narrow", "id", 1), ("narrow", "id", 100),
    ("narrow", "hashint4(id)", 1), ("narrow", "hashint4(id)", 20),
    ("wide", "id", 50), ("wide", "hashint4(id)", 1)])
def test_window_larger_than_memory(new_cluster, shape, order, transactions):
    events, width = SHAPES[shape]
    size = events // 2
    cluster = new_cluster({"fsync": "off", "stream.window_memory": "512kB", "work_mem": "1MB"})
    db = create_database(cluster, "large")
    cql(db, f"""
        CREATE TABLE sent (ts timestamptz, id int, k int, pad text, batch int);
        CREATE INDEX ON sent (batch);
        CREATE STREAM s (ts timestamptz, id int, k int, pad text) WITH (event_time = ts);
        CREATE CONTINUOUS VIEW by_time AS
            SELECT {SUMMARY} FROM s [RANGE {size} SECONDS] GROUP BY k;
        CREATE CONTINUOUS VIEW by_rows AS
            SELECT {SUMMARY} FROM s [ROWS {size}] GROUP BY k""")
    sync(db)
    send(db, 1, events, width, order, transactions)
    check(db, size)
    assert read_from(db, f"interval '{size} s'") == "log"

    with restart(cluster, db, "immediate") as db:
        check(db, size)
        send(db, events + 1, events + size // 2, width, order, min(transactions, 5))
        check(db, size)


def test_window_that_fits_is_read_from_its_synopsis(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    db = create_database(cluster, "small")
    cql(db, """CREATE STREAM s (ts timestamptz, id int) WITH (event_time = ts);
               CREATE CONTINUOUS VIEW recent AS SELECT count(*) FROM s [RANGE 1000 SECONDS]""")

    def advance_to(last):
        db.execute("INSERT INTO s SELECT to_timestamp(n), n"
                   f" FROM generate_series({last} - 19999, {last}) n")
        sync(db)
        for size, seconds, origin in (("interval '1000 s'", 1000, "synopsis"),
                                      ("10", 10, "synopsis"),
                                      ("interval '15000 s'", 15000, "log")):
            assert read_from(db, size) == origin
            assert rows(db, f"SELECT count(*), min(id) FROM stream.window(NULL::s, {size})") == [
                (seconds, last - seconds + 1)]

    advance_to(20_000)
    with restart(cluster, db) as db:
        advance_to(40_000)


def test_state_follows_the_window_and_not_the_transaction(new_cluster):
    cluster = new_cluster({"fsync": "off", "stream.state_memory": "4MB"})
    with create_database(cluster, "keys") as db:
        cql(db, """
            CREATE STREAM s (ts timestamptz, id int) WITH (event_time = ts);
            CREATE CONTINUOUS VIEW recent AS
                SELECT id, count(*) FROM s [RANGE 3 SECONDS] GROUP BY id;
            CREATE CONTINUOUS VIEW steps AS SELECT lag(id) OVER (ORDER BY id) FROM s [ROWS 2]""")
        db.execute("INSERT INTO s SELECT to_timestamp(id), id FROM generate_series(1, 300000) id")
        sync(db)
        assert rows(db, "TABLE recent ORDER BY id") == [(299998, 1), (299999, 1), (300000, 1)]
        assert rows(db, "TABLE steps ORDER BY lag") == [(299999,), (None,)]
