"""DELETE and TRUNCATE on streams."""

import random
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from support import (connect, cql, create_database, reload_views, rows, seeds, sync, value,
                     wait_until)
from support.dumps import copy_plain, new_target

START = "timestamptz '2026-01-01 10:00+00'"
TIMED = "CREATE STREAM s (ts timestamptz, who text, v int) WITH (event_time = ts);"


def send(db, *events):
    """Each event is its seconds after START, and its other columns."""
    db.execute("INSERT INTO s VALUES " + ", ".join(
        f"({START} + interval '{seconds} s', '{who}', {v})" for seconds, who, v in events))


def column(db, query):
    return [row[0] for row in rows(db, query)]


def named_by(db, statement):
    """The views that a statement's notices name"""
    notices = []

    def note(notice):
        notices.append(notice.message_primary)

    db.add_notice_handler(note)
    db.execute(statement)
    db.remove_notice_handler(note)
    return sorted(notice.split('"')[1] for notice in notices)


def erased_problems(db):
    return column(db, "SELECT name::text FROM stream.health WHERE detail ~ 'deleted' ORDER BY 1")


def is_stored(db, word):
    return value(db, "SELECT count(*) > 0 FROM stream_catalog.log WHERE position(%s IN data) > 0",
                 [word.encode()])


def is_waiting(db, other):
    return value(db, "SELECT pg_blocking_pids(%s) <> '{}'", [other.info.backend_pid])


def test_deleted_events_are_gone_for_every_reader(db):
    cql(db, TIMED + """
        CREATE TABLE calls (who text[]);
        CREATE FUNCTION note(events s[]) RETURNS void LANGUAGE sql
            AS 'INSERT INTO calls SELECT array_agg(who) FROM unnest(events)';
        CREATE CONTINUOUS TRIGGER noting ON s FOR EACH TRANSACTION EXECUTE FUNCTION note();
        ALTER CONTINUOUS TRIGGER noting ON s PAUSE;
        CREATE CONTINUOUS VIEW most AS SELECT who, max(v) FROM s [RANGE 1 HOUR] GROUP BY 1;
        CREATE CONTINUOUS VIEW total AS SELECT sum(max) FROM most;
        CREATE CONTINUOUS VIEW ratio AS SELECT sum(10 / v) FROM s""")
    send(db, (1, "secret", 0), (2, "a", 1), (3, "b", 0), (4, "a", 2), (5, "secret", 99))
    send(db, (6, "c", 3), (7, "secret", 5))
    sync(db)
    assert column(db, "SELECT who FROM stream.read(NULL::s, 'reader', 1)") == ["secret"]

    assert named_by(db, "DELETE FROM s WHERE who = 'secret'") == []
    left = ["a", "b", "a", "c"]
    assert column(db, "SELECT who FROM s") == left
    assert column(db, "SELECT who FROM stream.window(NULL::s, interval '1 hour')") == left
    assert column(db, "SELECT who FROM stream.window(NULL::s, 2)") == left[2:]
    assert column(db, "SELECT event->>'who' FROM stream.rejects") == ["b"]
    assert [value(db, "SELECT who FROM stream.read(NULL::s, 'reader', 1)") for _ in left] == left

    cql(db, """ALTER CONTINUOUS TRIGGER noting ON s RESUME;
               CREATE CONTINUOUS VIEW later AS SELECT count(*) FROM s""")
    sync(db)
    assert column(db, "TABLE calls") == [left[:3], left[3:]]
    assert rows(db, "TABLE most ORDER BY 1") == [("a", 2), ("b", 0), ("c", 3)]
    assert rows(db, "TABLE total") == [(5,)]
    assert rows(db, "TABLE later") == [(4,)]
    assert erased_problems(db) == []
    wait_until(lambda: not is_stored(db, "secret"))
    assert column(db, "SELECT who FROM s") == left


