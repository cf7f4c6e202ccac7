"""Each example runs alone in psql, prints its views, and gets plain SQL's answer incrementally."""

import re

import pytest

from support import rows
from support.example_answers import ANSWERS, FOLDERS
from support.model_output import assert_same_bags
from tools.cluster import ROOT

EXAMPLES = ROOT / "examples"


def contents(db, view):
    cursor = db.execute(f"TABLE {view}")
    names = [column.name for column in cursor.description]
    return [tuple(item for name, item in zip(names, row) if name != "stream_seq") for row in cursor]


@pytest.mark.parametrize("example", ANSWERS)
def test_example(db, shared_cluster, example):
    db.execute("DROP EXTENSION stream")
    printed = shared_cluster.psql((EXAMPLES / f"{example}.sql").read_text(),
                                  database=db.info.dbname)

    assert_same_bags(
        rows(db, "SELECT name::text, status, incremental, late, failed FROM stream.views"),
        [(view, "running", True, 0, 0) for view in ANSWERS[example]], "stream.views")
    sizes = []
    for view, plain in ANSWERS[example].items():
        expected = rows(db, plain)
        assert expected
        assert_same_bags(contents(db, view), expected, view)
        sizes.append(len(expected))
    assert [int(n) for n in re.findall(r"\((\d+) rows?\)", printed)][-len(sizes):] == sizes


def test_every_example_is_checked_and_listed():
    scripts = {f"{folder}/{path.stem}"
               for folder in FOLDERS for path in (EXAMPLES / folder).glob("*.sql")}
    assert scripts == set(ANSWERS)
    links = re.findall(r"\]\(([^)#]+)\)", (EXAMPLES / "README.md").read_text())
    assert {f"{script}.sql" for script in scripts} <= set(links)
    assert [link for link in links if not (EXAMPLES / link).exists()] == []
