"""Sources: what each format makes of good and of bad messages."""

import base64
import hashlib
import json
import random
import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import psycopg
import pytest

from support import connect, cql, rows, seeds, value, wait_until
from support.sources import await_messages, await_status, create_bus, create_source, load

MOMENT = datetime(2024, 3, 1, 10, 20, 30, 250000, timezone.utc)


def rejects(db):
    """The SQLSTATE and the message of each offset that was rejected"""
    return {offset: (sqlstate, message) for offset, sqlstate, message in rows(
        db, """SELECT (event->>'offset')::int, sqlstate, message FROM stream.rejects
               WHERE name = 'inlet'::regclass AND reason = 'error'""")}


def states(db):
    return {offset: sqlstate for offset, (sqlstate, _) in rejects(db).items()}


@pytest.mark.parametrize("kind", ["STREAM", "TABLE"])
def test_json_means_what_it_does_to_postgresql(db, broker, kind):
    db.execute("""CREATE TYPE pair AS (a int, b text[]);
                  CREATE DOMAIN positive AS int CHECK (VALUE > 0)""")
    messages = [
        r"""{"n": 1, "ts": "2024-03-01T10:20:30.25Z", "note": "plain", "price": 1.005, "ok": true,
             "id": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "body": {"k": [1, "two", null]},
             "tags": [["a", null], ["b", "c"]], "pair": {"a": 1, "b": ["x"]}, "size": 5,
             "Odd \"name\"": 1e3, "raw": {"z":  1}}""",
        r"""{"note": "\"');DROP TABLE s;--\\ \n é \u00e9 \ud83d\ude00", "\u006e": "2", "ok": 0,
             "body": "just \"text\"", "tags": "{q}", "price": "7", "raw": "r",
             "unknown": {"n": 9}}""",
        """ {"n": 0, "n": 3, "note": {"nested": [1]}, "body": null, "tags": [], "pair": null} """,
        """{"n": 4, "note": 12.50, "body": 1.0, "ts": "March 1, 2024 10:00 EST"}""",
        "{}"]
    load(db, broker, f"""CREATE {kind} s (n int, ts timestamptz, note text, price numeric(6, 2),
                           ok boolean, id uuid, body jsonb, tags text[], pair pair, size positive,
                           "Odd ""name\""" float8, raw json)""", messages)
    assert rejects(db) == {}
    assert rows(db, "SELECT s::text FROM s ORDER BY n") == rows(
        db, """SELECT r::text FROM unnest(%s::json[]) m, json_populate_record(NULL::s, m) r
               ORDER BY n""", [messages])


@pytest.mark.parametrize("target", [
    "STREAM s ({}) WITH (event_time = ts)", "TABLE s ({}, CHECK (ts < '2100-01-01'))"])
def test_bad_json_costs_only_itself(db, broker, target):
    bad = [(b'{"n": 1', "22P02"), (b'[1]', "22P02"), (b'{"n": 1} x', "22P02"),
           (b'{"n": "one"}', "22P02"), (b'{"n": 1.5}', "22P02"), (b'{"n": 3000000000}', "22003"),
           (b'{"note": "no n"}', "23502"), (b'{"n": -1}', "23514"), (b'{"n": 1000}', "23505"),
           (b'{"n": 1, "note": "\xff\xfe"}', "22021"), (b'{"n": 1, "note": "\x00"}', "22021"),
           (b'{"n": 1, "note": "\\u0000"}', "22P05"), (b'{"n": 1, "note": "\\ud800"}', "22P02"),
           (b'{"n": 1, "ts": 1709288430}', "22007"), (b'{"n": 1, "query": "a & & b"}', "42601"),
           (b'{"n": 1, "ts": "2999-01-01Z"}', "22008" if "STREAM" in target else "23514"),
           (b'{"deep": ' + b"[" * 200000, "54001"), (b"", "22004"),
           (b'{"n": 1, "note": "' + b"x" * 300000 + b'"}', "54000")]
    messages = [message for position, (text, _) in enumerate(bad)
                for message in (b'k|{"n": %d, "extra": 1}' % (1000 + position), b"k|" + text)]
    load(db, broker, "CREATE " + target.format(
        "ts timestamptz DEFAULT now(), n int PRIMARY KEY CHECK (n > 0), note text, query tsquery"),
        messages, "max_message_bytes = 250000", "-K", "|", "-Z")

    assert rows(db, "SELECT n FROM s ORDER BY n") == [(1000 + n,) for n in range(len(bad))]
    assert states(db) == {2 * position + 1: state for position, (_, state) in enumerate(bad)}
    assert rows(db, """SELECT (event->>'key')::bytea, (event->>'value')::bytea FROM stream.rejects
                       ORDER BY event->'offset'""") == [
        (b"k" if len(text) < 250000 else b"", text[:250000] or None) for text, _ in bad]
    assert rejects(db)[7][1] == 'column "n": invalid input syntax for type integer: "one"'
    assert value(db, "SELECT event->>'text' FROM stream.rejects WHERE event->'offset' = '1'") == (
        '{"n": 1')


