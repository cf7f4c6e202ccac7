"""A file loads into a stream as it does into a table: the same rows, or the same error."""

import random

import psycopg
import pytest

from support import connect, cql, rows, value, wait_until

UUID = "0123abcd-4567-89ef-a0b1-c2d3e4f5a6b7"
SPELLINGS = {
    "smallint": ["0", "-0", "+1", "007", "32767", "32768", "-32768", "-32769", " 1", "1 ", "-", "",
                 "1.0", "0x1F", "1_0"],
    "int": ["2147483647", "2147483648", "-2147483648", "-2147483649", "--1", "1e3", "12345678",
            "1:", "/1", "1é", "x12345678", "12345678x"],
    "bigint": ["999999999999999999", "9223372036854775807", "9223372036854775808",
               "-9223372036854775808", "0000000000000000000001", "99999999999999999999"],
    "float8": ["0", "-0", "-0.0", "1.", ".5", ".", "-.", "0.1", "999999999999999", "1e3", "NaN",
               "9007199254740993", "0.00000000000001", "0.000000000000001", "1.2.3", "-inf", "1,5",
               "123456789012345.", "123456789012345.6", ""],
    "date": ["2020-02-29", "2021-02-29", "1900-02-29", "0001-01-01", "0000-01-01", "9999-12-31",
             "2020-13-01", "2020-00-10", "2020-04-31", "2020-1-2", "01-02-03", "2020-01-02 BC",
             "12020-01-02", "2020-01-02 03:04:05", "epoch"],
    "timestamp": ["2020-01-02 03:04:05", "2020-01-02T03:04:05.5", "2020-01-02 24:00:00",
                  "2020-01-02 23:59:60", "2020-01-02 03:60:00", "2020-01-02 03:04:05.",
                  "2020-01-02 03:04:05.9999995", "2020-01-02 03:04:05+02", "2020-01-02 03:04",
                  "2020-01-02", "2020-01-02 03:04:05 PM", "infinity"],
    "timestamptz": ["2021-03-14 02:30:00", "2021-11-07 01:30:00", "1800-01-01 00:00:00",
                    "9999-12-31 23:59:59.999999", "0001-01-01 00:00:00+15:59",
                    "2020-01-02 03:04:05-03:30", "2020-01-02T03:04:05-03", "2020-01-02T03:04:05Z",
                    "2020-01-02 03:04:05+16", "2020-01-02 03:04:05+0530", "2020-01-02 03:04:05+",
                    "2020-01-02 03:04:05+01:60", "2020-01-02 03:04:05+01:02:03",
                    "2020-01-02 03:04:05+01:", "2020-01-02 03:04:05 EST",
                    "2020-01-02 03:04:05.5Z", "2020-01-02 03:04:05ZZ", "2020-01-02 03:04:05Z+01"],
    "bool": ["t", "f", "true", "false", "", "tr", "tru", "truf", "falsy", "x", "T", "1", "no"],
    "numeric": ["0", "-0", "-0.00", "1.", ".5", "-", "", "+1", "1e3", "NaN", "1.2.3", "1 ", "1_0",
                "9" * 18, "9" * 19, "0." + "0" * 16 + "1", "0." + "0" * 17 + "1", "007.50"],
    "numeric(5, 2)": ["1", "999.99", "-999.99", "1000", "-1000", "999.995", "1.005", "1.5"],
    "numeric(3, -1)": ["10", "15", "9990", "9995", "1.5"],
    "numeric(2, 4)": ["0.0099", "0.01", "0", "0.00995"],
    "numeric(30, 17)": ["1", "9.5", "10", "92.3", "1234567890123", "12345678901234"],
    "numeric(40, 20)": ["0", "1.5"],
    "uuid": [UUID, UUID.upper(), UUID.replace("-", ""), f"{{{UUID}}}", UUID[:-1], UUID + "0",
             *(UUID[:i] + wrong + UUID[i + 1:] for i in (0, 8, 13, 18, 23, 35) for wrong in "g0-")],
    "timestamp(1)": ["2020-01-02 03:04:05.26"],
    "text": ["", " é ", "x" * 126, "x" * 127, "x" * 200, "x" * 70_000],
    "varchar": ["a "],
    "varchar(2)": ["ab", "ab  ", "abc", "éé", "ééé"],
    "filled": ["1", "0", r"\N"],
}


