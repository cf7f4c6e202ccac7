"""Many views on one stream, and several pipelines on several cores."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench import trades
from bench.harness import Server, check, medians, report

VIEWS = 1_000
WINDOWS = 100
ALERTS = {
    "filter": "SELECT ISTREAM(ts, price) FROM trades WHERE sym = {} AND price > 990",
    "window": "SELECT ISTREAM(count(*) >= 10 AS busy) FROM trades [RANGE 60 SECONDS]"
              " WHERE sym = {} AND price > 990"}
BURNT_EVENTS = 500_000
BURN = """CREATE OR REPLACE FUNCTION burn(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
          BEGIN FOR i IN 1..100 LOOP n := (n * 31 + i) % 1000; END LOOP; RETURN n; END $$"""


def create_alerts(server: Server, kind: str, count: int) -> None:
    trades.create_stream(server)
    for first in range(0, count, 100):
        server.cql(";".join(f"CREATE CONTINUOUS VIEW alert{i} AS {ALERTS[kind].format(i)}"
                            for i in range(first, min(first + 100, count))))


def check_alerts(server: Server, kind: str, count: int) -> None:
    for i in range(0, count, 97):
        matches = f"FROM trades WHERE sym = {i} AND price > 990"
        if kind == "filter":
            correct = f"(SELECT (count(*), sum(price::numeric)) FROM alert{i})" \
                      f" = (SELECT (count(*), sum(price::numeric)) {matches})"
        else:
            correct = f"(SELECT busy FROM alert{i} ORDER BY stream_seq DESC LIMIT 1)" \
                      f" = (SELECT count(*) >= 10 {matches}" \
                      " AND ts > (SELECT clock FROM stream.streams) - interval '60 s')"
        check(server.value(f"SELECT {correct}"), f"alert {i}")


def drop_alerts(server: Server, count: int) -> None:
    for first in range(0, count, 100):
        server.cql("DROP CONTINUOUS VIEW "
                   + ", ".join(f"alert{i}" for i in range(first, min(first + 100, count))))


def time_alerts(server: Server, paths: Sequence[Path], kind: str, count: int) -> float:
    create_alerts(server, kind, count)
    server.settle()
    seconds = trades.time_stream(server, paths)
    check_alerts(server, kind, count)
    drop_alerts(server, count)
    return seconds


def time_statement(server: Server, statement: str) -> float:
    start = time.perf_counter()
    server.cql(statement)
    server.run("SELECT stream.sync()")
    return time.perf_counter() - start


def run_changes(server: Server, paths: Sequence[Path]) -> None:
    """Loading a view scans its table, so the tables' statistics would show a reload."""
    def scans() -> int:
        time.sleep(11)
        return int(server.value("SELECT sum(seq_scan) FROM pg_stat_user_tables"
                                " WHERE relname LIKE 'alert%'"))

    trades.create_stream(server)
    for i in range(VIEWS):
        server.cql(f"CREATE CONTINUOUS VIEW alert{i} AS"
                   f" SELECT count(*) FROM trades [RANGE 60 SECONDS] WHERE sym = {i}")
    trades.time_stream(server, paths[:2])
    before = scans()
    statements = {"create": "CREATE CONTINUOUS VIEW extra AS " + ALERTS["filter"].format(1),
                  "drop": "DROP CONTINUOUS VIEW extra"}
    times = medians({name: partial(time_statement, server, statement)
                     for name, statement in statements.items()})
    trades.time_stream(server, paths[2:3])
    reloads = scans() - before
    for name, seconds in times.items():
        report(f"{name} one view of {VIEWS:,}", f"{seconds * 1000:.0f} ms", "< 100 ms",
               seconds < 0.1 and reloads == 0, f"through stream.sync; {reloads} others reloaded")
    drop_alerts(server, VIEWS)


def window_bytes(server: Server, paths: Sequence[Path], lengths: Sequence[int]) -> int:
    trades.create_stream(server)
    for length in lengths:
        server.cql(f"CREATE CONTINUOUS VIEW last{length} AS"
                   f" SELECT count(*) FROM trades [RANGE {length} SECONDS]")
    trades.time_stream(server, paths)
    for length in lengths:
        check(server.value(f"TABLE last{length}") == length * 10_000, f"window of {length} s")
    return int(server.value("SELECT window_bytes FROM stream.streams"))


def run_views(server: Server) -> None:
    paths = trades.files(server, 1_000)
    for kind in ALERTS:
        seconds = medians({str(count): partial(time_alerts, server, paths, kind, count)
                           for count in (1, VIEWS)})
        ratio = seconds[str(VIEWS)] / seconds["1"]
        report(f"{VIEWS:,} alerts, {kind}", f"{ratio:.2f}x", "< 3", ratio < 3,
               f"{seconds[str(VIEWS)]:.1f} s against {seconds['1']:.1f} s for one")

    longest = window_bytes(server, paths[:25], [WINDOWS])
    ratio = window_bytes(server, paths[:25], range(1, WINDOWS + 1)) / longest
    report(f"{WINDOWS} windows, shared memory", f"{ratio:.2f}x", "< 1.2", ratio < 1.2,
           f"the longest alone has {longest / 2 ** 20:.0f} MB")
    run_changes(server, paths)
    server.cql("DROP STREAM trades CASCADE")


def time_queries(server: Server, count: int) -> float:
    """The same work in plain queries, to show what the machine's cores allow."""
    start = time.perf_counter()
    with ThreadPoolExecutor() as pool:
        list(pool.map(server.cluster.psql,
                      [f"SELECT sum(burn(n)) FROM generate_series(1, {BURNT_EVENTS}) n"] * count))
    return time.perf_counter() - start


def time_pipelines(server: Server, count: int) -> float:
    """Each pipeline gets the same events."""
    for i in range(count):
        server.cql(f"CREATE STREAM busy{i} (n int);"
                   f"CREATE CONTINUOUS VIEW burnt{i} AS SELECT sum(burn(n)) FROM busy{i}")
    server.settle()
    start = time.perf_counter()
    with ThreadPoolExecutor() as pool:
        list(pool.map(server.cluster.psql, (
            f"INSERT INTO busy{i} SELECT generate_series(1, {BURNT_EVENTS})"
            for i in range(count))))
    server.run("SELECT stream.sync('10 min')")
    seconds = time.perf_counter() - start
    thousand = server.value("SELECT sum(burn(n)) FROM generate_series(1, 1000) n")
    expected = thousand * BURNT_EVENTS // 1000
    for i in range(count):
        check(server.value(f"TABLE burnt{i}") == expected, f"pipeline {i}")
        server.cql(f"DROP STREAM busy{i} CASCADE")
    return seconds


def run_cores(server: Server) -> None:
    server.run(BURN)
    seconds = medians({f"{name} {count}": partial(measure, server, count) for count in (1, 2)
                       for name, measure in (("views", time_pipelines), ("plain", time_queries))})
    ratio, plain = (2 * seconds[f"{name} 1"] / seconds[f"{name} 2"] for name in ("views", "plain"))
    report("two CPU-bound pipelines", f"{ratio:.2f}x", ">= 1.7", ratio >= 1.7,
           f"{seconds['views 2']:.1f} s for both, {seconds['views 1']:.1f} s for one;"
           f" two plain queries reach {plain:.2f}x")
