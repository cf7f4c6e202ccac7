"""How soon a view with many keys runs again, and how long compaction holds up a step."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg

from bench.harness import Server, check, medians, report

KEYS = 10_000_000  # and a tenth of that
CHANGED_KEYS = 50_000


def time_keys(server: Server, first: int, count: int) -> float:
    """From the commit of an event for each of some keys, until the view has them."""
    server.run(f"INSERT INTO counts SELECT generate_series({first}, {first + count - 1})")
    start = time.perf_counter()
    server.sync()
    return time.perf_counter() - start


def time_scan(server: Server) -> float:
    """The second of two scans, since a restart has emptied the buffers."""
    with server.connection.transaction():
        server.run("SET LOCAL max_parallel_workers_per_gather = 0")
        for _ in range(2):
            start = time.perf_counter()
            server.run("SELECT max(key), max(n) FROM result")
        return time.perf_counter() - start


def time_resume(server: Server, keys: int) -> float:
    time_keys(server, 0, CHANGED_KEYS)
    server.cql("ALTER CONTINUOUS VIEW result PAUSE")
    server.sync()
    start = time.perf_counter()
    server.cql("ALTER CONTINUOUS VIEW result RESUME")
    time_keys(server, keys // 2, 1)
    return time.perf_counter() - start


def time_restart(server: Server, keys: int) -> float:
    """From the postmaster's start.  pg_ctl looks only every 100 ms, so it is not waited for."""
    time_keys(server, 0, CHANGED_KEYS)
    server.run("CHECKPOINT")
    server.connection.close()
    server.cluster.stop()
    with ThreadPoolExecutor() as pool:
        starting = pool.submit(server.cluster.start)
        while server.connection.closed:
            try:
                server.connect()
            except psycopg.OperationalError:
                if starting.done():
                    starting.result()
                time.sleep(0.002)
        time_keys(server, keys // 2, 1)
        return float(server.value(
            "SELECT extract(epoch FROM clock_timestamp() - pg_postmaster_start_time())"))


def check_counts(server: Server) -> None:
    server.check_views()
    check(server.checksum("TABLE result")
          == server.checksum("SELECT key, count(*) FROM counts GROUP BY key"), "many keys")


def measure(server: Server, keys: int) -> dict[str, float]:
    server.drop_streams()
    server.cql("""CREATE STREAM counts (key int);
                  CREATE CONTINUOUS VIEW result AS
                  SELECT key, count(*) AS n FROM counts GROUP BY key""")
    time_keys(server, 0, keys)
    server.settle()
    seconds = medians({"scan": partial(time_scan, server),
                       "restart": partial(time_restart, server, keys),
                       "RESUME": partial(time_resume, server, keys)})
    check_counts(server)
    return seconds


def report_longest_step(server: Server) -> None:
    """Once every key has changed, half of the stored records are superseded."""
    now = server.value("SELECT pg_current_xact_id()::xid")
    old_chunks = f"SELECT count(*) FROM stream_catalog.chunk WHERE age(xmin) > age('{now}'::xid)"
    before = server.value(old_chunks)
    waits = [time_keys(server, first % KEYS, CHANGED_KEYS)
             for first in range(0, KEYS * 3 // 2, CHANGED_KEYS)]
    check(server.value(old_chunks) < before, "the state was never compacted")
    check_counts(server)
    report("longest step, with compaction", f"{max(waits):.2f} s", "< 1 s", max(waits) < 1,
           f"median {statistics.median(waits):.2f} s, for {CHANGED_KEYS:,} changed keys")


def run(server: Server) -> None:
    few, many = measure(server, KEYS // 10), measure(server, KEYS)
    for way in ("restart", "RESUME"):
        ratio, growth = many[way] / many["scan"], many[way] / few[way]
        report(f"{way}, {KEYS:,} keys", f"{ratio:.2f}x", "< 1", ratio < 1,
               f"{many[way]:.3f} s; a scan of the table {many['scan']:.3f} s")
        report(f"{way}, ten times the keys", f"{growth:.2f}x", "< 1.5", growth < 1.5,
               f"{few[way]:.3f} s with {KEYS // 10:,}; a scan of that table {few['scan']:.3f} s")
    report_longest_step(server)
