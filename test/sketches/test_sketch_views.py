"""Sketches in continuous views, with enough events that they have to approximate."""

import pytest

from support import connect, cql, create_database, rows, sync, value

STREAM = "CREATE STREAM s (ts timestamptz, v int) WITH (event_time = ts);"
WINDOWS = {
    "tumbling": "SELECT window_start, {} FROM s [TUMBLE 20 SECONDS] GROUP BY window_start",
    "hopping": "SELECT window_start, {} FROM s [HOP 30 SECONDS EVERY 10 SECONDS] GROUP BY 1",
    "sliding": "SELECT {} FROM s [RANGE 30 SECONDS SLIDE 10 SECONDS]",
}
HOPS = """(SELECT to_timestamp((floor(extract(epoch FROM ts) / 10) - back) * 10) window_start, s.*
           FROM s, generate_series(0, 2) back) hops"""
LAST_SLIDE = "ts >= to_timestamp(10) AND ts < to_timestamp(40)"


def send(db, low, high):
    """A hundred events a second, with values that are skewed and repeat."""
    db.execute("""
        INSERT INTO s SELECT to_timestamp(i / 100), 1e6 / (1 + i::bigint * 7919 %% 10007)
        FROM generate_series(%s::int, %s::int - 1) i""", [low, high])


def contents(db):
    return {name: rows(db, f"SELECT v::text FROM {name} v ORDER BY 1") for name in WINDOWS}


def test_a_crash_changes_no_sketch(new_cluster):
    sketches = """
        stream.hll_agg(v, 8), stream.quantiles_agg(v, 16), stream.topk_agg(v, 0.05),
        stream.sample(v, 5), stream.reservoir_agg(v, 5), stream.approx_top_k(v, 3, 0.1),
        stream.exphist_agg(ts, '1 min', 0.2, v), stream.wavelet_agg(v % 64, 64, 8, v / 7.0),
        stream.first(v, ts), stream.last(v, ts)"""
    cluster = new_cluster({"fsync": "off"})
    for name in ("steady", "crashed"):
        with create_database(cluster, name) as db:
            cql(db, STREAM + "".join(f"CREATE CONTINUOUS VIEW {view} AS {query.format(sketches)};"
                                     for view, query in WINDOWS.items()))
            send(db, 0, 3550)
            sync(db)
            if name == "steady":
                send(db, 3550, 5550)
                sync(db)
                expected = contents(db)

    cluster.stop("immediate")
    cluster.start()
    with connect(cluster, "crashed") as db:
        send(db, 3550, 5550)
        sync(db)
        assert contents(db) == expected
    assert [len(table) for table in expected.values()] == [3, 8, 1]


def test_bounds_hold_over_panes(db):
    cql(db, STREAM + "CREATE CONTINUOUS VIEW hopping AS " + WINDOWS["hopping"].format("""
        stream.approx_count_distinct(v) AS n, stream.approx_percentile(v, 0.9) AS p90,
        stream.exphist_recent(stream.exphist_agg(ts, '1 min', 0.05), '15 s') AS recent"""))
    send(db, 0, 6000)
    sync(db)
    windows = rows(db, f"""
        SELECT n, count(DISTINCT v), avg((v < p90)::int)::float8, avg((v <= p90)::int)::float8,
               recent, least(count(*), 1500)
        FROM hopping JOIN {HOPS} USING (window_start) GROUP BY window_start, n, p90, recent""")
    assert len(windows) == 8
    for n, distinct, below, through, recent, true_recent in windows:
        assert n == pytest.approx(distinct, rel=3 * 0.0081)
        assert below - 0.005 < 0.9 < through + 0.005
        assert recent == pytest.approx(true_recent, rel=0.05)


@pytest.mark.parametrize("window", ["[HOP 2 HOURS EVERY 1 HOUR] GROUP BY window_start",
                                    "[RANGE 2 HOURS SLIDE 1 HOUR]"])
def test_state_does_not_grow_with_the_events_in_a_window(db, window):
    cql(db, STREAM + f"""CREATE CONTINUOUS VIEW v AS
                         SELECT stream.hll_agg(v, 8), stream.countmin_agg(v) FROM s {window}""")
    sizes = []
    for low, high in ((0, 2000), (2000, 20_000)):
        send(db, low, high)
        sync(db)
        sizes.append(value(db, "SELECT state_bytes FROM stream.views"))
    assert 0 < sizes[1] <= 1.5 * sizes[0] < 4_000_000


