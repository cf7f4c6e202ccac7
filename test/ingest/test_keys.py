"""A stream's key, in one session: mostly by comparison with a table."""

import psycopg
import pytest

from support import cql, rows, sync, value, wait_until

ROWS = 40_000  # more than one batch of a COPY


def outcome(db, statement):
    """A statement's count and rows, or all that a client can see of its error."""
    try:
        cursor = db.execute(statement)
        return cursor.rowcount, cursor.fetchall() if cursor.description else None
    except psycopg.Error as error:
        return complaint(error)


def complaint(error):
    return tuple(getattr(error.diag, field) for field in (
        "sqlstate", "message_primary", "message_detail", "constraint_name", "table_name",
        "context"))


def copy(db, lines, options=""):
    try:
        with db.cursor() as cursor:
            with cursor.copy(f"COPY s FROM STDIN {options}") as data:
                data.write("".join(f"{line}\n" for line in lines))
            return cursor.rowcount
    except psycopg.Error as error:
        return complaint(error)


def twins(db, columns):
    """Make a stream and a table, both named s. Returns a function that compares them."""
    db.execute(f"CREATE SCHEMA plain; CREATE TABLE plain.s ({columns})")
    cql(db, f"CREATE STREAM public.s ({columns})")

    def compare(action):
        results = []
        for schema in "public", "plain":
            db.execute(f"SET search_path = {schema}, public")
            results.append(action() if callable(action) else outcome(db, action))
        db.execute("RESET search_path")
        assert results[0] == results[1], action
        return results[0]
    return compare


def stored(db, table="key"):
    return value(db, f"SELECT count(*) FROM stream_catalog.{table}")


def duplicates(db):
    return value(db, "SELECT duplicates FROM stream.streams WHERE name = 's'::regclass")


def refusal(db, statement):
    with pytest.raises(psycopg.Error) as caught:
        cql(db, statement)
    return caught.value.sqlstate


VALUES = {
    "bigint": [0, -1, 1, 255, 256, -256, -257, 65536, 2**63 - 1, -2**63, 256],
    "numeric": ["1.0", "1.00", 1, 10, "0.10", "0.1", "-0.1", "NaN", "NaN", "1e30", "1e30", "1e-30"],
    "float8": [0, "-0", "NaN", "-NaN", 1, -1, "Infinity"],
    "text": ["", "a", "a ", "A", "a", "é", "x" * 61, "x" * 62, "x" * 62, "x" * 9000 + "a",
             "x" * 9000 + "b", "x" * 9000 + "a"],
    "char(3)": ["a", "a ", " a"],
    "bytea": ["\\x", "\\x00", "\\x0000", "\\x00"],
    "interval": ["1 mon", "30 days", "720 hours", "1 day -1 hour", "23 hours", "-23 hours"],
    "timestamptz": ["2024-01-01 00:00Z", "2024-01-01 01:00+01", "infinity"],
    "uuid": ["0" * 32, "0" * 31 + "1", "0" * 32],
    "inet": ["127.0.0.1", "127.0.0.1/32", "127.0.0.1/8", "::1"],
    "numeric[]": ["{}", "{NULL}", "{NULL}", "{1.0,2}", "{1,2.0}", "[0:1]={1,2}", "{{1},{2}}"],
}


def test_values_are_equal_as_in_a_table(db):
    for kind, values in VALUES.items():
        compare = twins(db, f"k {kind} UNIQUE")
        results = [compare(f"INSERT INTO s VALUES ('{each}')")[0] for each in values]
        assert set(results) == {1, "23505"}
        cql(db, "DROP STREAM s; DROP SCHEMA plain CASCADE")