def test_strict_rejects_missing_and_extra_fields(db, broker):
    load(db, broker, "CREATE STREAM s (n int, note text, tag text DEFAULT 'none')",
         [{"n": 1, "note": None}, {"n": 2}, {"n": 3, "note": "", "other": 1}], "strict")
    assert rows(db, "TABLE s") == [(1, None, "none")]
    assert rejects(db) == {1: ("22P04", 'the message has no field "note"'),
                           2: ("22P04", 'the message has a field "other", which is for no column')}


@pytest.mark.parametrize("seed", seeds(1))
def test_damaged_json_is_judged_as_postgresql_judges_it(db, broker, seed):
    choose = random.Random(seed)
    whole = r'{"a": "x\n\u00e9", "b": [-1.5e+3, {"c": true}, []], "d": null, "e": 0, "f": false} '
    messages = []
    for _ in range(1500):
        text = list(whole)
        for _ in range(choose.randint(1, 2)):
            position = choose.randrange(len(text))
            text[position:position + choose.randint(0, 2)] = choose.choice(
                ["", "", *'{}[]",:\\u0159eE+-. \t\n\x01étn'])
        messages.append("".join(text))
    load(db, broker, "CREATE STREAM s (kafka_offset int, b text, e text)", messages)
    db.execute("""CREATE FUNCTION parsed(message text, OUT b text, OUT e text, OUT ok boolean) AS $$
                  BEGIN
                    ok := json_typeof(message::json) = 'object';
                    SELECT * INTO b, e FROM json_to_record(message::json) AS (b text, e text);
                  EXCEPTION WHEN data_exception THEN
                  END $$ LANGUAGE plpgsql""")
    expected = rows(db, """SELECT position::int - 1, b, e
                           FROM unnest(%s::text[]) WITH ORDINALITY u (message, position),
                                parsed(message) WHERE ok""", [messages])
    assert 100 < len(expected) < 1400
    assert rows(db, "SELECT * FROM s ORDER BY 1") == expected
    assert len(rejects(db)) == len(messages) - len(expected)


def test_many_rows_that_break_a_constraint(db, broker):
    """There are more than one transaction has subtransactions for."""
    load(db, broker, "CREATE STREAM s (n int CHECK (n % 3 <> 0))", [{"n": n} for n in range(900)])
    assert rows(db, "SELECT n FROM s") == [(n,) for n in range(900) if n % 3]
    assert states(db) == {n: "23514" for n in range(0, 900, 3)}


def test_triggers_and_deferred_constraints_of_a_table(db, broker):
    db.execute("""CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
                  CREATE TABLE s (id int GENERATED ALWAYS AS IDENTITY, n int,
                                  parent int REFERENCES parent DEFERRABLE INITIALLY DEFERRED,
                                  twice int GENERATED ALWAYS AS (2 * n) STORED)
                    PARTITION BY LIST (n);
                  CREATE TABLE leaf PARTITION OF s FOR VALUES IN (1, 2, 3, 5);
                  CREATE FUNCTION picky() RETURNS trigger LANGUAGE plpgsql AS
                    $$BEGIN IF NEW.n = 3 THEN RAISE 'not three'; END IF; RETURN NEW; END$$""")
    load(db, broker, "CREATE TRIGGER picky AFTER INSERT ON s FOR EACH ROW EXECUTE FUNCTION picky()",
         [{"n": n, "parent": 9 if n == 2 else 1} for n in range(1, 6)])
    assert rows(db, "SELECT n, twice, id > 0 FROM s ORDER BY n") == [(1, 2, True), (5, 10, True)]
    assert states(db) == {1: "23503", 2: "P0001", 3: "23514"}


