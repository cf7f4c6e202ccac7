"""Streams and views beside other extensions."""

import re
import subprocess

import pytest
from psycopg import errors

from support import application
from support import connect, cql, create_database, rows, run_client, sync, value, wait_until
from support.processes import restart, view_status
from tools.cluster import ROOT, pg_config

pytestmark = pytest.mark.slow

# The libraries to preload where they are installed, each set to watch all that it can
LIBRARIES = {
    "pgaudit": {"pgaudit.log_relation": "on", "pgaudit.log_parameter": "on"},
    "pg_cron": {"cron.use_background_workers": "on"},
    "pg_stat_statements": {"pg_stat_statements.track": "all",
                           "pg_stat_statements.track_planning": "on"},
    "auto_explain": {"auto_explain.log_min_duration": 0, "auto_explain.log_analyze": "on",
                     "auto_explain.log_nested_statements": "on", "auto_explain.log_verbose": "on",
                     "auto_explain.log_triggers": "on", "auto_explain.log_timing": "off"}}


def is_installed(name):
    return (any(pg_config("--pkglibdir").glob(f"{name}.*"))
            or (pg_config("--sharedir") / "extension" / f"{name}.control").exists())


def require(name):
    if not is_installed(name):
        pytest.skip(f"{name} is not installed")


@pytest.fixture(params=["first", "last"])
def start_beside(request, new_cluster):
    """Start a cluster that has all of LIBRARIES, with stream before them or after them."""
    def start(audited="all"):
        others = [name for name in LIBRARIES if is_installed(name)]
        order = ["stream", *others] if request.param == "first" else [*others, "stream"]
        settings = {"shared_preload_libraries": ", ".join(order), "fsync": "off",
                    "max_worker_processes": 16, "pgaudit.log": audited}
        for name in others:
            settings.update(LIBRARIES[name])
        return new_cluster(settings)

    return start


def assert_no_crash(cluster):
    assert re.findall("terminated by signal.*|PANIC.*|stack is not empty", cluster.read_log()) == []