@pytest.mark.parametrize("key", ["PRIMARY KEY", "UNIQUE", "UNIQUE NULLS NOT DISTINCT"])
def test_statements_act_as_on_a_table(db, key):
    compare = twins(db, f'gone int, a text, "B" text, v int CHECK (v > 0), {key} ("B", a)')
    compare("ALTER TABLE s DROP gone")
    name = compare("SELECT conname FROM pg_constraint WHERE conrelid = 's'::regclass "
                   "AND conname LIKE '%key'")[1][0][0]
    for values in ("('a', 'bc', 1), ('ab', 'c', 1)", "('x', 'y', 1), ('x', 'y', 2)",
                   "(NULL, 'y', 1), ('y', NULL, 1)", "('', '', 1), ('a', 'bc', 2)",
                   "('a', 'bc', 0)"):
        for clause in ("", "ON CONFLICT DO NOTHING", 'ON CONFLICT (a, "B") DO NOTHING',
                       f'ON CONFLICT ON CONSTRAINT "{name}" DO NOTHING', ""):
            compare(f"INSERT INTO s VALUES {values} {clause} RETURNING *")
    assert compare("""WITH added AS (INSERT INTO s VALUES ('n', 'n', 1), ('x', 'y', 3)
                                     ON CONFLICT ("B", a) DO NOTHING RETURNING a)
                      SELECT * FROM added""") == (1, [("n",)])
    compare("SELECT * FROM s ORDER BY 1, 2, 3")


def test_conflict_targets_in_stored_plans(db):
    cql(db, """CREATE STREAM s (id int PRIMARY KEY, v int);
               CREATE CONTINUOUS VIEW total AS SELECT sum(v) FROM s;
               CREATE VIEW front AS SELECT v, id FROM s""")
    db.execute("""PREPARE put AS INSERT INTO s VALUES ($1, 1) ON CONFLICT (id) DO NOTHING;
        DO $$ BEGIN FOR i IN 1..20 LOOP
            INSERT INTO front VALUES (1, i % 4) ON CONFLICT (id) DO NOTHING;
        END LOOP; END $$""")
    assert [db.execute(f"EXECUTE put({i // 2})").rowcount for i in range(12)] == \
        [0] * 8 + [1, 0, 1, 0]
    sync(db)
    assert (value(db, "TABLE total"), duplicates(db)) == (6, 26)
    wait_until(lambda: stored(db, "duplicate") == 1)
    assert duplicates(db) == 26

    for clause, state in ("(v) DO NOTHING", "42P10"), ("(id) DO UPDATE SET v = 2", "0A000"):
        assert outcome(db, f"INSERT INTO s VALUES (9, 9) ON CONFLICT {clause}")[0] == state
    cql(db, "ALTER STREAM s DROP CONSTRAINT s_pkey")
    assert outcome(db, "EXECUTE put(1)")[0] == "42P10"


@pytest.mark.parametrize("fast", ["on", "off"])
def test_copy(db, fast):
    db.execute(f"SET stream.fast_copy = {fast}")
    compare = twins(db, "id int UNIQUE, v int")
    lines = [f"{i}\t1" for i in range(ROWS)] + ["\\N\t1"] * 2
    for place in 5, ROWS:
        error = compare(lambda: copy(db, lines[:place] + ["3\t2"] + lines[place:]))
        assert error[-1] == f"COPY s, line {place + 1}"
    assert compare(lambda: copy(db, lines[::2])) == ROWS // 2 + 1

    cql(db, "ALTER STREAM s SET (on_duplicate = 'skip')")
    assert copy(db, lines[1:] + ["1\t2"]) == ROWS // 2 + 2
    assert copy(db, lines[:ROWS]) == 0
    assert outcome(db, "INSERT INTO s VALUES (1, 2), (-1, 1) RETURNING id") == (1, [(-1,)])
    assert rows(db, "SELECT count(*), count(DISTINCT id), max(v) FROM s") == \
        [(ROWS + 4, ROWS + 1, 1)]
    assert duplicates(db) == ROWS // 2 + ROWS + 1


def test_a_key_lasts_as_its_event_does(db):
    cql(db, "CREATE STREAM s (id int PRIMARY KEY) WITH (on_duplicate = 'skip')")
    db.execute("""BEGIN; INSERT INTO s VALUES (1);
                  SAVEPOINT a; INSERT INTO s VALUES (1), (2); ROLLBACK TO a;
                  SAVEPOINT b; INSERT INTO s VALUES (3); RELEASE b; COMMIT""")
    db.execute("BEGIN; INSERT INTO s VALUES (1), (4); ROLLBACK")
    assert duplicates(db) == 0
    assert rows(db, "INSERT INTO s SELECT generate_series(1, 4) RETURNING id") == [(2,), (4,)]