def test_an_error_that_is_no_messages_fault_fails_the_source(db, broker):
    topic = load(db, broker, """CREATE STREAM s (n int); CREATE TABLE audit (n int);
                                CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
                                  'BEGIN INSERT INTO audit VALUES (NEW.n); RETURN NEW; END';
                                CREATE TRIGGER note BEFORE INSERT ON s
                                  FOR EACH ROW EXECUTE FUNCTION note()""", [{"n": 1}])
    db.execute("ALTER TABLE audit RENAME TO moved")
    broker.produce(topic, [{"n": 2}])
    await_status(db, "failed", 'relation "audit" does not exist')
    cql(db, "ALTER TABLE moved RENAME TO audit; ALTER CONTINUOUS SOURCE inlet RESUME")
    await_messages(db, 2)
    assert rows(db, "TABLE s") == rows(db, "TABLE audit") == [(1,), (2,)]


@pytest.mark.parametrize("unit, number", [
    ("seconds", "1709288430.25"), ("seconds", "1.70928843025e9"), ("milliseconds", "1709288430250"),
    ("nanoseconds", "1709288430250000123")])
def test_epoch_numbers(db, broker, unit, number):
    db.execute("SET TimeZone = 'Asia/Tokyo'")
    load(db, broker, "CREATE STREAM s (ts timestamptz, local timestamp(0), day date)",
         [f'{{"ts": {number}, "local": {number}, "day": {number}}}', {"ts": MOMENT.isoformat()},
          '{"ts": 1e30}', '{"ts": 9223372036854775807999}'], f"epoch = '{unit}'")
    assert rows(db, "TABLE s") == [(MOMENT, datetime(2024, 3, 1, 19, 20, 30), date(2024, 3, 1)),
                                   (MOMENT, None, None)]
    assert set(states(db).values()) <= {"22003", "22008"}


def test_csv(db, broker):
    load(db, broker, "CREATE STREAM s (n int, kafka_offset bigint, note text, ts timestamptz, "
                     "tag text DEFAULT 'none')",
         ["1;plain;1709288430250;t\n", '2;"a;""b""\nc";2024-03-01 10:20:30.25Z\r\n', '3;;;""',
          "4;short", "5;a;;t;extra", '6;"open;', "7;a;\n8;b;", "x;a;"],
         "format = 'csv', delimiter = ';', epoch = 'milliseconds'")
    assert rows(db, "TABLE s") == [(1, 0, "plain", MOMENT, "t"), (2, 1, 'a;"b"\nc', MOMENT, "none"),
                                   (3, 2, None, None, "")]
    assert states(db) == {3: "22P04", 4: "22P04", 5: "22P04", 6: "22P04", 7: "22P02"}


def test_bytes_and_the_kafka_columns(db, broker):
    before = datetime.now(timezone.utc) - timedelta(seconds=1)
    load(db, broker, """CREATE STREAM s (kafka_key text, payload bytea, kafka_partition smallint,
                          kafka_offset bigint, kafka_headers jsonb, kafka_time timestamptz)
                        WITH (event_time = kafka_time)""",
         [b"a|\x00\xff", b"b|", b"keyless", b"\xff|x"], "format = 'bytes'",
         "-K", "|", "-Z", "-H", "trace=\"1\"", "-H", "bare", "-H", b"raw=\xfe")
    headers = {"trace": '"1"', "bare": None, "raw": "\\xfe"}
    found = rows(db, "TABLE s")
    assert [row[:-1] for row in found] == [
        ("a", b"\x00\xff", 0, 0, headers), ("b", None, 0, 1, headers),
        (None, b"keyless", 0, 2, headers)]
    assert all(before < row[-1] <= datetime.now(timezone.utc) for row in found)
    assert states(db) == {3: "22021"}


