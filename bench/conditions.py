"""A million rows under three conditions on now(): the work is for the rows that cross a bound."""

import time

from bench.harness import Server, check, cpu_seconds, note, report
from bench.trickle import consumed

ROWS = 1_000_000
CROSSING = 10_000
QUIET_SECONDS = 5

QUERY = """
    SELECT shop, count(*) AS month,
           count(*) FILTER (WHERE created_at > now() - interval '1 hour') AS hour,
           count(*) FILTER (WHERE now() - created_at < interval '1 day') AS day
    FROM recent_orders WHERE created_at >= date_trunc('month', now()) - interval '1 month'
    GROUP BY shop"""


def check_answer(server: Server) -> None:
    server.sync()
    server.check_views()
    check(server.checksum("TABLE dashboard") == server.checksum(QUERY), "conditions")


def run(server: Server) -> None:
    """All the rows are still to cross a bound, but none within the hour."""
    server.run(f"""CREATE TABLE recent_orders AS
                   SELECT i AS id, i % 100 AS shop,
                          now() - interval '20 hours' * (0.1 + i::float8 / {ROWS}) AS created_at
                   FROM generate_series(1, {ROWS}) i""")
    start = time.perf_counter()
    server.cql(f"CREATE CONTINUOUS VIEW dashboard AS {QUERY}")
    server.sync()
    note("conditions, fill", f"{time.perf_counter() - start:.1f} s", f"for {ROWS:,} rows")
    check_answer(server)
    server.settle()

    # The store may still be merging what the fill wrote.
    time.sleep(QUIET_SECONDS)
    worker = server.worker()
    before, cpu = consumed(server), cpu_seconds(worker)
    time.sleep(QUIET_SECONDS)
    after, cpu = consumed(server), cpu_seconds(worker) - cpu
    report("conditions, no row crosses", f"{after[1] - before[1]} steps", "0",
           after[1] == before[1],
           f"{after[0] - before[0]:,} B of the server's WAL and {cpu * 1000:.1f} ms of CPU "
           f"in {QUIET_SECONDS} s")

    server.run(f"""INSERT INTO recent_orders
                   SELECT -i, i % 100,
                          now() - interval '59 min 57 s' + i * interval '1 s' / {CROSSING}
                   FROM generate_series(1, {CROSSING}) i""")
    server.sync()
    before, cpu = consumed(server), cpu_seconds(worker)
    time.sleep(QUIET_SECONDS)
    after, cpu = consumed(server), cpu_seconds(worker) - cpu
    check_answer(server)
    report("conditions, rows cross", f"{cpu / CROSSING * 1e6:.1f} µs", "< 50 µs",
           cpu / CROSSING < 50e-6,
           f"of CPU and {(after[0] - before[0]) / CROSSING:.0f} B of WAL for each of "
           f"{CROSSING:,} rows, among {ROWS:,}")
    server.run("DROP TABLE recent_orders CASCADE")