def test_keys_expire(db):
    cql(db, "CREATE STREAM s (id int PRIMARY KEY) WITH (retention = '2 days');"
            "CREATE STREAM other (id int PRIMARY KEY)")
    assert value(db, "SELECT dedup_for::text FROM stream.streams WHERE name = 's'::regclass") \
        in ("2 days", "48:00:00")
    db.execute("INSERT INTO other VALUES (1); INSERT INTO s SELECT generate_series(1, 20000)")
    with db.transaction():
        # The lock keeps the worker from deleting the keys first.
        cql(db, "ALTER STREAM s SET (dedup_for = '0')")
        assert copy(db, range(1, 1500)) == 1499
        assert rows(db, "INSERT INTO s VALUES (1), (2000), (2000) ON CONFLICT DO NOTHING "
                        "RETURNING id") == [(2000,)]
    wait_until(lambda: stored(db) == 1)
    assert outcome(db, "INSERT INTO other VALUES (1)")[0] == "23505"


@pytest.mark.parametrize("statement", ["DROP STREAM s", "ALTER STREAM s DROP id"])
def test_dropping_deletes_the_keys(db, statement):
    cql(db, "CREATE STREAM s (id int PRIMARY KEY, v int)")
    copy(db, (f"{i}\t1" for i in range(20000)))
    assert stored(db) == 20000
    cql(db, statement)
    wait_until(lambda: stored(db) + stored(db, "key_sweep") == 0)


def test_adding_a_key(db):
    cql(db, "CREATE STREAM s (a int, b int, c int)")
    db.execute("INSERT INTO s VALUES (1, 2, NULL), (2, 2, 1)")
    sync(db)
    assert refusal(db, "ALTER STREAM s ADD UNIQUE (b)") == "23505"
    assert refusal(db, "ALTER STREAM s ADD PRIMARY KEY (c)") == "23502"
    assert refusal(db, "ALTER STREAM s ADD d int DEFAULT 1 UNIQUE") == "23505"
    cql(db, """INSERT INTO s VALUES (3, 3, 3); ALTER STREAM s ADD PRIMARY KEY (a);
               ALTER STREAM s RENAME a TO id; ALTER STREAM s RENAME CONSTRAINT s_pkey TO once""")
    for key in 1, 3:
        assert outcome(db, f"INSERT INTO s VALUES ({key})")[2:4] == \
            (f"Key (id)=({key}) already exists.", "once")
    assert outcome(db, "INSERT INTO s VALUES (NULL)")[0] == "23502"

    cql(db, "ALTER STREAM s DROP CONSTRAINT once, ADD UNIQUE (c)")
    assert rows(db, "INSERT INTO s VALUES (1, 1, 1), (1, 1, 2) ON CONFLICT DO NOTHING "
                    "RETURNING c") == [(2,)]


def test_erasing_frees_keys(db):
    resend = "INSERT INTO s SELECT generate_series(1, 3) ON CONFLICT DO NOTHING RETURNING id"
    cql(db, "CREATE STREAM s (id int, v int); INSERT INTO s VALUES (1), (2)")
    db.execute("TRUNCATE s")
    db.execute("INSERT INTO s VALUES (1, 1), (1, 2), (3, 3)")
    db.execute("DELETE FROM s WHERE v = 2")
    cql(db, "ALTER STREAM s ADD PRIMARY KEY (id)")
    assert rows(db, resend) == [(2,)]
    db.execute("DELETE FROM s WHERE id < 3")
    assert rows(db, resend) == [(1,), (2,)]
    db.execute("TRUNCATE s")
    assert len(rows(db, resend)) == 3

    # The key has passed to a later event, and stays with it.
    cql(db, """ALTER STREAM s SET (dedup_for = '0'); INSERT INTO s VALUES (1, 9);
               ALTER STREAM s RESET (dedup_for)""")
    db.execute("DELETE FROM s WHERE v IS NULL")
    assert rows(db, resend) == [(2,), (3,)]