def test_a_database_in_another_encoding(shared_cluster, db, broker):
    name = f"{db.info.dbname}_latin"
    db.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'")
    with connect(shared_cluster, name, client_encoding="UTF8") as latin:
        latin.execute("CREATE EXTENSION stream")
        load(latin, broker, "CREATE STREAM s (é text)",
             ['{"é": "é"}', r'{"é": "\u00e9"}', '{"é": "☃"}', '{"é": é}'])
        assert rows(latin, "TABLE s") == [("é",), ("é",)]
        assert rows(latin, "SELECT sqlstate, event->>'text' FROM stream.rejects ORDER BY 1") == [
            ("22P02", '{"é": é}'), ("22P05", None)]
    db.execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_rejects_show_in_health_and_go_with_retention(db, broker):
    load(db, broker, "CREATE STREAM s (n int)", ["broken"])
    assert rows(db, "SELECT name::text, problem FROM stream.health") == [("inlet", "failed events")]
    cql(db, "ALTER STREAM s SET (retention = '0'); ALTER CONTINUOUS SOURCE inlet RESUME")
    wait_until(lambda: rejects(db) == {})


def change(op, before=None, after=None):
    return {"before": before, "after": after, "op": op, "source": {"table": "s"}, "ts_ms": 1}


def test_debezium_applies_changes_by_key(db, broker):
    def row(n, note, **more):
        return {"region": "north", "n": n, "note": note, **more}

    events = [
        change("c", after=row(9, "cleared")), change("t"), change("r", after=row(1, "first")),
        change("c", after=row(2, "second", size=2)), change("c", after=row(2, "again", size=2)),
        change("u", after=row(2, "__debezium_unavailable_value", size=20)),
        change("c", after=row(3, "third")), change("d", before=row(3, "")), None,
        change("d", before=row(8, None)), change("u", row(1, "first"), row(4, "moved")),
        {"schema": None, "payload": change("u", after=row(5, "unseen"))}, change("m"),
        change("c", after=row(6, None)), change("d", before={"n": 2}), change("c"), {"n": 7}]
    load(db, broker, """CREATE TABLE s (region text, n int, note text NOT NULL, size int DEFAULT 1,
                                        kafka_offset bigint, PRIMARY KEY (region, n));
                        CREATE CONTINUOUS VIEW total AS SELECT sum(size) FROM s""",
         ["k|" + (json.dumps(event) if event else "") for event in events], "format = 'debezium'",
         "-K", "|", "-Z")
    assert rows(db, "SELECT n, note, size, kafka_offset FROM s ORDER BY n") == [
        (2, "again", 20, 5), (4, "moved", 1, 10), (5, "unseen", 1, 11)]
    assert rows(db, "TABLE total") == [(22,)]
    assert states(db) == {13: "23502", 14: "22P02", 15: "22P02", 16: "22P02"}


def test_debezium_encodings(db, broker):
    def decimal(digits):
        return base64.b64encode(digits.to_bytes(10, "big", signed=True)).decode()

    names = {"price": "org.apache.kafka.connect.data.Decimal", "day": "io.debezium.time.Date",
             "local": "io.debezium.time.MicroTimestamp", "clock": "io.debezium.time.Time",
             "span": "io.debezium.time.MicroDuration"}
    schema = {"type": "struct", "fields": [{"field": "after", "fields": [
        {"field": field, "name": name, "parameters": {"scale": "2"}}
        for field, name in names.items()]}]}
    common = {"day": 19783, "ts": "2024-03-01T10:20:30.25Z", "body": '{"k": 1}', "data": "AP8=",
              "ratio": {"scale": 3, "value": decimal(10 ** 20 + 1)}, "clock": 3723004}
    db.execute("SET TimeZone = 'Asia/Tokyo'")
    load(db, broker, """CREATE TABLE s (n int PRIMARY KEY, price numeric(8, 2), ratio numeric,
                          day date, local timestamp, ts timestamptz, clock time, span interval,
                          body jsonb, data bytea)""",
         [{"schema": schema, "payload": change("c", after={
             "n": 1, "price": decimal(-12345), "local": 1709288430250000, "span": -90000000500000,
             **common})},
          change("c", after={"n": 2, "price": "-123.45", "local": 1709288430250,
                             "span": -90000000500000, **common})],
         "format = 'debezium', epoch = 'milliseconds'")
    assert rejects(db) == {}
    assert rows(db, "SELECT * FROM s ORDER BY n") == [
        (n, Decimal("-123.45"), Decimal("100000000000000000.001"), date(2024, 3, 1),
         MOMENT.replace(tzinfo=None), MOMENT, time(1, 2, 3, 4000), -timedelta(seconds=90000000.5),
         {"k": 1}, b"\x00\xff") for n in (1, 2)]


