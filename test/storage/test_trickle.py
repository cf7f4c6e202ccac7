"""A step with one event amends a few rows, and a view goes on from what those say."""

from support import connect, cql, create_database, rows, sync, value, wait_until
from support.processes import end_worker, view_status

QUERY = "SELECT k, count(*), sum(n + {}) FROM s GROUP BY k"
STEPS = 300


def create_views(db, count):
    cql(db, "CREATE STREAM s (k int, n int)")
    for i in range(count):
        cql(db, f"CREATE CONTINUOUS VIEW v{i} AS {QUERY.format(i)}")
    sync(db)


def trickle(db, numbers):
    for n in numbers:
        db.execute("INSERT INTO s VALUES (%s, %s)", [n % 7, n])
        sync(db)


def assert_right(db, count):
    for i in range(count):
        assert sorted(rows(db, f"TABLE v{i}")) == sorted(rows(db, QUERY.format(i)))


def test_wal_of_a_step(new_cluster):
    cluster = new_cluster({"fsync": "off", "full_page_writes": "off", "autovacuum": "off"})
    costs = {}
    for count in 1, 6:
        with create_database(cluster, f"views{count}") as db:
            create_views(db, count)
            before = value(db, "SELECT pg_current_wal_insert_lsn()")
            trickle(db, range(STEPS))
            costs[count] = value(db, "SELECT pg_current_wal_insert_lsn() - %s", [before]) / STEPS
            assert_right(db, count)
    assert costs[1] < 950 and costs[6] - costs[1] < 5 * 400, costs


def test_small_cuts_share_rows(db):
    create_views(db, 1)
    trickle(db, range(100))
    assert 0 < value(db, """SELECT count(*) FROM stream_catalog.cut
                            JOIN stream_catalog.registry ON id = source""") < 10
    assert sorted(rows(db, "SELECT n FROM s")) == [(n,) for n in range(100)]
    assert sorted(rows(db, "SELECT n FROM stream.window(NULL::s, rows => 3)")) == [
        (97,), (98,), (99,)]


def test_retention_takes_single_transactions_from_the_head_and_from_shared_rows(db):
    cql(db, """CREATE STREAM s (k int, n int) WITH (retention = '0');
               CREATE STREAM unread (n int) WITH (retention = '0');
               CREATE CONTINUOUS VIEW last AS SELECT sum(n) FROM s [ROWS 2]""")
    for end in 5, 10:
        trickle(db, range(end - 5, end))
        db.execute("INSERT INTO unread VALUES (1)")
        wait_until(lambda: value(db, "SELECT sum(events) FROM stream_catalog.log") == 2)
        assert sorted(rows(db, "SELECT n FROM s")) == [(end - 2,), (end - 1,)]
        assert value(db, "SELECT sum(events) FROM stream.streams") == 2
        assert value(db, "TABLE last") == 2 * end - 3
        end_worker(db)


def test_a_new_worker_goes_on_after_any_number_of_steps(db, shared_cluster):
    create_views(db, 2)
    sent = 0
    with connect(shared_cluster, db.info.dbname) as holder:
        for steps in 1, 2, 5, 11, 17, 150:
            # Under an old snapshot the pages fill, and the rows must move.
            if steps == 150:
                holder.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE v0")
            trickle(db, range(sent, sent := sent + steps))
            end_worker(db)
        trickle(db, range(7))
        assert value(holder, "SELECT sum(count) FROM v0") == 36
    assert_right(db, 2)
    assert rows(db, """SELECT (SELECT count(*) FROM stream_catalog.head), count(*)
                       FROM stream_catalog.progress""") == [(1, 2)]


def test_damage_to_the_end_of_a_tail_fails_only_its_view(db):
    create_views(db, 2)
    trickle(db, range(2))
    cql(db, "ALTER CONTINUOUS VIEW v0 PAUSE")
    sync(db)
    assert db.execute("""
        UPDATE stream_catalog.progress
        SET changes = set_byte(changes, length(changes) - 9,
                               get_byte(changes, length(changes) - 9) # 1)
        FROM stream_catalog.registry WHERE id = view AND relation = 'v0'::regclass
            AND length(changes) > 40""").rowcount == 1
    end_worker(db)
    cql(db, "ALTER CONTINUOUS VIEW v0 RESUME")
    trickle(db, [2])
    assert "tail fails its checksum" in view_status(db, "v0", "last_error")
    assert view_status(db, "v1") == "running"

    cql(db, "ALTER CONTINUOUS VIEW v0 REFRESH")
    sync(db)
    assert_right(db, 2)
