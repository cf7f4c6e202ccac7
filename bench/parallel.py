"""One view's backlog, in one process and with the helpers that it takes by default."""

import os
import time
from functools import partial

from bench.harness import Server, against_baselines, check, note, report

EVENTS = 1_000_000
TRANSACTIONS = 20
TARGET = 1.7
# The first is bound by the processor, in its expressions.  The second shows keyed state.
VIEWS = {
    "costly expressions": """
        SELECT tenant, regexp_replace(path, '[0-9]+', 'N', 'g') AS route, count(*),
               max(md5(path)) FROM hits GROUP BY 1, 2""",
    "exact percentiles": """
        SELECT tenant, percentile_cont(0.99) WITHIN GROUP (ORDER BY ms),
               count(DISTINCT path) FROM hits GROUP BY 1"""}


def load(server: Server) -> None:
    server.cql("CREATE STREAM hits (ts timestamptz, tenant int, path text, ms float8) "
               "WITH (event_time = ts)")
    server.run("SELECT setseed(0.5)")
    count = EVENTS // TRANSACTIONS
    for first in range(0, EVENTS, count):
        server.run(f"""
            INSERT INTO hits
            SELECT timestamptz '2020-01-01 UTC' + i * interval '1 ms', random() * 1000,
                   format('/api/v%s/users/%s/orders/%s', i % 3, floor(random() * 100000), i),
                   random() * 2000
            FROM generate_series({first}, {first + count - 1}) i""")


def time_view(server: Server, query: str, options: str, expected: str) -> float:
    server.settle()
    start = time.perf_counter()
    server.cql(f"CREATE CONTINUOUS VIEW result {options} AS {query}")
    server.sync()
    seconds = time.perf_counter() - start
    server.check_views()
    check(server.checksum("TABLE result") == expected, query)
    server.cql("DROP CONTINUOUS VIEW result")
    return seconds


def run(server: Server) -> None:
    load(server)
    for number, (name, query) in enumerate(VIEWS.items()):
        expected = server.checksum(query)
        result, = against_baselines(
            partial(time_view, server, query, "WITH (parallel = 1)", expected),
            [partial(time_view, server, query, "", expected)])
        detail = f"{result.spread}; {result.baseline:.1f} s in one process; {os.cpu_count()} cores"
        if number == 0:
            report(name, f"{result.ratio:.2f}x", f">= {TARGET}x", result.ratio >= TARGET, detail)
        else:
            note(name, f"{result.ratio:.2f}x", detail)
