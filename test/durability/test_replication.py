"""Base backups, point-in-time recovery, standbys, and publications of views' tables."""

import pytest
from psycopg import errors

from support import application, connect, cql, create_database, rows, sync, value, wait_until
from support.processes import view_status
from tools.cluster import Cluster


def standby_of(installation, primary):
    standby = Cluster(installation, {"primary_conninfo": primary.conninfo()}, backup_of=primary)
    (standby.data / "standby.signal").touch()
    return standby


def test_base_backup_and_recovery_to_a_point_in_time(installation, new_cluster):
    primary = new_cluster({"fsync": "off", "wal_keep_size": "1GB"})
    with application.create(primary, "app") as db:
        with application.Load(primary, "app") as load:
            load.wait_for_commits(20)
            backup = Cluster(installation, backup_of=primary)
            recovered = Cluster(installation, {
                "restore_command": f"cp {primary.data}/pg_wal/%f %p",
                "recovery_target_name": "moment", "recovery_target_action": "promote"},
                backup_of=primary)
            load.wait_for_commits(20)
            before = list(load.acknowledged)
            db.execute("SELECT pg_create_restore_point('moment')")
            load.wait_for_commits(20)
        db.execute("SELECT send(1)")
        after = value(db, "SELECT lastval()")
    primary.stop()

    with backup, connect(backup, "app") as db:
        application.assert_carries_on(db)

    (recovered.data / "recovery.signal").touch()
    with recovered, connect(recovered, "app") as db:
        wait_until(lambda: not value(db, "SELECT pg_is_in_recovery()"))
        kept = {id for id, in rows(db, "SELECT id FROM s")}
        assert kept >= set(before) and after not in kept
        application.assert_carries_on(db)


def test_standby_reads_and_carries_on_after_promotion(installation, new_cluster):
    primary = new_cluster({"fsync": "off"})
    with create_database(primary, "app") as original:
        cql(original, """CREATE STREAM s (v int);
                         CREATE CONTINUOUS VIEW counted AS SELECT count(*) FROM s;
                         CREATE CONTINUOUS VIEW last3 AS SELECT sum(v) FROM s [ROWS 3]""")
        original.execute("INSERT INTO s SELECT generate_series(1, 4)")
        standby = standby_of(installation, primary)
        original.execute("INSERT INTO s SELECT generate_series(5, 10)")
        sync(original)

    with standby, connect(standby, "app") as db:
        wait_until(lambda: rows(db, "TABLE counted") == [(10,)])
        assert value(db, "SELECT count(*) FROM s") == 10
        assert value(db, "SELECT sum(v) FROM stream.window(NULL::s, 3)") == 27
        assert value(db, "SELECT events FROM stream.streams") == 10
        assert view_status(db, "counted") == "running"
        assert rows(db, "TABLE stream.rejects") == []
        assert rows(db, "SELECT stream.explain('counted')")
        assert rows(db, "SELECT stream.explain_query(definition) FROM stream.views")
        assert "counted" in value(db, "SELECT stream.graph()")
        assert rows(db, "TABLE stream.health") == []
        for statement in ("INSERT INTO s VALUES (0)", "COPY s FROM STDIN", "SELECT stream.sync()",
                          "SELECT stream.read(NULL::s, 'c')",
                          "DO LANGUAGE cql 'CREATE STREAM t (v int)'",
                          "DO LANGUAGE cql 'ALTER CONTINUOUS VIEW counted PAUSE'"):
            with pytest.raises(errors.ReadOnlySqlTransaction):
                db.execute(statement)

        primary.stop("immediate")
        assert value(db, "SELECT pg_promote()")
        db.execute("INSERT INTO s VALUES (11)")
        wait_until(lambda: value(db, "TABLE counted") == 11)
        assert value(db, "TABLE last3") == 30


def test_failover_under_load(installation, new_cluster):
    primary = new_cluster({"fsync": "off", "hot_standby_feedback": "on"})
    application.create(primary, "app").close()
    with application.Load(primary, "app") as load, standby_of(installation, primary) as standby, \
            connect(standby, "app") as db:
        load.wait_for_commits(20)
        target = max(load.acknowledged)

        def has_replayed():
            for status in "streams", "views", "triggers", "consumers":
                assert rows(db, f"TABLE stream.{status}")
            for view in application.VIEWS:
                assert rows(db, f"SELECT stream.explain('{view}')")
            assert value(db, "SELECT (SELECT count(*) FROM s) = (SELECT count(*) FROM sent)")
            return value(db, "SELECT max(id) > %s FROM latest", (target,))

        wait_until(has_replayed)
        primary.stop("immediate")
        assert value(db, "SELECT pg_promote()")
        application.assert_carries_on(db)


