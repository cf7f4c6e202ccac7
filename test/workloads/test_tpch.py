"""The 22 TPC-H queries, as continuous views, stay equal to the plain queries."""

from collections import Counter

import pytest

from support import cql, each_cache, rows, sync, value
from support.model_output import assert_same_bags
from support.processes import worker_pid
from support.tpch import QUERIES, Database

SEED = 2  # one for which every query has rows in every round
ROUNDS = 12


@pytest.fixture
def database(db):
    """The filled tables, and the views q1 to q22."""
    db.execute("SET jit = off")
    result = Database(db, SEED)
    result.create()
    for number, query in QUERIES.items():
        cql(db, f"CREATE CONTINUOUS VIEW q{number} AS {query}")
    return result


def checked_answers(db, when):
    sync(db)
    assert rows(db, """SELECT name::text, status, failed, last_error FROM stream.views
                       WHERE status <> 'running' OR failed > 0""") == [], when
    assert rows(db, "TABLE stream.rejects") == [], when
    answers = {}
    for number, query in QUERIES.items():
        expected = rows(db, query)
        assert expected not in ([], [(None,)]), f"query {number} finds nothing {when}"
        assert_same_bags(rows(db, f"TABLE q{number}"), expected, f"query {number} {when}")
        answers[number] = Counter(expected)
    return answers


@each_cache
def test_views_follow_changes_and_reloads(db, database):
    first = checked_answers(db, "at the start")
    unchanged = set(QUERIES)
    for number in range(1, ROUNDS + 1):
        database.change()
        if number % 4 == 2:
            # The next worker loads the views again, with some of the round perhaps still to do.
            assert value(db, "SELECT pg_terminate_backend(%s, 60000)", [worker_pid(db)])
        answers = checked_answers(db, f"after round {number}")
        unchanged = {query for query in unchanged if answers[query] == first[query]}
    assert not unchanged, "the changes never reached these queries"


def test_nearly_all_are_incremental(db, database):
    sync(db)
    incremental = dict(rows(db, "SELECT name::text, incremental FROM stream.views"))
    assert len(incremental) == 22
    assert sum(map(bool, incremental.values())) >= 20, incremental
