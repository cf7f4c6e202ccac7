"""A view that follows a table with row security holds what its owner's SELECT returns."""

from types import SimpleNamespace

import psycopg
import pytest

from support import (connect, cql, reload_views, rows, run_client, status_of, sync, value,
                     wait_until)

QUERY = "SELECT n % 3 AS k, count(*), sum(n) FROM {} GROUP BY 1"


@pytest.fixture
def who(db, new_role):
    """A partitioned table of "keeper", with rows of three tenants, which anyone may follow."""
    roles = SimpleNamespace(**{name: new_role(name) for name in ("me", "team", "rival", "keeper")})
    db.execute(f"""
        CREATE TABLE t (n int, tenant name, kind varchar(9), note text) PARTITION BY HASH (n);
        CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE t1 (note text, kind varchar(9), tenant name, n int);
        ALTER TABLE t ATTACH PARTITION t1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        ALTER TABLE t OWNER TO {roles.keeper}, ENABLE ROW LEVEL SECURITY;
        GRANT SELECT, REFERENCES ON t TO PUBLIC; CREATE SEQUENCE numbers""")
    write(db, roles)
    return roles


def write(db, who):
    tenants = f"'{{{who.me}, {who.team}, {who.rival}}}'::name[]"
    db.execute(f"""
        INSERT INTO t SELECT nextval('numbers'), tenant, kind, 'of ' || tenant
        FROM unnest({tenants}) tenant, unnest('{{a, b, c}}'::text[]) kind;
        UPDATE t SET tenant = ({tenants})[1 + (n + currval('numbers') / 9) % 3] WHERE n % 5 = 0;
        DELETE FROM t WHERE n = currval('numbers') / 2""")


def run_as(db, role, statements):
    db.execute(f"SET ROLE {role}")
    try:
        cql(db, statements)
    finally:
        db.execute("RESET ROLE")


def check(db, source="t"):
    sync(db)
    assert status_of(db, "v") == ("running", None)
    held = sorted(rows(db, "TABLE v"))
    with db.transaction():
        owner = value(db, "SELECT relowner::regrole FROM pg_class WHERE oid = 'v'::regclass")
        db.execute(f"SET LOCAL ROLE {owner}")
        assert held == sorted(rows(db, QUERY.format(source)))
    return held


def follow(db, role, source="t"):
    run_as(db, role, f"CREATE CONTINUOUS VIEW v AS {QUERY.format(source)}")


def check_changes(db, who, changes, source="t"):
    """Each change must alter the result.  Every third comes while the view has a backlog."""
    before = check(db, source)
    for number, change in enumerate(changes):
        if number % 3 == 2:
            cql(db, "ALTER CONTINUOUS VIEW v PAUSE")
            write(db, who)
        cql(db, change.format(**vars(who)))
        if number % 3 == 2:
            cql(db, "ALTER CONTINUOUS VIEW v RESUME")
        assert check(db, source) != before, change
        write(db, who)
        before = check(db, source)


def test_view_follows_changes_of_policies_and_roles(db, who):
    follow(db, who.me)
    check_changes(db, who, [
        "CREATE POLICY own ON t USING (tenant = current_user)",
        "CREATE POLICY some_kinds ON t AS RESTRICTIVE USING (kind IN ('a', 'b'))",
        "ALTER POLICY own ON t USING (pg_has_role(tenant, 'member') AND note LIKE 'of%')",
        "GRANT {team} TO {me}",
        "CREATE POLICY odd ON t FOR SELECT TO {team} USING (n % 2 = 1)",
        "ALTER ROLE {me} NOINHERIT; REVOKE {team} FROM {me}; GRANT {team} TO {me}",
        "ALTER ROLE {me} BYPASSRLS",
        "ALTER ROLE {me} NOBYPASSRLS; CREATE POLICY writes ON t FOR UPDATE USING (true)",
        "ALTER TABLE t DISABLE ROW LEVEL SECURITY",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY; DROP POLICY some_kinds ON t",
        "CREATE FUNCTION shown(t) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT $1.n % 4 = 0';"
        "ALTER POLICY own ON t USING (shown(t) OR pg_has_role(current_user, '{rival}', 'member'))",
        "CREATE OR REPLACE FUNCTION shown(t) RETURNS bool IMMUTABLE LANGUAGE sql "
        "AS 'SELECT $1.n % 4 > 0'",
        "GRANT {rival} TO {me}",
        "ALTER POLICY own ON t USING (tenant = current_user)",
        "ALTER CONTINUOUS VIEW v OWNER TO {keeper}",
        "ALTER TABLE t FORCE ROW LEVEL SECURITY"])
    db.execute("ALTER TABLE t DROP COLUMN note")