@pytest.mark.parametrize("published", ["TABLE totals, fresh, feed", "ALL TABLES"])
def test_views_are_published(new_cluster, published):
    publisher = new_cluster({"fsync": "off", "wal_level": "logical"})
    subscriber = new_cluster({"fsync": "off", "shared_preload_libraries": ""})
    with application.create(publisher, "app") as db, connect(subscriber) as copy:
        db.execute(f"CREATE PUBLICATION results FOR {published}")
        sync(db)

        # As with any extension's tables, a subscriber needs somewhere to put the rows.
        tables = dict(rows(db, """
            SELECT attrelid::regclass::text,
                   string_agg(format('%I %s', attname, replace(format_type(atttypid, atttypmod),
                                                               'regclass', 'text')), ', '
                              ORDER BY attnum)
            FROM pg_publication_tables p JOIN pg_attribute
                ON attrelid = format('%I.%I', schemaname, tablename)::regclass AND attnum > 0
            GROUP BY 1"""))
        copy.execute("CREATE SCHEMA stream_catalog")
        for table, columns in tables.items():
            copy.execute(f"CREATE TABLE {table} ({columns});"
                         f"ALTER TABLE {table} REPLICA IDENTITY FULL")
            for key, in rows(db, "SELECT pg_get_constraintdef(oid) FROM pg_constraint"
                             " WHERE conrelid = %s::regclass AND contype = 'p'", (table,)):
                copy.execute(f"ALTER TABLE {table} ADD {key}, REPLICA IDENTITY DEFAULT")
        copy.execute(f"CREATE SUBSCRIPTION results CONNECTION '{publisher.conninfo('app')}'"
                     " PUBLICATION results WITH (copy_data = false)")

        for _ in range(4):
            application.assert_carries_on(db)
        for view in "totals", "fresh", "feed":
            query = f"SELECT * FROM {view} t ORDER BY t"
            wait_until(lambda: rows(copy, query) == rows(db, query))


@pytest.mark.parametrize("publish, complaint", [
    ("CREATE PUBLICATION p FOR TABLE v WHERE (n > 0)", 'cannot update table "v"'),
    ("CREATE PUBLICATION p FOR TABLE v (n)", 'cannot update table "v"'),
    ("ALTER TABLE v REPLICA IDENTITY NOTHING;"
     "CREATE PUBLICATION p FOR TABLE v WITH (publish = 'delete')", 'cannot delete from table "v"')],
    ids=["row filter", "column list", "no identity"])
def test_view_fails_rather_than_make_a_change_that_cannot_be_published(db, publish, complaint):
    cql(db, """CREATE TABLE t (k int);
               CREATE CONTINUOUS VIEW v AS SELECT k, count(*) AS n FROM t GROUP BY k;
               CREATE UNIQUE INDEX by_k ON v (k); ALTER TABLE v ALTER k SET NOT NULL;
               ALTER TABLE v REPLICA IDENTITY USING INDEX by_k""")
    db.execute(publish)
    db.execute("INSERT INTO t VALUES (1), (2)")
    sync(db)
    db.execute("INSERT INTO t VALUES (1); DELETE FROM t WHERE k = 2" if "delete" in publish
               else "INSERT INTO t VALUES (1)")
    sync(db)
    assert view_status(db, "v") == "failed"
    assert complaint in view_status(db, "v", "last_error")
    assert sorted(rows(db, "TABLE v")) == [(1, 1), (2, 1)]

    cql(db, "DROP PUBLICATION p; ALTER CONTINUOUS VIEW v RESUME")
    sync(db)
    assert sorted(rows(db, "TABLE v")) == sorted(rows(db, "SELECT k, count(*) FROM t GROUP BY k"))


def test_retention_fails_rather_than_delete_what_cannot_be_published(db):
    cql(db, """CREATE STREAM s (x int);
               CREATE CONTINUOUS VIEW v WITH (retention = '1 ms') AS SELECT ISTREAM(x) FROM s;
               CREATE PUBLICATION p FOR TABLE v WHERE (x > 0)""")
    db.execute("INSERT INTO s VALUES (1)")
    wait_until(lambda: view_status(db, "v") == "failed", timeout=20)
    assert 'cannot delete from table "v"' in view_status(db, "v", "last_error")