def test_a_rejected_row_leaves_no_trace_in_a_large_sketch(db):
    """The first sketch has taken such a row by the time that the second refuses it."""
    sketches = "stream.quantiles_agg(v) AS a, stream.countmin_agg(v, 0.01, 0.1, weight) AS b"
    cql(db, f"""CREATE STREAM s (v int, weight bigint);
                CREATE CONTINUOUS VIEW whole AS SELECT {sketches} FROM s""")
    for step in (3, 997):
        db.execute("""INSERT INTO s SELECT i, CASE WHEN i %% %s = 0 OR i = 998 THEN -1 ELSE i END
                      FROM generate_series(1, 3000) i""", [step])
        sync(db)
    assert value(db, "SELECT failed FROM stream.views") == 1001 + 4
    assert rows(db, "TABLE whole") == rows(db, f"SELECT {sketches} FROM s WHERE weight > 0")


def test_large_sketches_are_not_all_thawed_at_once(new_cluster):
    """Thawed as well as frozen, these would be too much for the view."""
    with create_database(new_cluster({"fsync": "off", "stream.state_memory": "40MB"}), "db") as db:
        query = """SELECT v % 140, stream.countmin_count(stream.countmin_agg(v), 7)
                   FROM s GROUP BY 1"""
        cql(db, STREAM + "CREATE CONTINUOUS VIEW counts AS " + query)
        for count in (140, 10_000):
            db.execute("INSERT INTO s SELECT now(), generate_series(1, %s)", [count])
            sync(db)
        assert value(db, "SELECT last_error FROM stream.views") is None
        assert rows(db, "TABLE counts ORDER BY 1") == rows(db, query + " ORDER BY 1")


def run_with_extension(db, extension, aggregate):
    """Run another extension's aggregate over panes, with a reload in the middle of one."""
    if not rows(db, "SELECT FROM pg_available_extensions WHERE name = %s", [extension]):
        pytest.skip(f"the {extension} extension is not installed")
    db.execute(f"CREATE EXTENSION {extension}")
    queries = {view: query.format(f"{aggregate} AS result") for view, query in WINDOWS.items()}
    cql(db, STREAM + "".join(f"CREATE CONTINUOUS VIEW {view} AS {query};"
                             for view, query in queries.items()))
    for view in ("hopping", "sliding"):
        assert "from panes" in str(rows(db, "SELECT stream.explain(%s)", [view]))
    for low, high in ((0, 1234), (1234, 2550), (2550, 4001)):
        send(db, low, high)
        sync(db)
        for view in WINDOWS:
            cql(db, f"ALTER CONTINUOUS VIEW {view} PAUSE; ALTER CONTINUOUS VIEW {view} RESUME")

    # These take all the events in one step.
    for view, query in queries.items():
        cql(db, f"CREATE CONTINUOUS VIEW {view}_at_once AS {query}")
        sync(db)
        assert rows(db, f"TABLE {view} ORDER BY 1") == rows(db, f"TABLE {view}_at_once ORDER BY 1")


def test_the_hll_extension_merges_per_pane(db):
    aggregate = "hll_cardinality(hll_add_agg(hll_hash_integer(v)))"
    run_with_extension(db, "hll", aggregate)
    expected = rows(db, f"SELECT window_start, {aggregate} FROM {HOPS} GROUP BY 1 ORDER BY 1")
    assert len(expected) == 7
    assert rows(db, "SELECT * FROM hopping ORDER BY 1") == expected
    assert rows(db, "TABLE sliding") == rows(db, f"SELECT {aggregate} FROM s WHERE {LAST_SLIDE}")


def test_the_tdigest_extension_merges_per_pane(db):
    run_with_extension(db, "tdigest", "tdigest_percentile(v, 100, 0.9)")
    ranks = rows(db, f"""SELECT avg((v <= result)::int)::float8
                         FROM hopping JOIN {HOPS} USING (window_start) GROUP BY window_start
                         HAVING count(*) > 1 UNION ALL
                         SELECT avg((v <= result)::int) FROM sliding, s WHERE {LAST_SLIDE}""")
    assert [rank for rank, in ranks] == pytest.approx([0.9] * 7, abs=0.02)
