"""What all connectors share: statements, servers, privileges, secrets and workers."""

import psycopg
import pytest

from support import connect, cql, create_database, rows, sync, value, wait_until
from support.sources import await_messages, await_status, create_bus, create_source, load, shown
from tools.cluster import Cluster

SECRET = "open-sesame"


def sqlstate_of(db, statement):
    with pytest.raises(psycopg.Error) as error:
        cql(db, statement)
    assert SECRET not in str(error.value)
    return error.value.sqlstate


def workers(db, database=None):
    return value(db, """SELECT count(*) FROM pg_stat_activity
                        WHERE backend_type = 'stream connector' AND datname = %s""",
                 [database or db.info.dbname])


def test_statements(db, broker):
    with pytest.raises(psycopg.Error, match='"stream_connect" is not installed'):
        cql(db, "DROP CONTINUOUS SOURCE inlet")
    topic = load(db, broker, "CREATE STREAM s (n int)", [{"n": 1}])
    for statement, sqlstate in [
            ("CREATE CONTINUOUS SOURCE x INTO s FROM SERVER bus", "22023"),
            ("CREATE CONTINUOUS SOURCE x INTO s FROM SERVER bus WITH (topic = 'a b')", "22023"),
            ("CREATE CONTINUOUS SOURCE x INTO s FROM SERVER bus WITH (topic = a, topic)", "42601"),
            ("CREATE CONTINUOUS SOURCE x INTO s FROM bus WITH (topic = a)", "42601"),
            ("CREATE CONTINUOUS SOURCE x INTO s FROM SERVER car WITH (topic = a)", "42704"),
            ("CREATE CONTINUOUS SOURCE inlet INTO s FROM SERVER bus WITH (topic = a)", "42P07"),
            ("CREATE CONTINUOUS SOURCE pg_temp.x INTO s FROM SERVER bus WITH (topic = a)", "0A000"),
            ("CREATE FOREIGN TABLE x (n int) SERVER bus", "0A000"),
            ("ALTER CONTINUOUS SOURCE inlet RESET (topic)", "22023"),
            ("ALTER CONTINUOUS SOURCE inlet SET (kind = 'sink')", "22023"),
            ("ALTER CONTINUOUS SINK inlet PAUSE", "42809"), ("DROP CONTINUOUS SOURCE s", "42809"),
            ("DROP CONTINUOUS SOURCE x", "42704"), ("DROP STREAM s", "2BP01"),
            ("DROP SERVER bus", "2BP01")]:
        assert (statement, sqlstate_of(db, statement)) == (statement, sqlstate)
    cql(db, "DROP CONTINUOUS SOURCE IF EXISTS x")
    with db.transaction(force_rollback=True):
        cql(db, "DROP CONTINUOUS SOURCE inlet")

    db.execute("ALTER FOREIGN TABLE inlet RENAME TO feed; ALTER FOREIGN TABLE s RENAME TO events")
    broker.produce(topic, [{"n": 2}])
    await_messages(db, 2, "feed")
    other = broker.new_topic()
    broker.produce(other, [{"n": 3}])
    cql(db, f"ALTER CONTINUOUS SOURCE feed SET (topic = '{other}')")
    await_messages(db, 3, "feed")
    assert rows(db, "TABLE events") == [(1,), (2,), (3,)]


def test_pause_stops_a_worker_that_waits_for_a_lock(db, shared_cluster, broker):
    topic = load(db, broker, "CREATE TABLE s (n int PRIMARY KEY)", [{"n": 1}])
    with connect(shared_cluster, db.info.dbname) as rival, rival.transaction(force_rollback=True):
        rival.execute("INSERT INTO s VALUES (2)")
        broker.produce(topic, [{"n": 2}])
        wait_until(lambda: value(db, "SELECT pg_blocking_pids(pid) FROM stream.connectors"))
        cql(db, "ALTER CONTINUOUS SOURCE inlet PAUSE")
        wait_until(lambda: workers(db) == 0)
    assert rows(db, "SELECT status, messages FROM stream.connectors") == [("paused", 1)]
    cql(db, "ALTER CONTINUOUS SOURCE inlet RESUME")
    await_messages(db, 2)
    assert rows(db, "TABLE s") == [(1,), (2,)]


