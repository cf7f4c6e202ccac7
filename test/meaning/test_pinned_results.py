"""Each row keeps what a stable function gave it when it entered, also among rows that are alike."""

import random
from collections import deque

from support import cql, reload_views, rows, sync, value


def test_rows_that_are_alike_keep_their_own_results(db):
    cql(db, """CREATE TABLE rate AS SELECT 1 AS r; CREATE TABLE t (id serial, x int);
               CREATE FUNCTION convert(int) RETURNS int STABLE RETURN $1 * 60 / (TABLE rate);
               CREATE CONTINUOUS VIEW v AS SELECT convert(x) FROM t WHERE convert(x) <> 20""")
    chance = random.Random(5)
    results = deque()
    for _ in range(60):
        rate, added = chance.randrange(5), chance.randrange(4)
        removed = chance.randrange(min(len(results), 3) + 1)
        db.execute(f"UPDATE rate SET r = {rate}")
        db.execute(f"DELETE FROM t WHERE id IN (SELECT id FROM t ORDER BY id LIMIT {removed})")
        sync(db)
        db.execute(f"INSERT INTO t (x) SELECT 1 FROM generate_series(1, {added})")
        sync(db)
        for _ in range(removed):
            results.popleft()

        # A rate of 0 fails, and the view filters out the result for 3.
        results.extend([None if rate in (0, 3) else 60 // rate] * added)
        assert rows(db, "TABLE v ORDER BY 1") == [(r,) for r in sorted(filter(None, results))]
        if chance.random() < 0.3:
            reload_views(db)
    assert len(set(results)) > 2


def test_new_rows_are_hidden_once_a_role_is_revoked(db, new_role):
    reader, tenant = new_role("reader"), new_role("tenant")
    cql(db, f"""CREATE TABLE t AS SELECT name '{tenant}' AS who;
                CREATE VIEW mine WITH (security_barrier) AS
                  SELECT who FROM t WHERE pg_has_role(who, 'member');
                GRANT {tenant} TO {reader}; GRANT SELECT ON mine TO {reader};
                GRANT REFERENCES ON t TO {reader}""")
    db.execute(f"SET ROLE {reader}")
    cql(db, "CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM mine")
    db.execute("RESET ROLE")
    sync(db)
    db.execute(f"REVOKE {tenant} FROM {reader}")
    db.execute(f"INSERT INTO t SELECT '{tenant}' FROM generate_series(1, 100)")
    sync(db)
    assert value(db, "TABLE v") == 1


def test_new_rows_show_new_names(db):
    cql(db, """CREATE TABLE t AS SELECT 1 AS x;
               CREATE VIEW plain AS TABLE t;
               CREATE CONTINUOUS VIEW v AS SELECT to_jsonb(plain)::text AS shown FROM plain""")
    sync(db)
    db.execute("ALTER VIEW plain RENAME x TO y")
    db.execute("INSERT INTO t VALUES (1)")
    sync(db)
    assert rows(db, "TABLE v ORDER BY 1") == [('{"x": 1}',), ('{"y": 1}',)]
