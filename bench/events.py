"""Rows as applications send them, with a uuid, a numeric and JSON, against plain COPY."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bench.harness import Server, against_baselines, check, note, report

ROWS = 1_000_000
TENANTS = 5_000
TRANSACTIONS = 20
TARGET = 1.5
COLUMNS = "ts timestamptz, id uuid, tenant text, amount numeric, body jsonb"
AGGREGATES = """count(*) AS n, sum(amount) AS amount, avg((body->>'ms')::int) AS ms,
                count(*) FILTER (WHERE body->>'status' = 'error') AS errors"""


def generate(first: int, count: int) -> str:
    """A query for events in time order, 10,000 to the second.  The body's keys are not sorted."""
    return f"""
        SELECT timestamptz '2020-01-01 UTC' + i * interval '100 microseconds',
               md5(i::text)::uuid, 'tenant-' || floor(random() * {TENANTS}),
               round((random() * 1000)::numeric, 2),
               format('{{"path": "/api/items/%s", "status": "%s", "ms": %s, "user": %s}}',
                      floor(random() * 100000),
                      CASE WHEN random() < 0.05 THEN 'error' ELSE 'ok' END,
                      floor(random() * 2000), floor(random() * 1000000))
        FROM (SELECT generate_series({first}, {first + count - 1})) AS numbers (i)"""


def files(server: Server) -> list[Path]:
    """One file for each transaction."""
    paths = [server.cluster.directory / f"events-{i}.csv" for i in range(TRANSACTIONS)]
    count = ROWS // TRANSACTIONS
    server.run("SELECT setseed(0.5)")
    for i, path in enumerate(paths):
        server.run(f"COPY ({generate(i * count, count)}) TO '{path}' CSV")
    return paths


def load_script(relation: str, paths: Sequence[Path], together: bool) -> str:
    script = "".join(f"\\copy {relation} FROM '{path}' CSV\n" for path in paths)
    return f"BEGIN;\n{script}COMMIT;\n" if together else script


def time_table(server: Server, paths: Sequence[Path], together: bool) -> float:
    server.run(f"DROP TABLE IF EXISTS plain; CREATE TABLE plain ({COLUMNS})")
    server.settle()
    return server.time_psql(load_script("plain", paths, together))


def time_view(server: Server, paths: Sequence[Path], together: bool, expected: str) -> float:
    server.cql(f"""CREATE STREAM events ({COLUMNS}) WITH (event_time = ts);
                   CREATE CONTINUOUS VIEW usage AS SELECT window_start, tenant, {AGGREGATES}
                   FROM events [TUMBLE 1 MINUTE] GROUP BY window_start, tenant""")
    server.settle()
    seconds = server.time_psql(load_script("events", paths, together)
                               + "SELECT stream.sync('10 min')")
    server.check_views()
    check(server.checksum("TABLE usage") == expected, "events")
    server.cql("DROP STREAM events CASCADE")
    return seconds


def run(server: Server) -> None:
    paths = files(server)
    time_table(server, paths, False)
    expected = server.checksum(f"SELECT date_bin('1 min', ts, 'epoch'), tenant, {AGGREGATES} "
                               "FROM plain GROUP BY 1, 2")
    for together in False, True:
        result, = against_baselines(partial(time_table, server, paths, together),
                                    [partial(time_view, server, paths, together, expected)])
        detail = f"{result.spread}; plain COPY {result.baseline:.1f} s"
        if together:
            note("events, one transaction", f"{result.ratio:.2f}x", detail)
        else:
            report(f"events, {TRANSACTIONS} transactions", f"{result.ratio:.2f}x", f">= {TARGET}",
                   result.ratio >= TARGET, detail)
    server.run("DROP TABLE plain")