@pytest.mark.parametrize("statement", [
    "DROP CONTINUOUS SOURCE inlet", "DROP STREAM s CASCADE", "DROP SERVER bus CASCADE"])
def test_a_source_that_is_dropped_leaves_nothing(db, broker, statement):
    load(db, broker, "CREATE STREAM s (n int)", [{"n": 1}, "broken"])
    cql(db, statement)
    wait_until(lambda: workers(db) == 0)
    for table in "connector", "source", "source_offset", "source_reject":
        assert rows(db, f"TABLE stream_connect.{table}") == []


def test_the_extension_can_be_dropped_under_a_source(db, broker):
    load(db, broker, "CREATE STREAM s (n int)", [{"n": 1}, "broken"])
    db.execute("DROP EXTENSION stream_connect CASCADE")
    wait_until(lambda: workers(db) == 0)
    assert rows(db, "TABLE stream.rejects") == rows(db, "TABLE stream.health") == []
    assert rows(db, "TABLE s") == [(1,)]


def test_a_broker_that_never_answers_holds_up_nothing(new_cluster, mock_broker):
    """DROP DATABASE gives up after five seconds, and pg_ctl after a minute."""
    cluster = new_cluster()
    mock_broker.delay(3600 * 1000)
    for name in "dropped", "kept":
        with create_database(cluster, name) as db:
            create_bus(db, mock_broker)
            cql(db, "CREATE STREAM s (n int)")
            create_source(db, "topic")
            wait_until(lambda: shown(db, "pid"))
    with connect(cluster) as admin:
        admin.execute("DROP DATABASE dropped")
        assert workers(admin, "kept") == 1
    cluster.stop()
    assert "terminated by signal" not in cluster.read_log()
    cluster.start()


def test_a_standby_reads_no_topic_until_it_is_promoted(installation, new_cluster, broker):
    primary = new_cluster({"fsync": "off"})
    with create_database(primary, "app") as db:
        topic = load(db, broker, "CREATE STREAM s (n int)", [{"n": 1}, "broken"])
    standby = Cluster(installation, {}, backup_of=primary)
    (standby.data / "standby.signal").touch()
    with standby, connect(standby, "app") as db, connect(primary, "app") as original:
        broker.produce(topic, [{"n": 2}])
        await_messages(original, 3)
        assert rows(db, "SELECT messages, pending, pid FROM stream.connectors") == [(2, 0, None)]
        assert value(db, "SELECT count(*) FROM stream.rejects") == 1
        assert sqlstate_of(db, "ALTER CONTINUOUS SOURCE inlet PAUSE") == "25006"
        db.execute("SELECT pg_promote()")
        await_messages(db, 3)
        assert rows(db, "TABLE s") == [(1,), (2,)]


def test_a_connector_waits_for_a_free_process(new_cluster, broker):
    cluster = new_cluster({"max_worker_processes": 3, "max_logical_replication_workers": 0})
    with create_database(cluster, "app") as db:
        topic = load(db, broker, "CREATE STREAM s (n int)", [{"n": 1}])
        create_source(db, topic, name="second")
        await_status(db, "retrying", "raise max_worker_processes", "second")
        cql(db, "DROP CONTINUOUS SOURCE inlet")
        await_messages(db, 1, "second")
        await_status(db, "running", name="second")


def test_the_options_of_servers_and_user_mappings(db, shared_cluster, mock_broker, new_role):
    create_bus(db, mock_broker)
    role = new_role("admin")
    db.execute(f"GRANT USAGE ON FOREIGN DATA WRAPPER kafka TO {role}")
    db.execute(f"ALTER SERVER bus OWNER TO {role}; SET ROLE {role}")
    server, mapping = "ALTER SERVER bus OPTIONS ({})", "CREATE USER MAPPING FOR USER SERVER bus {}"
    for statement, sqlstate in [
            (server.format("DROP brokers"), "HV00J"), (server.format("colour 'red'"), "HV00D"),
            (server.format('"fetch.min.bytes" \'many\''), "22023"),
            (server.format('"group.id" \'g\''), "HV00D"),
            (server.format('"topic.auto.offset.reset" \'latest\''), "HV00D"),
            (server.format('"ssl.ca.location" \'ca.pem\''), "42501"),
            (server.format('"plugin.library.paths" \'plugin\''), "42501"),
            (server.format('"sasl.mechanism" \'GSSAPI\''), "42501"),
            (server.format(f"password '{SECRET}'"), "HV00D"),
            (mapping.format(f"OPTIONS (password '{SECRET}', colour 'red')"), "HV00D"),
            (mapping.format(f"OPTIONS (password '{SECRET}', \"ssl.key.location\" 'k')"), "42501")]:
        with pytest.raises(psycopg.Error) as error:
            db.execute(statement)
        assert (statement, error.value.sqlstate) == (statement, sqlstate)
        assert SECRET not in str(error.value)
    assert SECRET not in shared_cluster.read_log()


