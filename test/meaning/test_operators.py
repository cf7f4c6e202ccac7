"""Shortcuts that joins, rankings and DISTINCT take only with many rows that never leave."""

import pytest

from support import cql, rows, sync, value
from support.model_output import assert_same_bags
from support.processes import worker_pid

QUERIES = {
    "pairs": "SELECT k, a.v, b.v AS w FROM a FULL JOIN b USING (k)",
    "unmatched": "SELECT k, v FROM a WHERE NOT EXISTS (SELECT FROM b WHERE b.k = a.k)",
    "spread": """SELECT k % 3 AS k, count(DISTINCT v) AS n, count(DISTINCT note) AS notes,
                        sum(DISTINCT v) FILTER (WHERE v % 2 = 0) FROM a GROUP BY 1""",
    **{f"by_{ranking}": f"""
           SELECT * FROM (SELECT k, note, {ranking}() OVER (PARTITION BY k ORDER BY note) AS place
                          FROM a) ranked WHERE place <= 40"""
       for ranking in ("row_number", "rank", "dense_rank")},
}


@pytest.fixture
def streams(db):
    cql(db, "CREATE STREAM a (k int, v int, note text); CREATE STREAM b (k int, v int)")
    return db


def test_answers_with_copies_among_many_different_rows(streams):
    db = streams
    for name, query in QUERIES.items():
        cql(db, f"CREATE CONTINUOUS VIEW {name} AS {query}")
    for turn in range(4):
        # Half of the rows came in the turn before, and each turn brings earlier notes.
        db.execute("""INSERT INTO a SELECT nullif(n %% 7, 6), n,
                             nullif(repeat('x', n %% 3 * 100), '') || 999 - n / 50
                      FROM generate_series(%(turn)s * 5000, %(turn)s * 5000 + 9999) n""",
                   {"turn": turn})
        db.execute("INSERT INTO b VALUES (%s, 0)", [turn // 2])
        sync(db)
        for name, query in QUERIES.items():
            assert_same_bags(rows(db, f"TABLE {name}"), rows(db, query), f"{name}, turn {turn}")
        if turn == 1:
            assert value(db, "SELECT pg_terminate_backend(%s, 60000)", [worker_pid(db)])
