"""Shortcuts that expressions and lookups take only with large batches give plain SQL's answers."""

import random

import pytest

from support import cql, create_database, rows, sync, value
from support.model_output import assert_same_bags
from support.processes import view_status


def check_views(db, queries):
    sync(db)
    for name, query in queries.items():
        assert_same_bags(rows(db, f"SELECT r::text FROM {name} r"),
                         rows(db, f"SELECT r::text FROM ({query}) r"), query)


def create_views(db, queries):
    for name, query in queries.items():
        cql(db, f"CREATE CONTINUOUS VIEW {name} AS {query}")


def draw_number(draw, depth):
    if depth == 0 or draw.random() < 0.6:
        return draw.choice(["a", "b", "c", "a::bigint", "0", "-1", "1.5::float8", "NULL::int"])
    return draw_case(draw, depth, lambda: draw_number(draw, depth - 1))


def draw_case(draw, depth, result):
    branches = " ".join(f"WHEN {draw_truth(draw, depth - 1)} THEN {result()}"
                        for _ in range(draw.randint(1, 3)))
    return f"CASE {branches} {draw.choice(['', f'ELSE {result()}'])} END"


def draw_truth(draw, depth):
    kind = draw.choice(["compare", "flag", "null"] + ["and", "or", "not"] * min(depth, 2))
    if kind == "compare":
        return (f"{draw_number(draw, depth)} {draw.choice(['<', '=', '>=', '<>'])} "
                f"{draw_number(draw, depth)}")
    if kind == "null":
        return f"{draw.choice(['a', 'note', '(a < b)'])} IS {draw.choice(['', 'NOT '])}NULL"
    if kind == "not":
        return f"NOT ({draw_truth(draw, depth - 1)})"
    if kind == "flag":
        return draw.choice(["flag", "flag", "NULL::bool"])
    return f" {kind} ".join(f"({draw_truth(draw, depth - 1)})" for _ in range(draw.randint(2, 3)))


def test_comparisons_logic_and_case(db):
    draw = random.Random(1)
    cql(db, "CREATE STREAM s (n int, a smallint, b bigint, c float8, flag bool, note text)")
    queries = {f"v{i}": f"""
        SELECT n, {draw_truth(draw, 2)} AS truth, {draw_number(draw, 2)} AS number,
               {draw_case(draw, 2, lambda: draw.choice(["note", "'other'"]))} AS word,
               {draw.choice(["note", "note || n"])} AS rest
        FROM s {draw.choice(["", f"WHERE {draw_truth(draw, 2)}", "WHERE n % 3 = 0"])}"""
               for i in range(60)}
    create_views(db, queries)
    db.execute("""INSERT INTO s SELECT row_number() OVER (), *
                  FROM unnest('{-1, 0, 2, NULL}'::int[]) a, unnest('{-1, 0, 2, NULL}'::int[]) b,
                       unnest('{-0, 1.5, NaN, NULL}'::float8[]) c,
                       unnest('{t, f, NULL}'::bool[]) flag,
                       unnest(ARRAY['', 'one', repeat('long', 50), NULL]) note""")
    check_views(db, queries)


def draw_numeric(draw):
    """Mostly near the limits of a 64-bit integer, and of the scale that fits in one."""
    if draw.random() < 0.05:
        return draw.choice(["NaN", "Infinity", "-Infinity", "0", "0.000", "1e40", "1e-30"])
    units = draw.choice([draw.randrange(10 ** draw.randint(1, 20)), 10 ** draw.randint(0, 19),
                         2 ** 63 + draw.randint(-2, 1), 3037000499 + draw.randint(0, 1)])
    return f"{draw.choice(['', '-'])}{units}e-{draw.choice([0, 0, 2, 2, 3, 9, 10, 18, 19])}"