def create_pair(db, columns):
    db.execute("""DROP SCHEMA IF EXISTS ours, theirs CASCADE;
                  CREATE SCHEMA ours; CREATE SCHEMA theirs""")
    cql(db, f"CREATE STREAM ours.t ({columns})")
    db.execute(f"CREATE TABLE theirs.t ({columns})")


def load(db, schema, command, data, order):
    try:
        with db.transaction(force_rollback=True), db.cursor() as cursor:
            with cursor.copy(f"COPY {schema}.t {command}") as copy:
                copy.write(data)
            return cursor.statusmessage, rows(db, f"SELECT t::text FROM {schema}.t {order}")
    except psycopg.Error as error:
        report = error.diag
        return report.sqlstate, report.message_primary, report.message_detail, report.context


def check_same(db, command, data, order=""):
    """Return whether the file loads."""
    expected = load(db, "theirs", command, data, order)
    assert load(db, "ours", command, data, order) == expected, (command, data[:1000])
    return expected[0].startswith("COPY")


@pytest.mark.parametrize("settings", ["SET TimeZone = 'America/New_York'",
                                      "SET TimeZone = 'Asia/Kolkata'; SET DateStyle = 'ISO, DMY'"])
def test_spellings(db, settings):
    db.execute(f"CREATE DOMAIN filled AS int NOT NULL CHECK (VALUE > 0); {settings}")
    for kind, spellings in SPELLINGS.items():
        create_pair(db, f"v {kind}")
        loaded = [check_same(db, "FROM STDIN", f"{spellings[0]}\n{spelling}\n".encode())
                  for spelling in spellings]
        assert loaded[0]


def test_random_values(db):
    draw = random.Random(1)

    def digits(most):
        return "".join(draw.choices("0123456789", k=draw.randint(1, most)))

    def time():
        return (f"{draw.choice([draw.randint(1, 9999), draw.randint(1900, 2040)]):04}-"
                f"{draw.randint(1, 12):02}-{draw.randint(1, 28):02}{draw.choice(' T')}"
                f"{draw.randint(0, 23):02}:{draw.randint(0, 59):02}:{draw.randint(0, 59):02}"
                + draw.choice(["", f".{digits(7)}"]))

    create_pair(db, "i bigint, f float8, d date, t timestamp, z timestamptz")
    db.execute("SET TimeZone = 'Europe/Dublin'")
    assert check_same(db, "FROM STDIN CSV", "".join(
        f"{draw.choice(['', '-'])}{digits(18)},{draw.choice(['', '-'])}{digits(9)}.{digits(9)},"
        f"{time()[:10]},{time()},{time()}{draw.choice(['', '+00', '-08', '+05:45'])}\n"
        for _ in range(20_000)).encode())


@pytest.mark.parametrize("options, delimiter", [
    ("", "\t"), ("(DELIMITER ',', NULL 'a')", ","), (r"(NULL '\a', HEADER)", "\t"),
    ("CSV", ","), (r"(FORMAT csv, NULL '\N', DELIMITER ';', HEADER)", ";"),
    ("(FORMAT csv, QUOTE 'a', ESCAPE 'N')", ","), (r"(FORMAT csv, DELIMITER '\')", "\\"),
    (r"(FORMAT csv, QUOTE E'\n')", ","), ("(FORMAT csv, FORCE_NOT_NULL (a))", ","),
    ("(FORMAT csv, ENCODING 'latin1')", ","), (r"(FORMAT csv, ESCAPE '\', NULL '\N')", ",")])
def test_random_lines(db, options, delimiter):
    draw = random.Random(options)
    usual = [b"", b"a", b"bc", b".", b"\\N", "é".encode()]
    odd = [b"\\", b"\\.", b"\\a", b"\\\\N", b"\\NN", b'"', b'""', b'"a,\nb"', b"\r", b"\n", b"\0",
           b"\xff", delimiter.encode()]
    create_pair(db, "a text, b text")
    loaded = set()
    for _ in range(150):
        ending = draw.choice([b"\n", b"\n", b"\r\n", b"\r"])
        lines = [delimiter.encode().join(draw.choice(odd if draw.random() < 0.1 else usual)
                                         for _ in "ab") for _ in range(5)]
        loaded.add(check_same(db, f"FROM STDIN {options}",
                              ending.join(lines) + draw.choice([b"", ending])))
    assert loaded == {False, True}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_lines_of_every_length_across_many_buffers(db, ending):
    draw = random.Random(ending)

    def field():
        return draw.choice([r"\N", "x" * draw.randint(0, 3), "y" * draw.randint(0, 140)])

    create_pair(db, "a text, n int, b text")
    lines = "".join(f"{field()}\t{n}\t{field()}{ending}" for n in range(30_000))
    # A table puts a short row wherever it has room.
    assert check_same(db, "FROM STDIN", lines.encode(), "ORDER BY n")
    assert not check_same(db, "FROM STDIN", f"{lines}text\tno number\ttext{ending}".encode())


