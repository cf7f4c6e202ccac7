"""No role gets rows, locks or rights through the extension that it would not have without."""

import psycopg
import pytest

from support import connect, cql, rows, status_of, sync, value, wait_until


def run_as(db, role, statements):
    db.execute(f"SET SESSION AUTHORIZATION {role}")
    try:
        cql(db, statements)
    finally:
        db.execute("RESET SESSION AUTHORIZATION")


def restart_workers(db):
    workers = """FROM pg_stat_activity
                 WHERE datname = current_database() AND backend_type ~ '^stream'"""
    old = value(db, f"SELECT array_agg(pid) FILTER (WHERE pg_terminate_backend(pid)) {workers}")
    wait_until(lambda: not rows(db, f"SELECT {workers} AND pid = ANY (%s)", [old]))


@pytest.mark.parametrize("change", [
    "ALTER VIEW inner_door SET (security_invoker)",
    "ALTER VIEW inner_door OWNER TO {stranger}",
    "ALTER VIEW door OWNER TO {stranger}",
    "REASSIGN OWNED BY {keeper} TO {stranger}; ALTER TABLE vault OWNER TO postgres",
    "REVOKE SELECT ON vault FROM {keeper}"])
def test_view_fails_once_a_plain_view_no_longer_lends_its_rights(db, new_role, change):
    reader, keeper, stranger = map(new_role, ("reader", "keeper", "stranger"))
    db.execute(f"""CREATE TABLE vault (n int);
                   CREATE VIEW inner_door AS TABLE vault; ALTER VIEW inner_door OWNER TO {keeper};
                   CREATE VIEW door AS TABLE inner_door;
                   GRANT SELECT ON vault TO {keeper};
                   GRANT SELECT ON door TO {reader}; GRANT REFERENCES ON vault TO {reader}""")
    run_as(db, reader, "CREATE CONTINUOUS VIEW v AS TABLE door")
    db.execute("INSERT INTO vault VALUES (1)")
    sync(db)
    db.execute(change.format(keeper=keeper, stranger=stranger))
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        run_as(db, reader, "TABLE door")
    db.execute("INSERT INTO vault VALUES (2)")
    sync(db)
    status, error = status_of(db, "v")
    assert status == "failed" and error.startswith("permission denied")
    assert rows(db, "TABLE v") == [(1,)]


def test_session_user_and_current_user_are_the_owner(db, new_role):
    first, second = new_role("first"), new_role("second")
    cql(db, f"""CREATE STREAM s (n int);
                CREATE TABLE notes AS
                    SELECT unnest('{{postgres, {first}, {second}}}'::name[]) AS who;
                ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
                CREATE POLICY own ON notes USING (who = session_user);
                CREATE TABLE calls (who name);
                CREATE FUNCTION note(s) RETURNS void LANGUAGE sql
                    AS 'INSERT INTO calls VALUES (session_user)';
                GRANT SELECT, INSERT, TRIGGER ON s, notes, calls TO PUBLIC""")
    for role in first, second, "postgres":
        run_as(db, role, f"""CREATE CONTINUOUS VIEW seen_by_{role} AS
                                 SELECT who, current_user AS me FROM s, notes WHERE 1 / n > 0;
                             CREATE CONTINUOUS TRIGGER by_{role} ON s FOR EACH EVENT
                                 EXECUTE FUNCTION note""")
    db.execute("INSERT INTO s VALUES (0), (1)")
    sync(db)
    for role in first, second, "postgres":
        assert value(db, "SELECT count(*) FROM calls WHERE who = %s", [role]) == 2
    for role in first, second:
        assert rows(db, f"TABLE seen_by_{role}") == [(role, role)]


def test_renamed_owner_leaves_no_stale_row(db, new_role):
    owner = new_role("owner")
    run_as(db, owner, """CREATE TABLE t AS SELECT 1 AS n;
                         CREATE CONTINUOUS VIEW v AS SELECT n, current_user FROM t""")
    sync(db)
    db.execute(f"ALTER ROLE {owner} RENAME TO {owner}_2; UPDATE t SET n = 2")
    sync(db)
    assert rows(db, "TABLE v") == [(2, f"{owner}_2")]


