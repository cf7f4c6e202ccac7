"""Scenarios that other systems got wrong, and that no feature's own tests spell out."""

from datetime import datetime, timedelta, timezone

import psycopg

from support import cql, rows, sync, value


def utc(*fields):
    return datetime(*fields, tzinfo=timezone.utc)


def test_windows_are_right_when_the_clocks_change(db):
    cql(db, "CREATE STREAM s (ts timestamptz) WITH (event_time = ts)")
    for unit in "hour", "day":
        cql(db, f"""CREATE CONTINUOUS VIEW by_{unit} AS
                    SELECT window_start, window_end, count(*),
                           bool_and(window_start <= ts AND ts < window_end)
                    FROM s [TUMBLE 1 {unit} AT TIME ZONE 'Europe/London'] GROUP BY 1, 2""")
    # Both are 01:20 in London.
    db.execute("SET TimeZone = 'Asia/Tokyo'; INSERT INTO s VALUES ('2025-10-26 09:20')")
    db.execute("SET TimeZone = 'America/New_York'; INSERT INTO s VALUES ('2025-10-25 21:20')")
    db.execute("SET TimeZone = 'UTC'")
    sync(db)
    assert rows(db, "TABLE by_hour ORDER BY 1") == [
        (utc(2025, 10, 26, hour), utc(2025, 10, 26, hour + 1), 1, True) for hour in (0, 1)]
    midnight = utc(2025, 10, 25, 23)
    assert rows(db, "TABLE by_day") == [(midnight, midnight + timedelta(hours=25), 2, True)]


def test_late_row_counts_within_the_grace_and_is_kept_after_it(db):
    cql(db, """CREATE STREAM payments (ts timestamptz, id int) WITH (event_time = ts);
               CREATE CONTINUOUS VIEW patient WITH (grace = '10 min') AS
                   SELECT window_start, count(*) FROM payments [TUMBLE 1 HOUR] GROUP BY 1;
               CREATE CONTINUOUS VIEW strict WITH (grace = '1 min') AS
                   SELECT window_start, count(*) FROM payments [TUMBLE 1 HOUR] GROUP BY 1""")
    db.execute("INSERT INTO payments SELECT '2025-01-01 09:30', generate_series(1, 12)")
    db.execute("SELECT stream.advance('payments', '2025-01-01 10:05')")
    db.execute("INSERT INTO payments VALUES ('2025-01-01 09:45', 13)")
    sync(db)
    assert rows(db, "SELECT patient.count, strict.count FROM patient, strict") == [(13, 12)]
    assert rows(db, "SELECT name::text, reason, event -> 'id' FROM stream.rejects") == [
        ("strict", "late", 13)]


def test_every_function_takes_nulls(db):
    """Each gives an answer or a proper error, whatever has been added since this was written."""
    cql(db, "CREATE STREAM s (v int)")
    functions = rows(db, """
        SELECT proname, array(SELECT unnest(proargtypes)::regtype::text)
        FROM pg_proc WHERE pronamespace = 'stream'::regnamespace
          AND NOT 'internal'::regtype = ANY (proargtypes || prorettype)""")
    assert len(functions) > 50
    for name, types in functions:
        for anything in "int", "s":
            arguments = ", ".join(
                f"NULL::{anything}{'[]' * ('array' in kind)}" if "any" in kind else f"NULL::{kind}"
                for kind in types)
            try:
                db.execute(f'SELECT stream."{name}"({arguments})')
            except psycopg.Error as error:
                assert error.sqlstate not in (None, "XX000"), f"{name}({arguments}): {error}"
    sync(db)
    assert value(db, "SELECT count(*) FROM s") == 0
