"""What it costs to look a table up as it was, against looking it up as it is."""

import time
from functools import partial

from bench.harness import Server, against_baselines, check, report

ITEMS = 100_000
TRANSACTIONS = 1_000
EVENTS = 1_000  # in each transaction


def write_backlog(server: Server, changes: int) -> None:
    """Each transaction raises the prices of items that its own events, and others, then sell."""
    for number in range(TRANSACTIONS):
        server.run(f"""
            UPDATE prices SET price = price + 1
            WHERE item IN (SELECT ({number * EVENTS} + i) * 7919::bigint % {ITEMS}
                           FROM generate_series(1, {changes}) i);
            WITH sold AS (
                INSERT INTO sales SELECT ({number * EVENTS} + i) * 7919::bigint % {ITEMS}
                                  FROM generate_series(1, {EVENTS}) i RETURNING item)
            INSERT INTO expected SELECT sum(price) FROM sold JOIN prices USING (item)""")


def measure(server: Server, lookup: str, changes: int) -> float:
    """The time to take a backlog.  A paused view has the most later changes to undo."""
    server.run(f"""CREATE TABLE expected (total bigint);
                   CREATE TABLE prices (item int PRIMARY KEY, price int);
                   INSERT INTO prices SELECT i, i % 100 FROM generate_series(0, {ITEMS - 1}) i;
                   ANALYZE prices""")
    server.cql(f"""CREATE STREAM sales (item int);
                   CREATE CONTINUOUS VIEW revenue WITH (lookup = '{lookup}') AS
                   SELECT sum(price) AS total FROM sales JOIN prices USING (item)""")
    server.sync()
    server.cql("ALTER CONTINUOUS VIEW revenue PAUSE")
    write_backlog(server, changes)
    server.settle()

    start = time.perf_counter()
    server.cql("ALTER CONTINUOUS VIEW revenue RESUME")
    server.sync()
    seconds = time.perf_counter() - start

    server.check_views()
    check(server.value("SELECT total = (SELECT sum(total) FROM expected) FROM revenue"), "lookups")
    server.drop_streams()
    server.run("DROP TABLE prices, expected")
    return seconds


def run(server: Server) -> None:
    cases = {"table unchanged": (0, 0.9), "a change for 100 events": (EVENTS // 100, 0.5)}
    results = against_baselines(
        partial(measure, server, "current", 0),
        [partial(measure, server, "exact", changes) for changes, _ in cases.values()])
    for (name, (_, target)), result in zip(cases.items(), results):
        report(f"lookups, {name}", f"{result.ratio:.2f}", f">= {target}", result.ratio >= target,
               f"of the {TRANSACTIONS * EVENTS / result.baseline:,.0f} events a second of "
               f"lookup = 'current'; {result.spread}")