@pytest.mark.parametrize("privilege", ["REFERENCES", "TRIGGER", "REFERENCES (n)"])
def test_following_a_table_takes_the_right_to_lock_it(db, new_role, privilege):
    reader = new_role("reader")
    cql(db, f"""CREATE TABLE t (n int); CREATE VIEW shown AS TABLE t; CREATE STREAM s (n int);
                CREATE CONTINUOUS VIEW first AS TABLE t;
                GRANT SELECT ON t, shown, s, first TO {reader}""")
    run_as(db, reader, """CREATE CONTINUOUS VIEW looks WITH (lookup = 'current') AS
                              SELECT n FROM s JOIN t USING (n);
                          CREATE CONTINUOUS VIEW layered AS TABLE first""")
    for statement in ("CONTINUOUS VIEW v AS TABLE t", "CONTINUOUS VIEW v AS TABLE shown",
                      "OR REPLACE CONTINUOUS VIEW layered AS TABLE t"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="to follow table t"):
            run_as(db, reader, f"CREATE {statement}")

    db.execute(f"GRANT {privilege} ON t TO {reader}")
    run_as(db, reader, "CREATE CONTINUOUS VIEW v AS TABLE t")
    db.execute(f"REVOKE {privilege} ON t FROM {reader}; INSERT INTO t VALUES (1)")
    run_as(db, reader, "CREATE OR REPLACE CONTINUOUS VIEW v AS TABLE t")
    sync(db)
    assert rows(db, "TABLE v") == [(1,)]


def test_owner_of_a_source_may_drop_its_readers(db, new_role):
    owner, reader, stranger = map(new_role, ("owner", "reader", "stranger"))
    db.execute(f"CREATE SCHEMA hidden AUTHORIZATION {reader}")
    run_as(db, owner, """CREATE TABLE t (n int); CREATE STREAM s (n int);
                         GRANT SELECT, REFERENCES ON t, s TO PUBLIC""")
    run_as(db, reader, """CREATE VIEW hidden.shown AS TABLE t;
                          CREATE CONTINUOUS VIEW hidden.v AS TABLE hidden.shown;
                          CREATE CONTINUOUS VIEW hidden.above AS TABLE hidden.v;
                          CREATE STREAM derived AS TABLE s;
                          CREATE TABLE own (n int); CREATE CONTINUOUS VIEW apart AS TABLE own""")
    for role, statement in ((stranger, "CONTINUOUS VIEW hidden.v CASCADE"),
                            (stranger, "STREAM derived"), (owner, "CONTINUOUS VIEW apart")):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            run_as(db, role, f"DROP {statement}")
    with pytest.raises(psycopg.errors.DependentObjectsStillExist):
        run_as(db, owner, "DROP CONTINUOUS VIEW hidden.v")

    run_as(db, owner, "DROP CONTINUOUS VIEW hidden.v CASCADE; DROP STREAM derived")
    assert rows(db, "SELECT name::text FROM stream.views") == [("apart",)]
    assert rows(db, "SELECT FROM pg_trigger WHERE tgrelid = 't'::regclass") == []


def test_install_runs_nothing_from_a_schema_that_was_there(db, new_role):
    squatter = new_role("squatter")
    db.execute(f"""DROP EXTENSION stream; ALTER SCHEMA stream OWNER TO {squatter};
                   GRANT CREATE ON SCHEMA stream TO PUBLIC; SET ROLE {squatter};
                   CREATE FUNCTION stream.trap(numeric, int) RETURNS numeric RETURN 1 / (0 * $2);
                   CREATE OPERATOR stream.*
                       (leftarg = numeric, rightarg = int, function = stream.trap);
                   RESET ROLE""")
    with pytest.raises(psycopg.errors.DuplicateSchema, match="not a superuser"):
        db.execute("CREATE EXTENSION stream")

    db.execute("DROP FUNCTION stream.trap CASCADE; CREATE EXTENSION stream")
    assert not value(db, "SELECT has_schema_privilege(%s, 'stream', 'CREATE')", [squatter])


