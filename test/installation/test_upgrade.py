"""pg_upgrade: from an older major version under tools/with-postgres.sh, else from this one."""

import os
from pathlib import Path

import pytest

from support import application, connect, cql, create_database, rows, sync, value, wait_until
from tools.cluster import PG_CONFIG, Cluster, installed, make_install, pg_config


def major_version(config):
    return int(str(pg_config("--version", config)).split()[1][:2])


@pytest.fixture
def old_installation(installation):
    config = os.environ.get("STREAM_OLD_PG_CONFIG", PG_CONFIG)
    if major_version(config) >= major_version(PG_CONFIG):
        yield installation
        return
    checkout = Path(os.environ["STREAM_OLD_CHECKOUT"])
    with installed(lambda root: make_install(root, checkout, config), config) as result:
        yield result


def forget_what_is_newer(old, installation):
    """A minor release may give all columns an option that an earlier one of a later major lacks."""
    if b"pg_attver" not in (installation.bindir / "postgres").read_bytes():
        for database in "app", "small":
            old.psql("UPDATE pg_attribute SET attoptions = NULL"
                     " WHERE attoptions::text ~ 'pg_attver'", database=database)


@pytest.mark.slow
def test_everything_carries_on_after_pg_upgrade(old_installation, installation, new_cluster):
    with Cluster(old_installation, {"fsync": "off"}) as old:
        application.create(old, "app").close()
        with create_database(old, "small") as db:
            cql(db, """CREATE STREAM s (unused text, amount int);
                       CREATE CONTINUOUS VIEW counted AS SELECT count(amount) FROM s;
                       CREATE CONTINUOUS VIEW last4 AS SELECT sum(amount) FROM s [ROWS 4];
                       CREATE CONTINUOUS VIEW spread AS
                           SELECT round(var_pop(amount::numeric), 2), string_agg(amount::text, '')
                           FROM s;
                       INSERT INTO s (amount) SELECT generate_series(1, 6)""")
            sync(db)
            db.execute("ALTER TABLE s DROP unused; ALTER TABLE s RENAME amount TO quantity")
        with application.Load(old, "app") as load:
            load.wait_for_commits(30)

        # These wait, since no worker sees them before the upgrade.
        old.stop()
        old.configure({"max_worker_processes": 0})
        old.start()
        old.psql("INSERT INTO s VALUES (7), (8)", database="small")
        old.psql("SELECT send(50)", database="app")
        forget_what_is_newer(old, installation)
        old.stop()

        new = new_cluster({"fsync": "off"})
        has_checksums = new.psql("SHOW data_checksums", "-At") == "on\n"
        new.stop()
        if has_checksums and old.bindir != new.bindir:
            new.run_as_server("pg_checksums", "--disable", "--no-sync", str(new.data))
        try:
            new.run_as_server("pg_upgrade", "--username=postgres", "--no-sync", "--jobs=2",
                              f"--old-bindir={old.bindir}", f"--old-datadir={old.data}",
                              f"--new-bindir={new.bindir}", f"--new-datadir={new.data}")
        finally:
            for log in new.data.rglob("pg_upgrade_dump_*.log"):  # left only by a failure
                print(log.read_text()[-1500:])

    new.start()
    with connect(new, "small") as db:
        wait_until(lambda: value(db, "TABLE counted") == 8)
        db.execute("INSERT INTO s VALUES (9)")
        sync(db)
        assert rows(db, "SELECT count, sum, round::text, string_agg FROM counted, last4, spread") \
            == [(9, 30, "6.67", "123456789")]
    with connect(new, "app") as db:
        application.assert_carries_on(db)
        db.execute("DROP EXTENSION stream CASCADE")