def test_a_failed_login_shows_no_secret_and_heals(db, shared_cluster, mock_broker):
    """The mock takes no password at all."""
    topic = load(db, mock_broker, "CREATE STREAM s (n int)", [{"n": 1}])
    db.execute("""ALTER SERVER bus OPTIONS ("security.protocol" 'sasl_plaintext')""")
    await_status(db, "retrying", "sasl.username and sasl.password must be set")
    db.execute(f"CREATE USER MAPPING FOR PUBLIC SERVER bus OPTIONS (username 'me', "
               f"password '{SECRET}')")
    await_status(db, "retrying", "authentication with Kafka failed; check the user mapping")
    assert SECRET not in str(rows(db, "TABLE stream.connectors") + rows(db, "TABLE stream.health"))
    assert SECRET not in shared_cluster.read_log()

    db.execute("""ALTER SERVER bus OPTIONS (DROP "security.protocol")""")
    mock_broker.produce(topic, [{"n": 2}])
    await_messages(db, 2)
    await_status(db, "running")


def test_a_source_has_only_its_owners_privileges(db, shared_cluster, broker, new_role):
    owner, reader, watcher, stranger = map(new_role, ["owner", "reader", "watcher", "stranger"])
    topic = broker.new_topic()
    broker.produce(topic, [{"n": 1}, {"n": -1}, {"n": SECRET}])
    create_bus(db, broker)
    db.execute(f"""CREATE TABLE s (n int, who name DEFAULT current_user);
                   ALTER TABLE s ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON s USING (n > 0);
                   GRANT SELECT ON s TO {reader}; GRANT pg_monitor TO {watcher}""")
    create = f"CREATE CONTINUOUS SOURCE inlet INTO s FROM SERVER bus WITH (topic = '{topic}')"
    for grant in "USAGE ON FOREIGN SERVER bus", "INSERT ON s":
        db.execute(f"SET ROLE {owner}")
        assert sqlstate_of(db, create) == "42501"
        db.execute(f"RESET ROLE; GRANT {grant} TO {owner}")
    cql(db, f"SET ROLE {owner}; {create}; RESET ROLE")
    await_messages(db, 3)
    assert rows(db, "TABLE s") == [(1, owner)]

    for role, connectors, rejects in [(owner, 1, [(True,)] * 2), (reader, 1, []),
                                      (watcher, 1, [(False,)] * 2), (stranger, 0, [])]:
        db.execute(f"SET ROLE {role}")
        assert value(db, "SELECT count(*) FROM stream.connectors") == connectors
        assert rows(db, "SELECT event IS NOT NULL FROM stream.rejects") == rejects
        assert (SECRET in str(rows(db, "TABLE stream.rejects"))) == (role == owner)
        if role != owner:
            assert sqlstate_of(db, "ALTER CONTINUOUS SOURCE inlet PAUSE") == "42501"
    db.execute("RESET ROLE")

    for number, grant in enumerate(["USAGE ON FOREIGN SERVER bus", "INSERT ON s"], 4):
        db.execute(f"REVOKE {grant} FROM {owner}")
        broker.produce(topic, [{"n": number}])
        await_status(db, "failed", "permission denied")
        cql(db, f"GRANT {grant} TO {owner}; ALTER CONTINUOUS SOURCE inlet RESUME")
        await_messages(db, number)
    sync(db)
    assert rows(db, "SELECT n FROM s") == [(1,), (4,), (5,)]