def test_delete_is_part_of_its_transaction(db):
    cql(db, """CREATE STREAM s (v int);
               CREATE CONTINUOUS VIEW total AS SELECT sum(v) FROM s;
               CREATE CONTINUOUS VIEW copies AS ISTREAM (SELECT v FROM s)""")
    with db.transaction():
        db.execute("INSERT INTO s SELECT generate_series(1, 6)")
        assert named_by(db, "DELETE FROM s WHERE v = 6") == []
    sync(db)
    assert column(db, "SELECT v FROM copies ORDER BY 1") == [1, 2, 3, 4, 5]

    with db.transaction():
        db.execute("INSERT INTO s VALUES (7), (8)")
        assert sorted(column(db, """DELETE FROM s USING unnest(ARRAY[1, 1, 7, 7]) AS u (v)
                                    WHERE s.v = u.v RETURNING s.v""")) == [1, 7]
        with db.transaction(force_rollback=True):
            assert db.execute("DELETE FROM s").rowcount == 5
            assert column(db, "TABLE s") == []
        db.execute("""WITH wrong AS (DELETE FROM s WHERE v = 2 RETURNING v)
                      INSERT INTO s SELECT v * 10 FROM wrong""")
    db.execute("DELETE FROM s WHERE ctid IN (SELECT ctid FROM s LIMIT 1)")
    sync(db)
    assert column(db, "TABLE s") == [4, 5, 8, 20]
    assert rows(db, "TABLE total") == [(37,)]


def test_a_consumer_passes_deleted_events(db):
    cql(db, "CREATE STREAM s (v int)")
    db.execute("SELECT stream.read(NULL::s, 'reader', 0)")
    db.execute("INSERT INTO s VALUES (1), (2)")
    db.execute("DELETE FROM s")
    sync(db)
    assert rows(db, "SELECT * FROM stream.read(NULL::s, 'reader', 5)") == []
    assert value(db, "SELECT pending FROM stream.consumers") == 0


def test_truncate_must_see_every_event(db, shared_cluster):
    cql(db, "CREATE STREAM s (v int PRIMARY KEY)")
    with connect(shared_cluster, db.info.dbname) as other:
        other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
        db.execute("INSERT INTO s VALUES (1)")
        with pytest.raises(psycopg.errors.SerializationFailure):
            other.execute("TRUNCATE s")
        other.execute("""ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ;
                         INSERT INTO s VALUES (2); TRUNCATE s; INSERT INTO s VALUES (1); COMMIT""")
    assert column(db, "TABLE s") == [1]


def test_what_is_refused(db, new_role):
    cql(db, "CREATE STREAM s (v int); INSERT INTO s VALUES (1)")
    for statement in "UPDATE s SET v = 2", "DELETE FROM s WHERE stream.weight() > 1":
        with pytest.raises(psycopg.errors.FeatureNotSupported):
            db.execute(statement)
    cql(db, "CREATE CONTINUOUS VIEW total AS SELECT count(*) FROM s")
    sync(db)
    role = new_role("clerk")
    db.execute(f"SET ROLE {role}")
    for statement in "DELETE FROM s", "TRUNCATE s":
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.execute(statement)
    db.execute(f"RESET ROLE; GRANT DELETE ON s TO {role}; SET ROLE {role}")
    db.execute("DELETE FROM s; RESET ROLE")
    sync(db)
    assert rows(db, "TABLE total") == [(0,)]


@pytest.mark.parametrize("level", ["READ COMMITTED", "REPEATABLE READ"])
def test_an_event_is_deleted_once(db, shared_cluster, level):
    cql(db, "CREATE STREAM s (v int); INSERT INTO s VALUES (1), (2), (3), (4)")
    with (connect(shared_cluster, db.info.dbname) as second,
          connect(shared_cluster, db.info.dbname) as reader, ThreadPoolExecutor() as pool):
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
        second.execute(f"BEGIN ISOLATION LEVEL {level}")
        with db.transaction():
            db.execute("DELETE FROM s WHERE v <= 2")
            deleted = pool.submit(column, second, "DELETE FROM s WHERE v IN (2, 3) RETURNING v")
            wait_until(lambda: is_waiting(db, second))
        if level == "READ COMMITTED":
            assert deleted.result() == [3]
        else:
            assert isinstance(deleted.exception(), psycopg.errors.SerializationFailure)
        second.execute("COMMIT")
        assert column(db, "TABLE s") == ([4] if level == "READ COMMITTED" else [3, 4])
        assert column(reader, "TABLE s") == [1, 2, 3, 4]


