"""Streams through a driver's protocol: parameters, pipelines, COPY and errors."""

from datetime import datetime, timedelta, timezone
from decimal import Decimal

import psycopg
import pytest

from support import cql, rows, sync, value

START = datetime(2020, 1, 1, tzinfo=timezone.utc)
EVENTS = [(n, START + timedelta(seconds=n), ("é\t'\\", "", None)[n % 3], Decimal(n) / 8,
           bytes([n % 256, 0]), [n, None]) for n in range(500)]
TYPES = ["int4", "timestamptz", "text", "numeric", "bytea", "int4[]"]
INSERT = "INSERT INTO s VALUES (%s, %s, %s, %s, %s, %s)"


def prepared(db):
    for event in EVENTS:
        assert db.execute(INSERT, event, prepare=True).rowcount == 1


def prepared_binary(db):
    for event in EVENTS:
        assert db.execute(INSERT.replace("%s", "%b") + " RETURNING *", event,
                          prepare=True, binary=True).fetchall() == [event]


def executemany(db):
    cursor = db.cursor()
    cursor.executemany(INSERT, EVENTS)
    assert cursor.rowcount == len(EVENTS)


def pipeline(db):
    with db.pipeline() as batch:
        for n, event in enumerate(EVENTS):
            db.execute(INSERT, event)
            if n % 100 == 0:
                batch.sync()


def copy_text(db, options=""):
    cursor = db.cursor()
    with cursor.copy(f"COPY s FROM STDIN {options}") as copy:
        copy.set_types(TYPES)
        for event in EVENTS:
            copy.write_row(event)
    assert cursor.rowcount == len(EVENTS)


def copy_binary(db):
    copy_text(db, "(FORMAT binary)")


@pytest.mark.parametrize(
    "send", [prepared, prepared_binary, executemany, pipeline, copy_text, copy_binary])
def test_events_arrive_intact(db, send):
    cql(db, """CREATE STREAM s (id int, ts timestamptz, note text, price numeric, raw bytea,
                                list int[]) WITH (event_time = ts);
               CREATE CONTINUOUS VIEW everything AS SELECT * FROM s""")
    send(db)
    sync(db)
    assert rows(db, "SELECT * FROM s ORDER BY id") == EVENTS
    assert rows(db, "SELECT * FROM everything ORDER BY id") == EVENTS


def test_failed_pipeline_sends_nothing(db):
    cql(db, """CREATE STREAM s (v int CHECK (v > 0));
               CREATE CONTINUOUS VIEW total AS SELECT sum(v) FROM s""")
    with pytest.raises(psycopg.errors.CheckViolation):
        db.cursor().executemany("INSERT INTO s VALUES (%s)", [(1,), (2,), (0,), (4,)])
    db.execute("INSERT INTO s VALUES (8)")
    sync(db)
    assert value(db, "TABLE total") == 8


def test_prepared_statements_follow_changes(db):
    def send_and_read(v):
        db.execute("INSERT INTO s (v) VALUES (%s)", (v,), prepare=True)
        db.execute("SELECT stream.sync()", prepare=True)
        return db.execute("SELECT v FROM stream.window(NULL::s, %s::bigint) ORDER BY v", (2,),
                          prepare=True).fetchall()

    cql(db, "CREATE STREAM s (unused text, v int)")
    assert send_and_read(0) == [(0,)]
    for v in range(1, 20):
        if v == 10:
            db.execute("ALTER TABLE s DROP unused")
        assert send_and_read(v) == [(v - 1,), (v,)]
    cql(db, "DROP STREAM s; CREATE STREAM s (note text, v int)")
    db.execute("INSERT INTO s (v) VALUES (%s)", (1,), prepare=True)
    assert rows(db, "TABLE s") == [(None, 1)]


def insert_rows(db, target, batch):
    db.execute(f"INSERT INTO {target} (n, code, level) VALUES "
               + ", ".join(["(%s, %s, %s)"] * len(batch)), sum(batch, ()))


