"""Random queries of several levels.

Every level has the columns w, g, k and i, so any can be put around any other.
w is a window's bound, or a constant.  No answer depends on how ties fall.
"""

TABLES = """
    CREATE TABLE names (g int PRIMARY KEY, name text);
    INSERT INTO names VALUES (0, 'zero'), (1, NULL), (5, 'five');
    CREATE TABLE pairs AS SELECT n % 3 AS g, n FROM generate_series(1, 4) n"""

ALL = "w, g, k, i"

# {} is the level below.
INCREMENTAL = [
    f"SELECT {ALL} FROM ({{}}) q WHERE i % 3 <> 0",
    "SELECT w, g, label(i) AS k, halve(i) AS i FROM ({}) q",
    f"WITH q AS ({{}}) SELECT DISTINCT {ALL} FROM q",
    "SELECT DISTINCT w, g, k, 1 AS i FROM ({}) q",
    f"SELECT DISTINCT ON (w, g) {ALL} FROM ({{}}) q ORDER BY w, g, i DESC, k",
    f"SELECT DISTINCT ON (k) {ALL} FROM ({{}}) q ORDER BY k, w DESC, i, g",
    f"SELECT {ALL} FROM ({{}}) q ORDER BY i DESC NULLS LAST, w, g, k LIMIT 3",
    f"SELECT {ALL} FROM ({{}}) q ORDER BY -i, w, g, k OFFSET 2 LIMIT 4",
    f"SELECT {ALL} FROM ({{}}) q ORDER BY g FETCH FIRST 2 ROWS WITH TIES",
    "SELECT w, g, k, (i + n)::int AS i FROM (SELECT *, row_number() OVER"
    " (PARTITION BY w, g ORDER BY i, k) AS n FROM ({}) q) r WHERE n <= 2",
    "SELECT w, n::int AS g, k, i FROM (SELECT *, rank() OVER"
    " (PARTITION BY w ORDER BY i DESC) AS n FROM ({}) q) r WHERE n < 4",
    f"SELECT {ALL} FROM (SELECT *, dense_rank() OVER"
    " (PARTITION BY k ORDER BY g) AS n FROM ({}) q) r WHERE n = 2",
    "SELECT w, g, max(k) AS k, sum(i)::int AS i FROM ({}) q GROUP BY w, g",
    "SELECT w, count(*)::int AS g, min(k) AS k, 0 AS i FROM ({}) q GROUP BY w, i / 2.0",
    "SELECT DISTINCT w, 0 AS g, '' AS k, count(*)::int AS i FROM ({}) q GROUP BY w, g"
    " ORDER BY 4, 1 LIMIT 3",
    "SELECT w, g, left(md5(to_jsonb(q)::text), x) AS k, i FROM ({}) q, generate_series(1, 2) x",
    "SELECT w, count(DISTINCT g)::int AS g, left(string_agg(k, '' ORDER BY k), 3) AS k,"
    " min(i) AS i FROM ({}) q GROUP BY w",
    "SELECT w, g, k, i + x AS i FROM ({}) q, LATERAL generate_series(1, g) x",
    "SELECT w, unnest(ARRAY[g, i]) AS g, k, i FROM ({}) q",
    "SELECT w, g, k, i FROM ({}) q LEFT JOIN (VALUES (1), (1), (2)) v (g) USING (g)",
]

# Over a TUMBLE or HOP, only the groups of an aggregate can be aggregated across windows.
ACROSS_WINDOWS = [
    "SELECT max(w) AS w, g, min(k) AS k, max(i) AS i FROM ({}) q GROUP BY g",
    "SELECT min(w) AS w, count(*)::int AS g, max(k) AS k, sum(i)::int AS i FROM ({}) q",
]

REEVALUATED_ACROSS_WINDOWS = [
    f"WITH q AS ({{}}) SELECT {ALL} FROM q WHERE i >= (SELECT avg(i) FROM q)",
]

REEVALUATED = [
    "WITH q AS ({}) SELECT a.w, a.g, b.k, a.i FROM q a JOIN q b ON a.i = b.i + 1 AND a.w = b.w",
    "{} UNION SELECT NULL, 1, 'a', 1",
    "SELECT w, g, k, (sum(i) OVER (PARTITION BY g))::int AS i FROM ({}) q",
    "SELECT w, g, min(k) AS k, count(*)::int AS i FROM ({}) q GROUP BY w, ROLLUP (g)",
    f"SELECT {ALL} FROM (VALUES (0), (7)) v (g) LEFT JOIN ({{}}) q USING (g)",
]

LOOKUPS = [
    "SELECT w, g, name AS k, i FROM {} JOIN names USING (g)",
    "SELECT w, s.g, k, i + p.n AS i FROM {} LEFT JOIN pairs p ON p.g = s.g AND p.n > i",
    f"SELECT {ALL} FROM {{}} WHERE g NOT IN (SELECT g FROM names)",
    "SELECT w, g, (SELECT name FROM names n WHERE n.g = s.g) AS k, i FROM {}",
    "SELECT w, n.g, n.name AS k, sum(i)::int AS i FROM {}, names n WHERE n.g = s.g GROUP BY 1, 2",
]

FIRST = [f"SELECT {ALL} FROM {{}}",
         "SELECT w, g, k, count(*)::int AS i FROM {} GROUP BY 1, 2, 3"]


def nested_query(random, bound, looks_up):
    """A query in which {} stands for the stream and its window."""
    query = random.choice(FIRST + LOOKUPS * looks_up).replace("SELECT w,", f"SELECT {bound} AS w,")
    reevaluated = False
    for _ in range(random.choice([0, 1, 1, 1, 2, 2, 3])):
        across = "GROUP BY" in query or "window" not in bound
        levels = INCREMENTAL + ACROSS_WINDOWS * across
        # A query that reads its input twice is re-evaluated whole, which tables cannot be.
        if not reevaluated and "names" not in query and "pairs" not in query:
            reevaluated = random.random() < 0.25
            levels = REEVALUATED_ACROSS_WINDOWS * across + REEVALUATED if reevaluated else levels
        level = random.choice(levels)
        query = level.format(f"({query})" if "UNION" in level else query)
    return query