def test_row_without_a_role_stays_hidden(db, who):
    db.execute("""CREATE POLICY p ON t USING (NOT pg_has_role(tenant, 'member with admin option'));
                  INSERT INTO t VALUES (101)""")
    follow(db, who.me)
    assert check(db) != []


def test_plain_view_lends_its_owners_policies(db, who):
    db.execute(f"""CREATE POLICY own ON t USING (tenant = current_user);
                   CREATE POLICY kinds ON t TO {who.team} USING (kind = 'a');
                   CREATE VIEW door AS SELECT n FROM t; ALTER VIEW door OWNER TO {who.team};
                   GRANT SELECT ON door TO PUBLIC""")
    follow(db, who.me, "door")
    check_changes(db, who, ["ALTER VIEW door OWNER TO {keeper}",
                            "ALTER VIEW door SET (security_invoker)"], "door")


def test_continuous_view_has_policies_of_its_own(db, who):
    run_as(db, who.keeper, "CREATE CONTINUOUS VIEW copied AS TABLE t;"
                           "GRANT SELECT ON copied TO PUBLIC")
    follow(db, who.me, "copied")
    check_changes(db, who, [
        "ALTER TABLE copied ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
        "CREATE POLICY own ON copied FOR SELECT USING (tenant = current_user)",
        "ALTER POLICY own ON copied USING (kind = 'b')"], "copied")
    reload_views(db)
    write(db, who)
    check(db, "copied")
    assert sorted(rows(db, "TABLE copied")) == sorted(rows(db, "TABLE t"))


def test_idle_view_follows_a_change_made_in_another_database(db, who, shared_cluster):
    db.execute("CREATE POLICY own ON t USING (pg_has_role(tenant, 'member'))")
    follow(db, who.me)
    before = check(db)
    with connect(shared_cluster) as other:
        other.execute(f"GRANT {who.team} TO {who.me}")
    wait_until(lambda: sorted(rows(db, "TABLE v")) != before)
    check(db)


@pytest.mark.parametrize("condition", [
    "tenant = current_setting('app.tenant')", "tenant = session_user",
    "n IN (SELECT 1)", "tableoid > 0", "pg_has_role(tenant, note::name, 'member')"])
def test_policy_that_could_change_unseen_is_refused(db, who, condition):
    db.execute(f"CREATE POLICY p ON t TO {who.rival} USING ({condition})")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match='whose policy "p" uses') as error:
        follow(db, who.rival)
    assert "pg_has_role" in error.value.diag.message_hint
    follow(db, who.me)
    check(db)
    db.execute("ALTER POLICY p ON t TO PUBLIC")
    sync(db)
    assert status_of(db, "v")[0] == "failed"
    cql(db, f"ALTER ROLE {who.me} BYPASSRLS; ALTER CONTINUOUS VIEW v RESUME")
    assert check(db) != []


def test_hidden_rows_reach_nothing_of_the_owners(db, who):
    db.execute("""
        CREATE FUNCTION judge(kind text, note text) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$
        BEGIN
          IF kind = 'row' THEN RETURN note::int > 0; END IF;
          IF kind = 'view' THEN RETURN note::regclass > 0; END IF;
          RETURN kind = 'shown';
        END $$;
        CREATE POLICY p ON t USING (judge(kind, note))""")
    run_as(db, who.me, "CREATE CONTINUOUS VIEW v AS SELECT n FROM t WHERE note::int > 0")
    sync(db)
    db.execute("""INSERT INTO t VALUES (101, '', 'hidden', 'secret'), (102, '', 'row', 'secret'),
                      (103, '', 'shown', 'secret'), (104, '', 'shown', 'typo'),
                      (105, '', 'shown', '1');
                  UPDATE t SET kind = 'hidden' WHERE n = 103""")
    sync(db)
    assert rows(db, "TABLE v") == [(105,)]
    assert rows(db, "SELECT event FROM stream.rejects") == [({"n": 104, "note": "typo"},)]
    db.execute("INSERT INTO t VALUES (106, '', 'view', 'secret')")
    sync(db)
    assert status_of(db, "v") == (
        "failed", "a row security policy raised an error with SQLSTATE 42P01")