def copy_rows(db, target, batch):
    with db.cursor().copy(f"COPY {target} (n, code, level) FROM STDIN") as copy:
        for row in batch:
            copy.write_row(row)


@pytest.mark.parametrize("send", [insert_rows, copy_rows])
def test_bad_row_fails_as_on_a_table(db, send):
    columns = """(n int NOT NULL CHECK (n >= 0), code varchar(2), level positive,
                  share int GENERATED ALWAYS AS (60 / n) STORED CHECK (share < 60))"""
    cql(db, f"""CREATE DOMAIN positive AS int CHECK (VALUE > 0);
                CREATE TABLE t {columns};
                CREATE STREAM s {columns};
                CREATE CONTINUOUS VIEW counted AS SELECT count(*) FROM s""")
    good = ("2", "ok", "1")
    for bad, sqlstate in [((None, "ok", "1"), "23502"), (("-1", "ok", "1"), "23514"),
                          (("two", "ok", "1"), "22P02"), (("9" * 12, "ok", "1"), "22003"),
                          (("2", "long", "1"), "22001"), (("2", "ok", "0"), "23514"),
                          (("0", "ok", "1"), "22012"), (("1", "ok", "1"), "23514")]:
        for target in ("t", "s"):
            with pytest.raises(psycopg.Error) as caught:
                send(db, target, [good, bad, good])
            assert caught.value.sqlstate == sqlstate, (target, bad)
    send(db, "s", [good])
    sync(db)
    assert rows(db, "TABLE s") == [(2, "ok", 1, 30)]
    assert value(db, "TABLE counted") == 1


# A caret stands before the character that the error must point at.
MISTAKES = [
    "CREATE STREAM t (é text, v ^nonesuch)",
    "CREATE STREAM t (é text, ^, v int)",
    "CREATE CONTINUOUS VIEW w AS SELECT 'é', ^missing FROM s [RANGE 5 MINUTES]",
    "CREATE CONTINUOUS VIEW w AS SELECT 'é' FROM s [RANGE 5 MINUTES] WHERE ^missing > 0",
    "CREATE CONTINUOUS VIEW w AS SELECT ISTREAM('é', v) FROM s [ROWS 5] x WHERE v ^+ true > 0",
    "CREATE CONTINUOUS VIEW w AS SELECT count(*) AS é FROM s [TUMBLE 1 HOUR] GROUP BY ^missing",
    "CREATE CONTINUOUS VIEW w AS SELECT 'é' FROM s [RANGE 5 ^FORTNIGHTS]",
    "CREATE CONTINUOUS VIEW w AS SELECT 'é' FROM s [PARTITION BY ^missing ROWS 5]",
    "CREATE CONTINUOUS VIEW w AS SELECT 'é' FROM ^missing [NOW]",
    "CREATE CONTINUOUS VIEW w AS SELECT 'é', ^random() FROM s",
    "ALTER CONTINUOUS VIEW é ^SLEEP",
    "SELECT 'é', ^missing FROM s",
]


@pytest.mark.parametrize("template", [
    "DO LANGUAGE cql $$ {} $$",
    "/* 流 */ DO $é$ -- 🌊\n CREATE STREAM \"流れ\" (ü int);\n {}; $é$ LANGUAGE cql",
    "SELECT 'ñ'; DO LANGUAGE cql $$ SELECT 'ü' $$; DO LANGUAGE cql $$ /* ß */ {} $$"])
def test_errors_point_into_the_text_sent(db, template):
    cql(db, "CREATE STREAM s (v int)")
    expected, actual = {}, {}
    for mistake in MISTAKES:
        text = template.format(mistake)
        with pytest.raises(psycopg.Error) as caught:
            db.execute(text.replace("^", ""))
        expected[mistake] = str(text.index("^") + 1)
        actual[mistake] = caught.value.diag.statement_position
    assert actual == expected
