"""What a view's definition means in the session of another role."""

import pytest

from support import cql, rows, status_of, sync


@pytest.mark.parametrize("source", ["pg_authid", "accounts"])
def test_error_that_may_quote_a_closed_catalog_is_withheld(db, new_role, source):
    reader = new_role("reader")
    cql(db, f"""
        CREATE STREAM s (role oid);
        CREATE VIEW accounts AS SELECT oid, rolname FROM pg_authid;
        CREATE CONTINUOUS VIEW v WITH (on_error = 'stop') AS
          SELECT ISTREAM((SELECT rolname::text::int FROM {source} WHERE oid = role)) FROM s;
        GRANT SELECT ON s, v, accounts TO {reader};
        INSERT INTO s VALUES ('{reader}'::regrole)""")
    sync(db)
    assert reader in status_of(db, "v")[1]
    db.execute(f"SET ROLE {reader}")
    assert status_of(db, "v") == ("failed", "<insufficient privilege>")


def test_widening_plans_a_view_under_its_own_search_path(db):
    cql(db, """
        CREATE TABLE t (ts timestamptz DEFAULT now(), n int);
        CREATE FUNCTION span() RETURNS interval IMMUTABLE RETURN interval '1 hour';
        CREATE FUNCTION cutoff() RETURNS timestamptz STABLE LANGUAGE sql AS 'SELECT now() - span()';
        CREATE CONTINUOUS VIEW v AS SELECT max(n) FROM t WHERE ts > cutoff()""")
    sync(db)
    db.execute("ALTER TABLE t ALTER n TYPE bigint; INSERT INTO t (n) VALUES (5000000000)")
    sync(db)
    assert rows(db, "TABLE v") == [(5000000000,)]
