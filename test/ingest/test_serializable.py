"""Schedules of serializable transactions, each run on streams and on plain tables."""

import itertools
from contextlib import ExitStack

import pytest
from psycopg import errors

from support import connect, cql, sync, value, wait_until

SCHEMA = """
    CREATE SCHEMA tables; CREATE SCHEMA streams;
    CREATE TABLE tables.s (v int); CREATE STREAM streams.s (v int) WITH (retention = '1 ms');
    CREATE TABLE tables.u (v int); CREATE STREAM streams.u (v int);
    CREATE TABLE tables.f (v int); CREATE TABLE streams.f (v int);
    CREATE CONTINUOUS VIEW followed AS SELECT count(*) FROM streams.f;
    CREATE STREAM noise (v int)"""

# What stands for a statement on a table
STAND_INS = {"read s": "SELECT count(*) FROM stream.read(NULL::s, pg_backend_pid()::text)",
             "window s": "SELECT count(*) FROM stream.window(NULL::s, 5)"}

VERBS = {"count": "SELECT count(*) FROM {}", "read": "SELECT count(*) FROM {}",
         "window": "SELECT count(*) FROM {}", "insert": "INSERT INTO {} VALUES (1)",
         "undo": "SAVEPOINT p; INSERT INTO {0} VALUES (1); SELECT FROM {0} LIMIT 0; ROLLBACK TO p"}

# Two transactions, and whether some schedule of them must fail
PAIRS = [
    ("insert s, count s", "insert s, count s", True),
    ("count s, insert s", "count s, insert s", True),
    ("count s, insert u", "count u, insert s", True),
    ("count s, insert f", "count f, insert s", True),
    ("read s, insert u", "count u, insert s", True),
    ("window s, insert s", "window s, insert s", True),
    ("window s, insert u", "window s, insert u", False),
    ("count s, insert u", "count s, insert u", False),
    ("read s, insert u", "read s, insert u", False),
    ("insert s, count s", "insert u, count u", False),
    ("count s, insert f", "count s, insert f", False)]


@pytest.fixture
def sessions(shared_cluster, db):
    cql(db, SCHEMA)
    sync(db)
    with ExitStack() as stack:
        yield [stack.enter_context(connect(shared_cluster, db.info.dbname)) for _ in range(2)]


def statement(step, schema):
    verb, relation = step.split()
    return schema == "streams" and STAND_INS.get(step) or VERBS[verb].format(relation)


def failures(sessions, schema, schedule, between=lambda: None):
    """Run a list of pairs of a session's number and its step.  Both take their snapshots first."""
    failed = set()
    for session in sessions:
        session.execute(f"BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL search_path = {schema};"
                        " SELECT")
    for who, step in schedule:
        try:
            if who not in failed:
                sessions[who].execute("COMMIT" if step == "commit" else statement(step, schema))
        except errors.SerializationFailure:
            failed.add(who)
            sessions[who].execute("ROLLBACK")
        between()
    return len(failed)


def schedules(*programs):
    first, second = ([*program.split(", "), "commit"] for program in programs)
    turns = range(len(first) + len(second))
    for of_first in itertools.combinations(turns, len(first)):
        steps = iter(first), iter(second)
        yield [(who, next(steps[who])) for who in (int(turn not in of_first) for turn in turns)]


def test_every_schedule_fails_as_on_tables(db, sessions):
    def make_cut():
        db.execute("INSERT INTO noise VALUES (0)")
        sync(db)

    for session in db, *sessions:
        session.execute("SET synchronous_commit = off")
    for first, second, conflicts in PAIRS:
        outcomes = set()
        for number, schedule in enumerate(schedules(first, second)):
            expected = failures(sessions, "tables", schedule)
            between = make_cut if number % 2 else lambda: None
            assert failures(sessions, "streams", schedule, between) == expected, schedule
            outcomes.add(expected)
        assert (1 in outcomes) == conflicts, (first, second)


def test_events_that_were_rolled_back_conflict_with_no_later_reader(sessions):
    """A SELECT would remove the dead chunk's index entry before looking for conflicts."""
    schedule = [(0, "count u"), (0, "undo s"), (1, "read s"), (1, "insert u"),
                (1, "commit"), (0, "commit")]
    assert [failures(sessions, schema, schedule) for schema in ("tables", "streams")] == [0, 0]


def test_events_that_retention_has_removed_still_conflict(db, sessions):
    def await_retention():
        sync(db)
        wait_until(lambda: value(db, "SELECT count(*) FROM streams.s") == 0)

    schedule = [(0, "count u"), (0, "insert s"), (0, "commit"),
                (1, "count s"), (1, "insert u"), (1, "commit")]
    assert failures(sessions, "streams", schedule, await_retention) == 1


def test_conflict_with_a_prepared_writer(sessions):
    first, second = sessions
    for session in sessions:
        session.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM streams.s;"
                        " INSERT INTO streams.s VALUES (1)")
    first.execute("PREPARE TRANSACTION 'first'")
    try:
        with pytest.raises(errors.SerializationFailure):
            second.execute("COMMIT")
    finally:
        first.execute("COMMIT PREPARED 'first'")


def test_only_the_stream_is_locked(db, sessions):
    sessions[0].execute("""BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT FROM streams.s;
                           INSERT INTO streams.u VALUES (1); INSERT INTO streams.f VALUES (1)""")
    assert value(db, """SELECT array_agg(DISTINCT relation::regclass::text) FROM pg_locks
                        WHERE mode = 'SIReadLock' AND pid = %s""",
                 (sessions[0].info.backend_pid,)) == ["streams.s"]