def test_columns_defaults_and_constraints(db):
    create_pair(db, """gone int, a int NOT NULL, b text DEFAULT 'none', c int CHECK (c < 9),
                       d int DEFAULT 1 + 1, e text""")
    db.execute("ALTER FOREIGN TABLE ours.t DROP gone; ALTER TABLE theirs.t DROP gone")
    assert check_same(db, "(c, a) FROM STDIN CSV", b"1,2\n3,4\n,5\n")
    assert check_same(db, "(c, a) FROM STDIN CSV WHERE a > 2", b"1,2\n3,4\n,5\n")
    assert not check_same(db, "(c, a) FROM STDIN CSV", b"1,2\n3,4\n9,5\n")
    assert not check_same(db, "(c, a) FROM STDIN CSV", b"1,2\n" * 50_000 + b"3,\n")
    assert not check_same(db, "(c, c) FROM STDIN", b"")
    assert not check_same(db, "FROM STDIN (DELIMITER 'ab')", b"")
    db.execute("SET default_transaction_read_only = on")
    assert not check_same(db, "(a) FROM STDIN", b"1\n")


def test_generated_columns_and_triggers(db):
    create_pair(db, "a int, b int GENERATED ALWAYS AS (a * 2) STORED")
    assert check_same(db, "FROM STDIN", b"1\n2\n")
    create_pair(db, "a int")
    db.execute("""CREATE FUNCTION twice() RETURNS trigger LANGUAGE plpgsql
                  AS 'BEGIN NEW.a := NEW.a * 2; RETURN NEW; END'""")
    for schema in "ours", "theirs":
        db.execute(f"CREATE TRIGGER twice BEFORE INSERT ON {schema}.t "
                   "FOR EACH ROW EXECUTE FUNCTION twice()")
    assert check_same(db, "FROM STDIN", b"1\n2\n")


def test_privileges(db):
    create_pair(db, "a int, b int")
    db.execute("""CREATE ROLE copier; GRANT USAGE ON SCHEMA ours, theirs TO copier;
                  GRANT SELECT, INSERT (a) ON ours.t, theirs.t TO copier; SET ROLE copier""")
    assert check_same(db, "(a) FROM STDIN", b"1\n2\n")
    for source in "STDIN", "'PG_VERSION'", "PROGRAM 'echo 1'":
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.execute(f"COPY ours.t ({'b' if source == 'STDIN' else 'a'}) FROM {source}")
    db.execute("RESET ROLE; GRANT pg_read_server_files TO copier; SET ROLE copier")
    assert db.execute("COPY ours.t (a) FROM 'PG_VERSION'").rowcount == 1
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.execute("COPY ours.t (a) FROM PROGRAM 'echo 1'")


@pytest.mark.parametrize("libraries", ["stream, pg_stat_statements", "pg_stat_statements, stream"])
def test_others_see_the_command(new_cluster, libraries):
    cluster = new_cluster({"fsync": "off", "shared_preload_libraries": libraries})
    with connect(cluster) as db, connect(cluster) as watcher:
        db.execute("CREATE EXTENSION stream; CREATE EXTENSION pg_stat_statements")
        cql(db, "CREATE STREAM t (a int)")
        with db.cursor().copy("COPY t FROM STDIN") as copy:
            copy.write(b"1\n" * 100_000)
            wait_until(lambda: value(watcher, "SELECT max(tuples_processed) > 30000 "
                                              "FROM pg_stat_progress_copy"))
        assert value(db, "SELECT rows FROM pg_stat_statements WHERE query ~ '^COPY'") == 100_000
    assert ("slower reader" in cluster.read_log()) == libraries.endswith("stream")