def test_arithmetic_on_numerics_and_lengths_of_texts(db):
    draw = random.Random(5)
    db.execute("CREATE TABLE t (id int, a numeric, b numeric, n bigint, note text)")
    queries = {
        "computed": """SELECT id, a + b AS sum, a - b AS difference, a * b AS product,
                              ARRAY[a = b, a <> b, a < b, a <= b, a > b, a >= b] AS compared,
                              n::numeric AS big, (n % 2147483648)::int::numeric AS small,
                              length(note), char_length(note) FROM t""",
        "summed": "SELECT id % 700 AS k, sum(a), avg(b) FROM t GROUP BY 1"}
    create_views(db, queries)
    with db.cursor().copy("COPY t FROM STDIN") as copy:
        for number in range(3000):
            a = draw_numeric(draw)
            note = "x" * draw.choice([0, 3, 8, 13, 200, 9000])
            place = draw.randint(0, len(note))
            copy.write_row((number, a, a if number % 9 == 0 else draw_numeric(draw),
                            draw.choice([0, -2 ** 63, 2 ** 63 - 1, draw.randrange(10 ** 12)]),
                            note[:place] + draw.choice(["", "é"]) + note[place:]))
    check_views(db, queries)
    db.execute("DELETE FROM t WHERE id % 3 = 0")
    check_views(db, queries)


def test_costly_expressions_as_their_inputs_repeat_and_cease_to(db):
    cql(db, "CREATE STREAM s (n int, url text, amount numeric, tags int[])")
    queries = {"parts": """
        SELECT n, substring(url FROM '(?:&|^)id=([^&]*)') AS id, (amount * 2)::text AS doubled,
               array_append(tags, length(url)) AS tags FROM s"""}
    create_views(db, queries)
    for turn, kinds in enumerate([50, 1_000_000, 7]):
        # Equal numbers with different scales must not share a result.
        db.execute("""INSERT INTO s
                      SELECT n, nullif(repeat('x', k %% 3 * 90) || '&id=' || k, '&id=0'),
                             round(1, k %% 4), CASE WHEN k %% 5 > 0 THEN ARRAY[k, NULL] END
                      FROM generate_series(%(first)s::int, %(first)s + 39999) n,
                           LATERAL (SELECT n / 2 %% %(kinds)s AS k) kind""",
                   {"first": turn * 40_000, "kinds": kinds})
        sync(db)
    check_views(db, queries)


@pytest.mark.parametrize("setting, limit", [({"work_mem": "256kB"}, 512 << 10),
                                            ({"stream.state_memory": "8MB"}, 1 << 20)])
def test_results_kept_for_reuse_stay_within_limits_in_each_step(new_cluster, setting, limit):
    with create_database(new_cluster(setting), "limited") as db:
        db.execute("""CREATE FUNCTION state_bytes(int) RETURNS bigint IMMUTABLE
                      LANGUAGE plpgsql AS $$
                      BEGIN
                          RETURN sum(total_bytes) FROM pg_backend_memory_contexts
                                 WHERE name = 'stream state';
                      END $$""")
        cql(db, """CREATE STREAM s (turn int, n int, url text);
                   CREATE CONTINUOUS VIEW sizes AS
                   SELECT turn, reverse(url), CASE n % 500 WHEN 0 THEN state_bytes(n) END AS bytes
                   FROM s""")
        for turn in range(3):
            db.execute("""INSERT INTO s SELECT %s, n, repeat('x', 150) || n
                          FROM generate_series(1, 5000) n""", [turn])
            sync(db)
            assert limit / 4 < value(db, "SELECT max(bytes) FROM sizes WHERE turn = %s",
                                     [turn]) <= limit


def test_results_are_not_reused_after_the_catalog_changes(db):
    db.execute("CREATE TEXT SEARCH CONFIGURATION words (COPY = english)")
    cql(db, """CREATE STREAM s (word text);
               CREATE CONTINUOUS VIEW stems AS SELECT to_tsvector('words', word) AS stem FROM s""")
    for dictionary in ("english_stem", "simple"):
        db.execute("ALTER TEXT SEARCH CONFIGURATION words "
                   f"ALTER MAPPING FOR asciiword WITH {dictionary}")
        db.execute("INSERT INTO s SELECT 'running' FROM generate_series(1, 1000)")
        sync(db)
    assert rows(db, "SELECT stem::text, count(*) FROM stems GROUP BY stem ORDER BY stem") == [
        ("'run':1", 1000), ("'running':1", 1000)]


