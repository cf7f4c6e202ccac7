"""Quoted CSV, jsonb and numeric load into a stream as into a table, to the byte and the error."""

import json
import random

import psycopg
import pytest

from support import connect, cql, rows


def create_pair(db, columns):
    db.execute("CREATE SCHEMA ours; CREATE SCHEMA theirs")
    cql(db, f"CREATE STREAM ours.t (n int, {columns})")
    db.execute(f"CREATE TABLE theirs.t (n int, {columns})")


def load(db, schema, options, data):
    try:
        with db.transaction(), db.cursor().copy(f"COPY {schema}.t FROM STDIN {options}") as copy:
            copy.write(data)
    except psycopg.Error as error:
        report = error.diag
        return report.sqlstate, report.message_primary, report.message_detail, report.context
    return None


def check_same(db, data, options="CSV"):
    """Return whether the file loads.  *= compares the stored bytes."""
    with db.transaction(force_rollback=True):
        error = load(db, "theirs", options, data)
        assert load(db, "ours", options, data) == error, data[:1000]
        assert rows(db, """SELECT x::text, y::text FROM ours.t x FULL JOIN theirs.t y USING (n)
                           WHERE (x *= y) IS NOT TRUE LIMIT 1""") == []
    return error is None


def as_csv(fields):
    """PostgreSQL's reader takes the first line, so that is a null."""
    return ("0,\n" + "".join('{},"{}"\n'.format(n, field.replace('"', '""'))
                             for n, field in enumerate(fields, 1))).encode()


@pytest.mark.parametrize("options, quote, escape", [
    ("CSV", '"', '"'), (r"(FORMAT csv, ESCAPE '\', NULL 'a')", '"', "\\"),
    (r"(FORMAT csv, QUOTE '\', ESCAPE '.')", "\\", "."), ("(FORMAT csv, ESCAPE ',')", '"', ","),
    (r"(FORMAT csv, ESCAPE E'\n')", '"', "\n")])
def test_random_quoting(db, options, quote, escape):
    draw = random.Random(options)
    pieces = ["a", ",", "\n", "\r", "\r\n", "\\.", "\n\\.\n", "é", "x" * 15, "y" * 70,
              quote, escape]

    def field(faults):
        if draw.random() < 0.2:
            return draw.choice(["", "a", "bc"])
        text = "".join(escape + c if c in (quote, escape) and draw.random() >= faults else c
                       for c in "".join(draw.choices(pieces, k=draw.randint(0, 5))))
        return "".join(draw.choice(["", " ", quote, "b"]) if draw.random() < faults else usual
                       for usual in ("", quote, text, quote, ""))

    def lines(count, faults, ending):
        return "".join(f"{n},{field(faults)},{field(faults)}{ending}" for n in range(count))

    create_pair(db, "a text, b text")
    loaded = set()
    for _ in range(100):
        # The number of a line that fails shows how the breaks in earlier ones were counted.
        data = lines(5, 0.03, ending := draw.choice(["\n", "\r\n"]))
        loaded.add(check_same(db, (data + draw.choice(["", f"x,,{ending}"])).encode(), options))
    assert loaded == {False, True}
    for ending in "\n", "\r\n":
        check_same(db, lines(4000, 0, ending).encode(), options)


def test_the_end_of_data_marker(db):
    cql(db, "CREATE STREAM s (a text); CREATE STREAM general (a text)")
    for name in "s", "general":
        with db.cursor().copy(f"COPY {name} FROM STDIN CSV") as copy:
            copy.write('a\n"\\."\n\\.b\nc\\.\n\\.\nd\n')
        db.execute("SET stream.fast_copy = off")
    assert rows(db, "SELECT * FROM s") == rows(db, "SELECT * FROM general")