def in_base64(data):
    return base64.b64encode(data).decode()


def with_schema(event, fields):
    return {"schema": {"fields": [{"field": "after", "fields": fields}]}, "payload": event}


HUNDREDTHS = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}


def test_debezium_placeholders_keep_values(db, broker):
    mark = "__debezium_unavailable_value"
    codes = list(mark.encode())
    cases = [
        ("text[]", ["a", mark], [mark]), ("int[]", codes[:-1] + [0], codes),
        ("bigint[]", [95], codes), ("float8[]", [1.5], [float(code) for code in codes]),
        ("date[]", [1], codes), ("jsonb[]", ["1"], [mark]), ("jsonb", '["a"]', [mark]),
        ("bytea[]", ["AP8="], [in_base64(mark.encode())]),
        ("uuid[]", [str(uuid.UUID(int=1))],
         [str(uuid.UUID(bytes=hashlib.md5(mark.encode()).digest(), version=3))]),
        ("jsonb", '{"a":"b"}', json.dumps({mark: mark}, separators=(",", ":"))),
        ("jsonb", {"a": "b"}, {mark: mark}),
        ("numeric[]", [1], [{"scale": 0, "value": in_base64(bytes([code]))} for code in codes]),
        ("numeric[]", [1], [in_base64((code * 100).to_bytes(2, "big")) for code in codes])]
    names = [f"c{i}" for i in range(len(cases))]
    types, given, marked = (dict(zip(names, column)) for column in zip(*cases))
    events = [change("c", after={"n": 1, "v": 1, **given}),
              change("c", after={"n": 2, "v": 2, **given}),
              change("u", after={"n": 1, "v": 2, **marked}),
              change("u", after={"n": 3, "v": 2, **marked})]
    columns = ", ".join(f"{name} {kind}" for name, kind in types.items())
    load(db, broker, f"CREATE TABLE s (n int PRIMARY KEY, v int, {columns})",
         [with_schema(event, [{"field": names[-1], "items": HUNDREDTHS}]) for event in events],
         "format = 'debezium'")
    updated, untouched = rows(db, "TABLE s ORDER BY n")
    assert updated[1:] == untouched[1:] and None not in updated
    assert states(db) == {3: "22004"}


def test_debezium_values_are_right_or_rejected(db, broker):
    moment = "2024-03-01 10:20:30.25"
    millis = {"name": "io.debezium.time.Timestamp"}
    cases = [
        ("timestamp", {}, 1709288430250000, moment), ("timestamp(3)", {}, 1709288430250, moment),
        ("timestamp(0)", {}, 1709288430000, moment[:-3]), ("time(3)", {}, 1500, "00:00:01.5"),
        ("timestamp(4)", {}, 1709288430250000, moment),
        ("timestamp(3)", {}, 1709288430250000, None),
        ("timestamp(3)", {"name": "io.debezium.time.MicroTimestamp"}, 1709288430250000, moment),
        ("interval(3)", {}, 1500000, "00:00:01.5"),
        ("timestamp", {}, 9223372036825200000, "infinity"),
        ("timestamp", {}, -9223372036832400000, "-infinity"),
        ("timestamp", millis, 9223372036825200000, "infinity"),
        ("timestamp", millis, -9223372036832400, "-infinity"),
        ("date", {}, -2147472692, "infinity"), ("date", {}, -2147472691, "-infinity"),
        ("bytea[]", {}, ["aGk=", None], "{hi,NULL}"),
        ("jsonb[]", {}, ["[1]", '"s"'], r'{[1],\"s\"}'),
        ("numeric(3, 1)[]", {"items": HUNDREDTHS}, ["AJs="], "{1.6}"),
        ("date[]", {}, [19783, -2147472692], "{2024-03-01,infinity}"),
        ("timestamp(3)[]", {}, [1709288430250], f"{{{moment}}}"),
        ("timestamp[]", {"items": millis}, [1709288430250], f"{{{moment}}}"),
        ("text[]", {}, ["a", 'b"', "NULL", ""], r'{a,b\","NULL",""}'), ("int[]", {}, [], "{}"),
        ("int[]", {}, [1, -22, 333], "{1,-22,333}"), ("bytea[]", {}, [["aGk="]], None),
        ("few", {}, [1], "{1}"), ("few", {}, [1, 2], None),
        ("bit(1)", {}, True, "1"), ("bit(10)", {}, "BQI=", "1000000101"),
        ("bit(10)", {}, "", "0000000000"), ("bit(2)", {}, "BQ==", None),
        ("varbit", {}, "B101", None),
        ("point", {}, {"x": 1.5, "y": -2, "wkb": "", "srid": None}, "(1.5,-2)"),
        ("point", {}, {"x": 1}, None)]
    db.execute("CREATE DOMAIN few AS int[] CHECK (cardinality(VALUE) < 2)")
    columns = ", ".join(f"c{n} {case[0]}" for n, case in enumerate(cases))
    load(db, broker, f"CREATE TABLE s (n int PRIMARY KEY, {columns})",
         [with_schema(change("c", after={"n": n, f"c{n}": sent}), [{"field": f"c{n}", **schema}])
          for n, (_, schema, sent, _) in enumerate(cases)],
         "format = 'debezium', epoch = 'microseconds'")
    assert set(rejects(db)) == {n for n, case in enumerate(cases) if case[3] is None}
    for n, (kind, _, _, expected) in enumerate(cases):
        if expected is not None:
            assert rows(db, f"SELECT c{n}::text FROM s WHERE n = {n}") == rows(
                db, f"SELECT %s::{kind}::text", [expected]), cases[n]