def test_a_view_that_is_not_refreshed_still_retracts(new_cluster, tmp_path):
    source = new_cluster({"fsync": "off"})
    db = create_database(source, "app")
    cql(db, TIMED + """
        CREATE CONTINUOUS VIEW stale AS
            SELECT sum(v) FROM s [RANGE 1 MINUTE], (SELECT count(*) FROM s) AS ever;
        CREATE CONTINUOUS VIEW above AS SELECT sum + 1 AS more FROM stale;
        CREATE CONTINUOUS VIEW fresh AS SELECT sum(v) FROM s [RANGE 1 MINUTE];
        CREATE STREAM copies AS SELECT * FROM s""")
    send(db, (-200, "a", 1000))
    send(db, (-100, "a", 1000))
    sync(db)
    db.execute(f"SELECT stream.advance('s', {START}); TRUNCATE s")
    send(db, (1, "secret", 100), (30, "a", 1))
    sync(db)
    assert named_by(db, "DELETE FROM s WHERE who = 'secret'") == ["above", "copies", "stale"]
    assert erased_problems(db) == ["above", "copies", "stale"]
    assert db.execute("DELETE FROM copies WHERE who = 'secret'").rowcount == 1
    sync(db)

    target = new_target(new_cluster)
    copy_plain(source, target, tmp_path)
    for each in db, connect(target, "app"):
        with each:
            send(each, (40, "a", 2))
            sync(each)
            assert rows(each, "TABLE stale UNION ALL TABLE fresh") == [(103,), (3,)]
            assert is_stored(each, "secret")
            send(each, (70, "a", 4))
            sync(each)
            assert rows(each, "TABLE stale UNION ALL TABLE fresh") == [(7,), (7,)]
            wait_until(lambda: not is_stored(each, "secret"))
            assert column(each, "SELECT v FROM s") == [1, 2, 4]


def test_views_of_different_editions_share_nothing(db):
    def create_views(prefix):
        for number, who in enumerate("aab"):
            cql(db, f"""CREATE CONTINUOUS VIEW {prefix}{number} AS
                        SELECT sum(v) FROM s [RANGE 1 MINUTE] WHERE who = '{who}'""")
        for number in 3, 4:
            cql(db, f"CREATE CONTINUOUS VIEW {prefix}{number} AS SELECT sum(v) FROM s [ROWS 4]")

    def sums(prefix):
        sync(db)
        return column(db, " UNION ALL ".join(f"TABLE {prefix}{number}" for number in range(5)))

    cql(db, TIMED)
    create_views("old")
    send(db, (1, "a", 1))
    db.execute("TRUNCATE s")
    create_views("new")
    send(db, (2, "a", 2), (3, "b", 4), (4, "a", 8))
    sync(db)
    assert named_by(db, "DELETE FROM s WHERE v < 8") == [f"old{number}" for number in range(5)]
    reload_views(db)
    send(db, (5, "b", 16))
    assert (sums("old"), sums("new")) == ([11, 11, 20, 30, 30], [8, 8, 16, 24, 24])
    send(db, (63, "a", 32), (63.5, "b", 64))
    assert sums("old") == sums("new") == [40, 40, 80, 120, 120]


def test_only_windows_that_cannot_be_computed_again_keep_effects(db):
    cql(db, TIMED + """CREATE CONTINUOUS VIEW minutes AS
                           SELECT window_start, sum(v) FROM s [TUMBLE 1 MINUTE] GROUP BY 1""")
    send(db, (1, "a", 1))
    db.execute("TRUNCATE s")
    send(db, (2, "a", 2), (61, "a", 4), (62, "a", 8), (200, "a", 16))
    sync(db)
    assert named_by(db, "DELETE FROM s WHERE v = 8") == []
    assert named_by(db, "DELETE FROM s WHERE v = 2") == ["minutes"]
    sync(db)
    assert column(db, "SELECT sum FROM minutes ORDER BY window_start") == [3, 4, 16]