def random_number(draw):
    def digits(most):
        return "".join(draw.choices("0000123456789", k=draw.randint(1, most)))

    return (draw.choice(["", "-"]) + str(int(digits(draw.choice([1, 5, 19]))))
            + draw.choice(["", f".{digits(4)}", f".{digits(18)}"]))


def random_json(draw, depth):
    def space():
        return draw.choice(["", "", " ", "\t\r\n "])

    def string():
        text = "".join(draw.choices(["a", "b", "é", "€", "😀", '"', "\\", "/", "\b\f\n\r\t", "\x01",
                                     "\x7f", "long " * 4], k=draw.randint(0, 4)))
        return json.dumps(text, ensure_ascii=draw.random() < 0.5)

    kind = draw.randrange(6 if depth > 0 else 4)
    if kind < 4:
        text = [string(), str(draw.randrange(-99, 10**6)), draw.choice(["true", "false", "null"]),
                random_number(draw) if draw.random() < 0.3 else "0.50"][kind]
    else:
        count = draw.choice([0, 1, 2, 3, 5, 40 if depth == 1 else 4])
        items = [random_json(draw, depth - 1) for _ in range(count)]
        keys = [f"{string()[:-1]}{draw.randrange(count * 30)}\"" for _ in items]
        text = (f"[{','.join(items)}{space()}]" if kind == 4 else
                "{" + ",".join(f"{space()}{k}{space()}:{v}" for k, v in zip(keys, items)) + "}")
    return space() + text + space()


def test_random_numerics(db):
    draw = random.Random(1)
    create_pair(db, "v numeric")
    assert check_same(db, as_csv(random_number(draw) for _ in range(20_000)))


def test_random_json(db):
    draw = random.Random(1)
    create_pair(db, "v jsonb")
    assert check_same(db, as_csv(random_json(draw, draw.randint(0, 3)) for _ in range(5000)))


def test_damaged_json(db):
    draw = random.Random(1)
    create_pair(db, "v jsonb")
    loaded = set()
    for _ in range(400):
        text = random_json(draw, draw.randint(0, 2))
        place = draw.randrange(len(text))
        damage = draw.choice(["", *'"\\,:[]{}0-.eu \n\f'])
        damaged = text[:place] + damage + text[place + draw.randint(0, 1):]
        loaded.add(check_same(db, as_csv([damaged])))
    assert loaded == {False, True}


def test_json_at_the_edges(db):
    create_pair(db, "v jsonb")
    for text in ["", " ", "01", "-", "-0", "-01", "1.", ".5", "1e3", "1E+3", "1a", "1 2", "truex",
                 "tru", "nul", "[1,]", "[,]", '{"a":1,}', '{"a"}', "{1:2}", "[}", "{]", "[", '"',
                 '"\\', r'"\u0000"', r'"\u00e"', r'"\u00eg"', r'"\ud83d"', r'"\ude00"', r'"\u00E9"',
                 r'"\ud83d\u0041"', r'"\ud83d\ud83d"', r'"\x"', r'"\/"', '"\t"', '{"":1}',
                 '{"a":1,"a":2}', r'[{"b":{"a":1,"\u0061":2}},3]', "[" * 33 + "]" * 33,
                 *(json.dumps(list(range(count))) for count in (2046, 2047, 2048)),
                 *(json.dumps({str(-i): [i] * size for i in range(count)})
                   for count, size in ((128, 0), (129, 0), (128, 14), (120, 16)))]:
        check_same(db, as_csv([text]))


def test_json_escapes_in_another_encoding(shared_cluster):
    with connect(shared_cluster) as admin:
        admin.execute("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
        with connect(shared_cluster, "latin") as db:
            db.execute("CREATE EXTENSION stream; SET client_encoding = 'UTF8'")
            create_pair(db, "v jsonb")
            assert check_same(db, as_csv([r'"\u00e9"', '"é"']))
            assert not check_same(db, as_csv([r'"\u20ac"']))
        admin.execute("DROP DATABASE latin WITH (FORCE)")