def test_view_with_history_fails_only_when_its_rows_would_change(db, who):
    db.execute("CREATE POLICY own ON t USING (pg_has_role(tenant, 'member'))")
    run_as(db, who.me, "CREATE CONTINUOUS VIEW v AS SELECT ISTREAM(n) FROM t")
    sync(db)
    db.execute(f"""GRANT {who.team} TO {who.rival}; ALTER TABLE t RENAME tenant TO customer;
                   CREATE POLICY other ON t TO {who.rival} USING (random() < 1)""")
    sync(db)
    assert status_of(db, "v") == ("running", None)
    db.execute(f"GRANT {who.team} TO {who.me}")
    db.execute(f"INSERT INTO t VALUES (101, '{who.me}'), (102, '{who.team}')")
    sync(db)
    assert status_of(db, "v") == ("failed", 'row security has changed for continuous view "v", '
                                            "and a refresh would lose history")
    cql(db, f"REVOKE {who.team} FROM {who.me}; ALTER CONTINUOUS VIEW v RESUME")
    sync(db)
    assert rows(db, "SELECT n FROM v WHERE n > 100") == [(101,)]

    db.execute("ALTER POLICY own ON t USING (kind = 'z')")
    sync(db)
    assert status_of(db, "v")[0] == "failed"
    cql(db, "ALTER CONTINUOUS VIEW v REFRESH FORCE")
    sync(db)
    db.execute(f"INSERT INTO t VALUES (103, '{who.me}', 'a'), (104, '{who.rival}', 'z')")
    sync(db)
    assert sorted(rows(db, "SELECT n FROM v WHERE n > 100")) == [(101,), (104,)]


def test_policy_comes_before_the_view_is_filled_or_is_undone_meanwhile(db, who):
    db.execute("CREATE POLICY p ON t USING (n > 2)")
    run_as(db, who.me, f"CREATE CONTINUOUS VIEW v AS {QUERY.format('t')};"
                       "ALTER CONTINUOUS VIEW v PAUSE")
    for conditions in ["kind <> 'a'"], ["note > ''", "kind <> 'a'"]:
        cql(db, "ALTER CONTINUOUS VIEW v PAUSE")
        for condition in conditions:
            write(db, who)
            db.execute(f"ALTER POLICY p ON t USING ({condition})")
        cql(db, "ALTER CONTINUOUS VIEW v RESUME")
        check(db)


def test_restore_is_no_change_of_policy(db, who, shared_cluster):
    db.execute("""CREATE POLICY p ON t USING (n BETWEEN 1 AND 200 AND kind IN ('a', 'b')
                                              AND pg_has_role(tenant, 'member'))""")
    run_as(db, who.me, "CREATE CONTINUOUS VIEW v AS SELECT ISTREAM(n) FROM t")
    sync(db)
    name = f"{db.info.dbname}_restored"
    dump = shared_cluster.directory / f"{name}.dump"
    run_client(shared_cluster, db.info.dbname, "pg_dump", "-Fc", "-f", dump)
    db.execute(f"CREATE DATABASE {name} TEMPLATE template0")
    run_client(shared_cluster, name, "pg_restore", "-d", name, dump)
    with connect(shared_cluster, name) as copy:
        copy.execute(f"INSERT INTO t VALUES (101, '{who.me}', 'a'), (102, '{who.me}', 'c')")
        sync(copy)
        assert status_of(copy, "v") == ("running", None)
        assert rows(copy, "SELECT n FROM v WHERE n > 100") == [(101,)]
    db.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.parametrize("call", ["current_setting('app.tenant', true)", "app_tenant()"])
def test_lookup_refuses_a_policy_that_reads_a_setting(db, who, call):
    cql(db, f"""CREATE STREAM s (n int); GRANT SELECT ON s TO PUBLIC;
                CREATE FUNCTION app_tenant() RETURNS text STABLE
                    RETURN current_setting('app.tenant', true);
                CREATE POLICY p ON t TO {who.rival} USING (tenant = {call})""")
    view = "CREATE CONTINUOUS VIEW v AS SELECT note FROM s JOIN t USING (n)"
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="calls current_setting"):
        run_as(db, who.rival, view)
    run_as(db, who.me, view)
    db.execute("ALTER POLICY p ON t TO PUBLIC")
    db.execute("INSERT INTO s VALUES (1)")
    sync(db)
    assert status_of(db, "v") == (
        "failed", 'cannot look up "t", whose row security calls current_setting')