def test_truncate_changes_no_view(db):
    cql(db, TIMED + "CREATE CONTINUOUS VIEW recent AS SELECT sum(v) FROM s [RANGE 1 MINUTE]")
    db.execute("SELECT stream.read(NULL::s, 'old', 0)")
    send(db, (1, "forgotten", 1))
    with db.transaction():
        send(db, (2, "forgotten", 2))
        cql(db, "CREATE CONTINUOUS VIEW earlier AS SELECT sum(v) FROM s")
        db.execute("TRUNCATE s")
        assert column(db, "SELECT v FROM s") == []
        send(db, (30, "a", 4))
        assert column(db, "SELECT v FROM s") == [4]
    cql(db, "CREATE CONTINUOUS VIEW later AS SELECT sum(v) FROM s")
    sync(db)
    assert column(db, "TABLE recent UNION ALL TABLE earlier UNION ALL TABLE later") == [7, 7, 4]
    assert column(db, "SELECT v FROM stream.window(NULL::s, 10)") == [4]
    assert column(db, "SELECT v FROM stream.read(NULL::s, 'new', 10)") == [4]
    assert column(db, "SELECT v FROM stream.read(NULL::s, 'old', 10)") == [1, 2, 4]
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="lose history"):
        cql(db, "ALTER CONTINUOUS VIEW earlier REFRESH")
    cql(db, "ALTER CONTINUOUS VIEW later REFRESH")

    reload_views(db)
    db.execute(f"SELECT stream.drop_consumer('s', 'old'), stream.drop_consumer('s', 'new'), "
               f"stream.advance('s', {START} + interval '70 s')")
    sync(db)
    assert column(db, "TABLE recent") == [4]
    db.execute(f"TRUNCATE s; SELECT stream.advance('s', {START} + interval '1 hour')")
    wait_until(lambda: not is_stored(db, "forgotten"))


def test_a_deleted_event_frees_its_key(db):
    cql(db, "CREATE STREAM s (id int PRIMARY KEY, v int); INSERT INTO s VALUES (1, 1), (2, 2)")
    db.execute("""WITH wrong AS (DELETE FROM s WHERE id = 1 RETURNING id)
                  INSERT INTO s SELECT id, 10 FROM wrong""")
    db.execute("INSERT INTO s VALUES (1, 0), (2, 0) ON CONFLICT DO NOTHING")
    assert rows(db, "TABLE s") == [(2, 2), (1, 10)]


@pytest.mark.parametrize("seed", seeds(1))
def test_views_follow_random_deletions(db, seed):
    dice = random.Random(seed)
    last = "(SELECT * FROM model ORDER BY ts DESC LIMIT 700) AS s"
    recent = "(SELECT * FROM model WHERE ts > (SELECT ts FROM clock) - interval '20 s') AS s"
    views = {"SELECT who, max(v), count(*) FROM {} GROUP BY 1": ("s", "model"),
             "SELECT sum(v) FROM {}": ("s [ROWS 700]", last),
             "SELECT who, sum(v) FROM {} GROUP BY 1": ("s [RANGE 20 SECONDS]", recent),
             "SELECT sum(v) FROM {} WHERE who = 'w1'": ("s [RANGE 20 SECONDS]", recent),
             "SELECT sum(v) FROM {} WHERE who = 'w2'": ("s [RANGE 20 SECONDS]", recent)}
    cql(db, TIMED + "CREATE TABLE model (LIKE s); CREATE TABLE clock AS SELECT now() AS ts")
    for number, (query, (window, _)) in enumerate(views.items()):
        cql(db, f"CREATE CONTINUOUS VIEW v{number} AS {query.format(window)}")
    sent = 0
    for _ in range(12):
        count = dice.choice([1, 30, 1500])
        for table in "s", "model":
            db.execute(f"""INSERT INTO {table}
                           SELECT {START} + i * interval '10 ms', 'w' || i % 9, i
                           FROM generate_series({sent + 1}, {sent + count}) AS i""")
        sent += count
        db.execute(f"UPDATE clock SET ts = {START} + {sent} * interval '10 ms'")
        condition = dice.choice([f"v % 7 = {dice.randrange(7)}", f"v > {sent - 600}",
                                 f"ts < {START} + {dice.randrange(sent)} * interval '3 ms'"])
        assert (db.execute(f"DELETE FROM s WHERE {condition}").rowcount
                == db.execute(f"DELETE FROM model WHERE {condition}").rowcount)
        if dice.random() < 0.5:
            continue
        sync(db)
        assert column(db, "SELECT v FROM s") == column(db, "SELECT v FROM model ORDER BY 1")
        for number, (query, (_, plain)) in enumerate(views.items()):
            assert sorted(rows(db, f"TABLE v{number}")) == sorted(rows(db, query.format(plain)))
    assert erased_problems(db) == []