def test_migrations_keep_the_keys(db):
    db.execute("CREATE TYPE mood AS ENUM ('calm', 'sad')")
    cql(db, """CREATE STREAM s (a int, b varchar(3), c numeric(3, 1), d mood, UNIQUE (a, b, c, d));
               CREATE CONTINUOUS VIEW n AS SELECT a, b, count(*) FROM s GROUP BY 1, 2;
               INSERT INTO s VALUES (-1, 'x', 1.5, 'calm')""")
    cql(db, """ALTER STREAM s ALTER a TYPE bigint; ALTER STREAM s ALTER b TYPE text;
               ALTER STREAM s ALTER c TYPE numeric(9, 1);
               ALTER TYPE mood RENAME VALUE 'calm' TO 'still';
               ALTER TYPE mood RENAME VALUE 'sad' TO 'calm'""")
    assert rows(db, """INSERT INTO s VALUES (-1, 'x', 1.5, 'still'), (-1, 'x', 1.5, 'calm'),
                                            (4294967295, 'x', 1.5, 'still')
                       ON CONFLICT (a, b, c, d) DO NOTHING RETURNING a, d::text""") == \
        [(-1, "calm"), (4294967295, "still")]


def test_refusals(db):
    db.execute("""CREATE COLLATION loose (provider = icu, locale = 'und', deterministic = false);
                  CREATE TABLE two (a int PRIMARY KEY, b int UNIQUE);
                  CREATE TABLE partial (a int); CREATE UNIQUE INDEX ON partial (a) WHERE a > 0""")
    for definition, state in {
            "(a int PRIMARY KEY, b int UNIQUE)": "42P16", "(a int, UNIQUE (b))": "42703",
            "(a int, UNIQUE (a, a))": "42701", "(a int UNIQUE DEFERRABLE)": "0A000",
            "(a int, b int, UNIQUE (a) INCLUDE (b))": "0A000", "(a jsonb UNIQUE)": "0A000",
            "(a text COLLATE loose UNIQUE)": "0A000", "(a int) WITH (dedup_for = '1 h')": "22023",
            "(LIKE two) WITH (on_duplicate = 'skip')": "22023",
            "(LIKE two INCLUDING ALL)": "42P16", "(LIKE partial INCLUDING ALL)": "0A000"}.items():
        assert refusal(db, f"CREATE STREAM s {definition}") == state, definition
    cql(db, "CREATE STREAM s (a int); CREATE STREAM d AS SELECT a FROM s")
    assert refusal(db, "ALTER STREAM s SET (on_duplicate = 'skip')") == "22023"
    assert refusal(db, "ALTER STREAM d ADD UNIQUE (a)") == "0A000"


def test_the_detail_takes_the_privilege_to_read(db, new_role):
    cql(db, "CREATE STREAM s (id int PRIMARY KEY); INSERT INTO s VALUES (1)")
    role = new_role("producer")
    db.execute(f"GRANT INSERT ON s TO {role}; SET ROLE {role}")
    assert outcome(db, "INSERT INTO s VALUES (1)")[::2] == ("23505", None, "s")


def test_like(db):
    db.execute("""CREATE TABLE t (id int GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY, gone int,
                                  ts timestamp NOT NULL DEFAULT '2024-01-01', v int CHECK (v > 0),
                                  twice int GENERATED ALWAYS AS (2 * v) STORED);
                  ALTER TABLE t DROP gone; CREATE INDEX ON t (v); COMMENT ON COLUMN t.v IS 'n'""")
    cql(db, """CREATE STREAM bare (first text, LIKE t) WITH (event_time = ts);
               CREATE STREAM s (LIKE t INCLUDING ALL);
               COMMENT ON CONSTRAINT s_pkey ON s IS 'key';
               CREATE STREAM again (LIKE s INCLUDING ALL);
               CREATE STREAM checked (LIKE s INCLUDING CONSTRAINTS)""")
    for name in "bare", "checked":
        assert db.execute(f"INSERT INTO {name} (id, ts) "
                          "VALUES (1, '2024-01-01'), (1, '2024-01-01')").rowcount == 2
    assert outcome(db, "INSERT INTO bare (ts) VALUES ('2024-01-01')")[0] == "23502"
    for name in "s", "again":
        assert rows(db, f"INSERT INTO {name} (v) VALUES (4) RETURNING id, ts::date::text, twice") \
            == [(1, "2024-01-01", 8)]
        assert outcome(db, f"INSERT INTO {name} (id) VALUES (1)")[3] == f"{name}_pkey"
        assert outcome(db, f"INSERT INTO {name} (v) VALUES (0)")[0] == "23514"
        assert value(db, f"SELECT col_description('{name}'::regclass, 3)") == "n"