@pytest.mark.parametrize("form, text", [
    ("csv", "north"), ("json", '{"shop": "north"}'),
    ("debezium", '{"op": "c", "after": {"shop": "north"}}')])
def test_a_byte_order_mark_is_skipped(db, broker, form, text):
    load(db, broker, "CREATE TABLE s (shop text PRIMARY KEY)", [text.encode("utf-8-sig")],
         f"format = '{form}'")
    assert rows(db, "TABLE s") == [("north",)]


def test_a_time_out_of_range_names_its_unit(db, broker):
    load(db, broker, "CREATE TABLE s (ts timestamptz)", [{"ts": 1709288430250000000}],
         "epoch = 'milliseconds'")
    (sqlstate, message), = rejects(db).values()
    assert sqlstate == "22008" and "1709288430250000000 milliseconds" in message


def test_bad_definitions_are_refused(db, mock_broker):
    create_bus(db, mock_broker)
    cql(db, """CREATE STREAM s (a text, b text); CREATE STREAM derived AS SELECT a FROM s;
               CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s; CREATE VIEW plain AS SELECT 1;
               CREATE UNLOGGED TABLE fleeting (n int); CREATE TABLE keyless (n int);
               CREATE STREAM odd (kafka_offset date)""")
    for target, options, sqlstate in [
            ("s", "format = 'avro'", "22023"), ("s", "colour = 'red'", "22023"),
            ("s", "partitions = ''", "22023"), ("s", "partitions = '1,'", "22023"),
            ("s", "partitions = '3-1'", "22023"), ("s", "partitions = 100000", "22023"),
            ("s", "start = 'soon'", "22007"), ("s", "start = 'tomorrow'", "22023"),
            ("s", "epoch = 'days'", "22023"), ("s", "delimiter = ';'", "22023"),
            ("s", "format = 'csv', delimiter = '\"'", "22023"), ("s", "strict = 'very'", "22023"),
            ("s", "max_message_bytes = 0", "22023"), ("s", "format = 'bytes'", "42P17"),
            ("s", "format = 'debezium'", "42P17"), ("keyless", "format = 'debezium'", "42P17"),
            ("derived", "", "42809"), ("v", "", "42809"), ("plain", "", "42809"),
            ("fleeting", "", "42809"), ("odd", "", "42804"), ("nowhere", "", "42P01")]:
        with pytest.raises(psycopg.Error) as error:
            create_source(db, "topic", options, target)
        assert (target, options, error.value.sqlstate) == (target, options, sqlstate)
    assert rows(db, "TABLE stream.connectors") == []