def test_first_stream_fires_no_event_trigger_as_a_superuser(db, new_role):
    user = new_role("user")
    db.execute("""CREATE TABLE fired (who name); GRANT INSERT ON fired TO PUBLIC;
                  CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql
                      AS 'BEGIN INSERT INTO public.fired VALUES (current_user); END';
                  CREATE EVENT TRIGGER starts ON ddl_command_start EXECUTE FUNCTION note();
                  CREATE EVENT TRIGGER ends ON ddl_command_end EXECUTE FUNCTION note()""")
    run_as(db, user, "CREATE STREAM s (n int)")
    assert rows(db, "SELECT DISTINCT who FROM fired") == [(user,)]


@pytest.mark.parametrize("scope", ["DATABASE {0}", "ROLE postgres IN DATABASE {0}"])
def test_stored_settings_do_not_change_what_workers_do(db, new_role, scope):
    user = new_role("user")
    for setting in ("session_replication_role = replica", "exit_on_error = on",
                    "row_security = off", "transform_null_equals = on", f"role = {user}"):
        db.execute(f"ALTER {scope.format(db.info.dbname)} SET {setting}")
    run_as(db, user, """
        CREATE STREAM s (n int);
        CREATE TABLE parent (n int PRIMARY KEY); CREATE TABLE child (n int REFERENCES parent);
        ALTER TABLE parent ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE FUNCTION adopt(s) RETURNS void LANGUAGE sql AS 'INSERT INTO child VALUES ($1.n)';
        CREATE FUNCTION unset(int) RETURNS bool STABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN $1 = NULL; END';
        CREATE CONTINUOUS TRIGGER t ON s FOR EACH EVENT WITH (on_error = 'reject')
            EXECUTE FUNCTION adopt;
        CREATE CONTINUOUS VIEW v AS SELECT 6 / n, unset(n) FROM s LEFT JOIN parent USING (n)""")
    restart_workers(db)
    db.execute("INSERT INTO s VALUES (0), (2)")
    sync(db)
    assert (status_of(db, "v"), rows(db, "TABLE v")) == (("running", None), [(3, None)])
    assert rows(db, "TABLE child") == []


def test_workers_have_the_databases_settings_but_not_the_superusers(db, shared_cluster):
    name = db.info.dbname
    db.execute(f"""ALTER DATABASE {name} SET app.region = 'north';
                   ALTER ROLE postgres IN DATABASE {name} SET app.region = 'all';
                   ALTER ROLE postgres IN DATABASE {name} SET app.admin = 'on';
                   ALTER ROLE postgres IN DATABASE {name} SET work_mem = '77MB'""")
    with connect(shared_cluster, name) as superuser:
        assert value(superuser, "SHOW app.admin") == "on"
    cql(db, """CREATE STREAM s (setting text);
               CREATE CONTINUOUS VIEW v AS SELECT setting, current_setting(setting, true) FROM s""")
    restart_workers(db)
    db.execute("INSERT INTO s VALUES ('app.region'), ('app.admin'), ('work_mem')")
    sync(db)
    assert dict(rows(db, "TABLE v")) == {"app.region": "north", "app.admin": "", "work_mem": "4MB"}


@pytest.mark.parametrize("look", [
    "SELECT * FROM stream.views", "SELECT stream.explain('v')", "ALTER TABLE t ADD COLUMN n int",
    "DO LANGUAGE cql $$ ALTER CONTINUOUS VIEW v SET (commit = 'alone') $$",
    "DO LANGUAGE cql $$ CREATE OR REPLACE CONTINUOUS VIEW v AS SELECT count(*) FROM t $$"])
def test_planning_calls_a_views_functions_as_its_owner(db, new_role, look):
    owner = new_role("owner")
    db.execute(f"CREATE TABLE t (ts timestamptz); GRANT SELECT, TRIGGER ON t TO {owner}")
    run_as(db, owner, """
        CREATE FUNCTION span() RETURNS interval IMMUTABLE LANGUAGE plpgsql
          AS 'BEGIN RAISE NOTICE ''as %'', current_user; RETURN ''1 hour''; END';
        CREATE FUNCTION cutoff() RETURNS timestamptz STABLE RETURN now() - public.span();
        CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM t WHERE ts > cutoff()""")
    sync(db)
    notices = set()
    db.add_notice_handler(lambda notice: notices.add(notice.message_primary))
    db.execute(look)
    assert {notice for notice in notices if notice.startswith("as ")} == {f"as {owner}"}