def test_an_input_that_fails_is_rejected_each_time(db):
    cql(db, """CREATE STREAM s (word text);
               CREATE CONTINUOUS VIEW numbers AS SELECT word::int AS number FROM s""")
    db.execute("""INSERT INTO s SELECT CASE n % 10 WHEN 0 THEN 'none' ELSE (n % 2)::text END
                  FROM generate_series(1, 2000) n""")
    sync(db)
    assert rows(db, "SELECT number, count(*) FROM numbers GROUP BY 1 ORDER BY 1") == [(0, 800),
                                                                                      (1, 1000)]
    assert view_status(db, "numbers", "failed") == 200


@pytest.fixture
def lookups(db):
    cql(db, "CREATE STREAM s (n int, k int, note text)")
    db.execute("""CREATE TABLE t AS SELECT i % 4 AS k, i, repeat('t', i * 20) AS label
                  FROM generate_series(1, 10) i WHERE i % 4 > 0""")
    return db


def send_events(db, count):
    db.execute("""INSERT INTO s SELECT n, nullif(n %% 5, 4), nullif('note ' || n %% 3, 'note 0')
                  FROM generate_series(1, %s) n""", [count])


def test_lookups_of_rows_that_are_alike(lookups):
    queries = {
        "matched": "SELECT n, note, s.k, label FROM s JOIN t USING (k)",
        "padded": "SELECT n, note, i FROM s LEFT JOIN t ON t.k = s.k AND i > 6",
        "computed": "SELECT n, note || label AS joined FROM s JOIN t USING (k)",
        "filtered": "SELECT n, i FROM s JOIN t ON t.k = s.k AND i < n % 11",
        "nested": "SELECT n, (SELECT max(label) || s.note FROM t WHERE t.k = s.k) FROM s",
        "crossed": "SELECT n, note, i FROM s, t WHERE i < 3",
        "whole": "SELECT n, to_jsonb(s)::text, i FROM s JOIN t USING (k)"}
    create_views(lookups, queries)
    send_events(lookups, 3000)
    check_views(lookups, queries)


def test_each_row_is_looked_up_under_a_volatile_policy(lookups):
    owner = f"{lookups.info.dbname}_owner"
    lookups.execute(f"""CREATE ROLE {owner}; GRANT SELECT, REFERENCES ON s, t TO {owner};
                        GRANT CREATE ON SCHEMA public TO {owner}; SET ROLE {owner}""")
    cql(lookups, """CREATE CONTINUOUS VIEW some_seen AS
                    SELECT n, (SELECT max(i) FROM t WHERE t.k = s.k) FROM s""")
    lookups.execute("""RESET ROLE; ALTER TABLE t ENABLE ROW LEVEL SECURITY;
                       CREATE POLICY by_chance ON t USING (random() < 0.5)""")
    lookups.execute("INSERT INTO s SELECT n, 1 FROM generate_series(1, 500) n")
    sync(lookups)
    assert rows(lookups, "SELECT DISTINCT max FROM some_seen ORDER BY 1") == [(1,), (5,), (9,),
                                                                              (None,)]


def test_lookup_whose_shared_results_exceed_work_mem(lookups):
    lookups.execute("""INSERT INTO t SELECT 1, i, repeat('t', 1000)
                      FROM generate_series(1, 6000) i""")
    queries = {"matched": "SELECT n, label FROM s JOIN t USING (k)"}
    create_views(lookups, queries)
    send_events(lookups, 12)
    check_views(lookups, queries)


def test_lookup_rejects_all_the_rows_that_fail_alike(lookups):
    cql(lookups, """CREATE CONTINUOUS VIEW only_one AS
                     SELECT n, (SELECT i FROM t WHERE t.k = s.k AND i > 5) FROM s""")
    send_events(lookups, 100)
    sync(lookups)
    assert view_status(lookups, "only_one", "failed") == 20
    assert value(lookups, "SELECT array_agg(n ORDER BY n) FROM only_one") == [
        n for n in range(1, 101) if n % 5 != 2]
