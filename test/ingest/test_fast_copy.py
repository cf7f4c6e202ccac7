"""stream.fast_copy chooses the reader of a COPY, and changes nothing else."""

import random

import pytest

from support import connect, cql, rows, value

COLUMNS = "i bigint, f float8, at timestamptz, note text"


def copy_is_quick(db, target, data, options=""):
    """Load the data, and return whether the quick reader took the command."""
    messages = []

    def note(report):
        messages.append(report.message_primary)

    db.execute("SET client_min_messages = debug1")
    db.add_notice_handler(note)
    with db.cursor().copy(f"COPY {target} FROM STDIN {options}") as copy:
        copy.write(data)
    db.remove_notice_handler(note)
    return f'COPY into stream "{target}" uses the quick reader' in messages


@pytest.mark.parametrize("options, delimiter, notes", [
    ("", "\t", ["plain", "", r"\N", r"a\tb"]),
    ("(FORMAT csv)", ",", ["plain", "", '""', '"a,b"'])])
def test_both_readers_load_the_same_rows(db, options, delimiter, notes):
    draw = random.Random(1)
    data = "".join(
        delimiter.join([str(draw.randint(-10**12, 10**12)), f"{draw.uniform(-1000, 1000):.6f}",
                        f"2020-01-{draw.randint(1, 31):02} 03:04:05.{draw.randint(0, 999)}+02",
                        draw.choice(notes)]) + "\n"
        for _ in range(3000))
    cql(db, f"CREATE STREAM quick ({COLUMNS}); CREATE STREAM general ({COLUMNS})")

    assert copy_is_quick(db, "quick", data, options)
    db.execute("SET stream.fast_copy = off")
    assert not copy_is_quick(db, "general", data, options)

    loaded = rows(db, "SELECT * FROM quick")
    assert len(loaded) == 3000
    assert rows(db, "SELECT * FROM general") == loaded


def test_any_user_may_set_it(db, new_role):
    producer = new_role("producer")
    cql(db, "CREATE STREAM s (a int)")
    db.execute(f"GRANT INSERT ON s TO {producer}; SET ROLE {producer}")

    assert value(db, "SHOW stream.fast_copy") == "on"
    db.execute("SET stream.fast_copy = off")
    assert not copy_is_quick(db, "s", "1\n")
    db.execute("RESET stream.fast_copy")
    assert copy_is_quick(db, "s", "1\n")


def test_it_can_be_set_in_the_configuration_file(new_cluster):
    with connect(new_cluster({"fsync": "off", "stream.fast_copy": "off"})) as db:
        assert value(db, "SHOW stream.fast_copy") == "off"