@pytest.mark.parametrize("audited", ["all", "ddl"])
def test_readme_example_is_audited(start_beside, audited):
    require("pgaudit")
    example = re.search(r"```sql\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    cluster = start_beside(audited)
    shown = cluster.psql("CREATE EXTENSION pgaudit; CREATE EXTENSION stream;" + example)
    assert example.splitlines()[-1].split("-- ")[1] in shown
    assert re.search(r"AUDIT: .*,DDL,CREATE TABLE,TABLE,public\.vwap,", cluster.read_log())

    cluster.psql("COPY trades FROM STDIN;\nnow\tACME\t1\t1\n\\.\n")
    assert bool(re.search(r"AUDIT: .*,WRITE,.*COPY trades", cluster.read_log())) == (
        audited == "all")
    assert_no_crash(cluster)


ORDERS = """
    CREATE TABLE prices (item int PRIMARY KEY, price int);
    INSERT INTO prices SELECT i, 10 * i FROM generate_series(0, 9) i;
    CREATE TABLE links (a int, b int);
    CREATE STREAM orders (item int, units int);
    CREATE CONTINUOUS VIEW revenue AS SELECT sum(units * price) FROM orders JOIN prices USING (item)
"""
REVENUE = "SELECT sum(units * price) FROM orders JOIN prices USING (item)"
REACHED = """WITH RECURSIVE r (n) AS (SELECT 0 UNION SELECT b FROM r JOIN links ON a = n)
             SELECT count(*), max(n) FROM r"""


def change_and_compare(db, turn):
    """COPY, a lookup, a re-evaluated view and DDL, which application.Load has none of"""
    with db.cursor().copy("COPY orders (item, units) FROM STDIN") as copy:
        for i in range(200):
            copy.write_row((i % 10, i + turn))
    db.execute("INSERT INTO links VALUES (%s, %s)", (turn, turn + 1))
    cql(db, f"""ALTER STREAM orders ADD COLUMN extra_{turn} int DEFAULT 1;
                CREATE CONTINUOUS VIEW passing AS SELECT count(*) FROM links""")
    sync(db)
    assert rows(db, "TABLE revenue") == rows(db, REVENUE)
    assert rows(db, "TABLE reached") == rows(db, REACHED) == [(turn + 2, turn + 1)]
    assert value(db, "TABLE passing") == turn + 1
    cql(db, "DROP CONTINUOUS VIEW passing")


@pytest.mark.parametrize("start_beside, audited", [("first", "all"), ("last", "ddl")],
                         indirect=["start_beside"])
def test_mixed_load_gives_the_answers_of_plain_sql(start_beside, audited):
    require("pg_stat_statements")
    require("auto_explain")
    cluster = start_beside(audited)
    db = application.create(cluster, "app")
    for name in filter(is_installed, ("pgaudit", "pg_stat_statements")):
        db.execute(f"CREATE EXTENSION {name}")
    cql(db, f"{ORDERS}; CREATE CONTINUOUS VIEW reached AS {REACHED}")
    assert not view_status(db, "reached", "incremental")

    with application.Load(cluster, "app", pause=0.2) as load:
        for turn in range(4):
            load.wait_for_commits(5)
            change_and_compare(db, turn)
            if turn == 1:
                db = restart(cluster, db)
    with db:
        application.assert_carries_on(db)
        assert value(db, "SELECT sum(calls) FROM pg_stat_statements"
                     " WHERE query LIKE 'INSERT INTO tally%'") > 0
    assert "Custom Scan (StreamInput)" in cluster.read_log()
    assert_no_crash(cluster)


def test_pg_cron_job_defines_and_feeds_a_view(start_beside):
    require("pg_cron")
    cluster = start_beside()
    db = create_database(cluster, "app")
    cql(db, ORDERS)
    with connect(cluster) as admin:
        admin.execute("CREATE EXTENSION pg_cron")
        admin.execute("SELECT cron.schedule_in_database('job', '@reboot', %s, 'app')", (
            "DO LANGUAGE cql 'CREATE CONTINUOUS VIEW items AS SELECT count(*) FROM prices';"
            "INSERT INTO orders VALUES (1, 2), (3, 4)",))
    with restart(cluster, db) as db, connect(cluster) as admin:
        # The job's row is updated after each of its statements.
        assert wait_until(lambda: rows(
            admin, "SELECT status, return_message FROM cron.job_run_details"
            " WHERE status = 'failed' OR return_message LIKE 'INSERT%'")
        ) == [("succeeded", "INSERT 0 2")]
        sync(db)
        assert rows(db, "SELECT * FROM revenue, items") == [(140, 10)]
    assert_no_crash(cluster)


def test_pg_partman_maintains_a_followed_table(start_beside):
    require("pg_partman")
    cluster = start_beside()
    query = "SELECT id / 100 AS part, count(*), sum(id) FROM readings GROUP BY 1"
    with create_database(cluster, "app") as db:
        db.execute("""CREATE SCHEMA partman; CREATE EXTENSION pg_partman SCHEMA partman;
                      CREATE TABLE readings (id bigint NOT NULL) PARTITION BY RANGE (id)""")
        cql(db, f"CREATE CONTINUOUS VIEW parts AS {query}")
        old = value(db, "SELECT extversion < '5' FROM pg_extension WHERE extname = 'pg_partman'")
        db.execute("SELECT partman.create_parent('public.readings', 'id', p_type => %s,"
                   " p_interval => '100', p_premake => 2)", ("native" if old else "range",))

        def assert_right_after(statement):
            db.execute(statement)
            sync(db)
            assert sorted(rows(db, "TABLE parts")) == sorted(rows(db, query))

        for turn in range(6):
            db.execute("UPDATE partman.part_config SET retention = 200, retention_keep_table = %s",
                       (turn % 2 == 0,))
            assert_right_after(
                f"INSERT INTO readings SELECT {turn} * 100 + generate_series(0, 99)")
            assert_right_after("SELECT partman.run_maintenance()")
        assert value(db, "SELECT min(part) FROM parts") >= 2

        assert_right_after("INSERT INTO readings SELECT generate_series(5000, 5150)")
        assert_right_after("CALL partman.partition_data_proc('public.readings', p_wait => 0)")
        assert rows(db, "TABLE readings_default") == []
    assert_no_crash(cluster)


def test_pg_repack_skips_our_tables_and_repacks_the_others(start_beside):
    require("pg_repack")
    cluster = start_beside("ddl")
    storage = """SELECT oid::regclass::text, relfilenode FROM pg_class WHERE relkind = 'r'
                 AND relnamespace::regnamespace::text IN ('public', 'stream_catalog', 'z')"""
    with application.create(cluster, "app") as db:
        db.execute("""CREATE EXTENSION pg_repack; ALTER TABLE totals ADD PRIMARY KEY (k);
                      CREATE SCHEMA z CREATE TABLE z (k int PRIMARY KEY)""")  # comes after ours
        before = set(rows(db, storage))
        with application.Load(cluster, "app") as load:
            load.wait_for_commits(10)
            done = subprocess.run([cluster.bindir / "pg_repack"], env=cluster.environment("app"),
                                  capture_output=True, text=True)
            load.wait_for_commits(10)
        application.assert_carries_on(db)
        assert done.returncode == 0, done.stderr
        assert {name for name, _ in before - set(rows(db, storage))} == {
            "accounts", "consumed", "feed", "sent", "tally", "totals", "z.z"}
        assert 'pg_repack has to skip "stream_catalog.log"' in done.stderr
        assert rows(db, "SELECT FROM pg_trigger WHERE tgname = 'repack_trigger'") == []
    assert_no_crash(cluster)


@pytest.mark.parametrize("statement", [
    "CREATE TRIGGER t BEFORE UPDATE ON stream_catalog.log FOR EACH ROW"
    " EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    "CREATE TABLE t (id bigint REFERENCES stream_catalog.registry)",
    "CREATE RULE r AS ON INSERT TO stream_catalog.log DO INSTEAD NOTHING",
    "CREATE INDEX ON stream_catalog.log ((events + 1))",
    "CREATE INDEX ON stream_catalog.log (events) WHERE sorted",
    "ALTER TABLE stream_catalog.log ADD COLUMN note text",
    "ALTER TABLE stream_catalog.log ADD CHECK (events < 10)",
    "ALTER TABLE stream_catalog.log SET UNLOGGED",
    "CREATE TABLE t (era bigint) PARTITION BY LIST (era);"
    " ALTER TABLE t ATTACH PARTITION stream_catalog.era DEFAULT"])
def test_what_our_writes_would_bypass_is_refused(db, statement):
    with pytest.raises(errors.FeatureNotSupported, match=r'cannot .* "stream_catalog\.'):
        db.execute(statement)


def test_our_tables_can_be_tuned_and_restored_without_triggers(db, shared_cluster, tmp_path):
    cql(db, ORDERS)
    db.execute("""ALTER TABLE stream_catalog.log SET (autovacuum_vacuum_cost_delay = 0);
                  CREATE INDEX ON stream_catalog.log (events); INSERT INTO orders VALUES (1, 2)""")
    name = db.info.dbname
    run_client(shared_cluster, name, "pg_dump", "-Fc", "-f", tmp_path / "dump")
    db.execute("DROP SCHEMA stream, public CASCADE; CREATE SCHEMA public")
    for options in (["--section=pre-data"], ["--data-only", "--disable-triggers"],
                    ["--section=post-data"]):
        run_client(shared_cluster, name, "pg_restore", "-d", name, *options, tmp_path / "dump")
    sync(db)
    assert value(db, "TABLE revenue") == 20


# Stand-ins for Citus and TimescaleDB: the columns that we read of their catalogs. As theirs do,
# take_over() runs no command on the table, and invalidates the cache of some other relation.
STAND_INS = """
    INSERT INTO pg_extension
    SELECT id, name, 10, 11, false, '1' FROM (VALUES (9001, 'citus'), (9002, 'timescaledb'))
        AS stand_in (id, name);
    SET LOCAL allow_system_table_mods = on;
    CREATE TABLE pg_catalog.pg_dist_partition (logicalrelid regclass);
    CREATE TABLE pg_catalog.pg_dist_shard (logicalrelid regclass, shardid bigint);
    CREATE SCHEMA _timescaledb_internal;
    CREATE SCHEMA _timescaledb_catalog
        CREATE TABLE hypertable (id int, schema_name name, table_name name)
        CREATE TABLE chunk (id int, relid regclass)
        CREATE TABLE continuous_agg (mat_hypertable_id int)
        CREATE TABLE proxy ();
    CREATE FUNCTION take_over(listing text) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        EXECUTE 'INSERT INTO ' || listing;
        GRANT SELECT ON _timescaledb_catalog.proxy TO PUBLIC;
    END $$;

    CREATE TABLE parent (k int) PARTITION BY LIST (k);
    CREATE TABLE parent_7 PARTITION OF parent DEFAULT;
    CREATE VIEW through AS TABLE parent_7;
    CREATE TABLE other (k int) PARTITION BY LIST (k);
"""
LISTINGS = {
    "a table that Citus manages": "pg_dist_partition VALUES ('{}')",
    "a hypertable of TimescaleDB": "_timescaledb_catalog.hypertable VALUES (1, 'public', '{}')",
    "a chunk of a TimescaleDB hypertable": "_timescaledb_catalog.chunk VALUES (1, '{}')"}
SHARD = {"a shard of a table that Citus manages": "pg_dist_shard VALUES ('parent', 7)"}


@pytest.fixture
def managing(db):
    db.execute(STAND_INS)
    return db


def take_over(db, listing, table):
    db.execute("SELECT take_over(%s)", (listing.format(table),))


@pytest.mark.parametrize("kind, listing", {**LISTINGS, **SHARD}.items())
def test_managed_table_cannot_be_followed(managing, kind, listing):
    cql(managing, "CREATE CONTINUOUS VIEW counted AS SELECT count(*) FROM other")
    take_over(managing, listing, "parent_7")
    refusal = f'Relation "parent_7" is {kind}'
    for source in "parent_7", "parent", "through":
        with pytest.raises(errors.FeatureNotSupported, match=refusal):
            cql(managing, f"CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM {source}")
    with pytest.raises(errors.FeatureNotSupported, match=refusal):
        managing.execute("ALTER TABLE other ATTACH PARTITION parent DEFAULT")


def test_continuous_aggregate_cannot_be_followed(managing):
    managing.execute("""CREATE TABLE _timescaledb_internal._materialized_hypertable_2 (n int);
                        CREATE VIEW daily AS TABLE _timescaledb_internal._materialized_hypertable_2;
                        INSERT INTO _timescaledb_catalog.continuous_agg VALUES (2)""")
    with pytest.raises(errors.FeatureNotSupported, match="storage of a continuous aggregate"):
        cql(managing, "CREATE CONTINUOUS VIEW v AS SELECT sum(n) FROM daily")


@pytest.mark.parametrize("kind, listing", LISTINGS.items())
def test_table_that_a_view_needs_cannot_become_managed(managing, kind, listing):
    cql(managing, "CREATE STREAM s (k int)")
    cql(managing, "CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM parent")
    for table, subject in {"parent": '"parent", which continuous view "v" follows,',
                           "parent_7": '"parent_7", which continuous view "v" follows,',
                           "v": 'continuous view "v"', "s": 'stream "s"'}.items():
        with pytest.raises(errors.DatabaseError, match=f"{subject} cannot become {kind}"):
            take_over(managing, listing, table)

    managing.execute("BEGIN; SAVEPOINT a")
    take_over(managing, listing, "parent")
    with pytest.raises(errors.DependentObjectsStillExist):
        managing.execute("PREPARE TRANSACTION 'taken'")

    take_over(managing, listing, "other")
    managing.execute("INSERT INTO parent VALUES (1)")
    sync(managing)
    assert value(managing, "TABLE v") == 1
    cql(managing, "DROP CONTINUOUS VIEW v")
    take_over(managing, listing, "parent")


def test_copy_of_a_views_table_cannot_take_its_place(managing):
    cql(managing, "CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM other")
    guard = value(managing, "SELECT pg_get_triggerdef(oid) FROM pg_trigger"
                  " WHERE tgrelid = 'v'::regclass")
    with pytest.raises(errors.FeatureNotSupported, match='continuous view "v" cannot become'), \
            managing.transaction():
        managing.execute(f"ALTER TABLE v RENAME TO v_7; CREATE TABLE v (LIKE v_7); {guard}")
        take_over(managing, LISTINGS["a table that Citus manages"], "v")


def test_table_of_citus_cannot_be_looked_up(managing):
    lookup = """CREATE CONTINUOUS VIEW {} WITH (lookup = 'current') AS
                SELECT count(*) FROM s WHERE k IN (TABLE through)"""
    cql(managing, "CREATE STREAM s (k int); " + lookup.format("earlier"))
    take_over(managing, LISTINGS["a table that Citus manages"], "parent_7")
    with pytest.raises(errors.FeatureNotSupported, match='cannot look rows up in "parent_7"'):
        cql(managing, lookup.format("later"))
    managing.execute("INSERT INTO s VALUES (1)")
    wait_until(lambda: view_status(managing, "earlier") == "failed")
    assert 'cannot look rows up in "parent_7"' in view_status(managing, "earlier", "last_error")


def test_hypertable_that_was_already_followed_still_takes_chunks(managing):
    cql(managing, "CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM parent")
    # This invalidates nothing, and so leaves what version 0.1 allowed.
    managing.execute("INSERT INTO _timescaledb_catalog.hypertable VALUES (1, 'public', 'parent')")
    take_over(managing, LISTINGS["a chunk of a TimescaleDB hypertable"], "parent_7")
    assert value(managing, "SELECT count(*) FROM _timescaledb_catalog.chunk") == 1


def test_catalog_counts_only_with_its_extension(managing):
    managing.execute("DELETE FROM pg_extension WHERE extname = 'timescaledb'")
    take_over(managing, LISTINGS["a hypertable of TimescaleDB"], "parent")
    cql(managing, "CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM parent")
    sync(managing)
    assert value(managing, "TABLE v") == 0
