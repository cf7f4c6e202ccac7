"""What one single-row insert costs in WAL and in transaction ids, when it has a step to itself."""

import time
from dataclasses import dataclass

from bench import trades
from bench.harness import Server, check, note, report

INSERTS = 3_000
SECONDS = 30  # after which a case stops short of INSERTS
GROUP_SIZES = [1_000, 100_000, 1_000_000]
PERCENTILE_BYTES = 4_000
ONE_VIEW_BYTES = 800
FURTHER_VIEW_BYTES = 300

# Aggregates that keep their inputs, and windows in which all of a case's events are one group
KEEPERS = {
    "percentile": ("percentile_cont(0.95) WITHIN GROUP (ORDER BY price)", "[TUMBLE 1 HOUR]"),
    "array_agg": ("cardinality(array_agg(price))", "[TUMBLE 1 HOUR]"),
    "distinct": ("count(DISTINCT qty)", "[SESSION GAP 30 MINUTES PARTITION BY sym]")}


@dataclass(frozen=True)
class Cost:
    """The means for an insert"""
    wal_bytes: float
    transaction_ids: float
    seconds: float
    inserts: int

    @property
    def figure(self) -> str:
        return f"{self.wal_bytes:,.0f} B"

    @property
    def detail(self) -> str:
        return (f"of WAL, {self.transaction_ids:.2f} transaction ids and "
                f"{self.seconds * 1000:.1f} ms for each of {self.inserts:,} inserts")


def event(number: str) -> str:
    """Events are 1 ms apart, and their prices are in no order."""
    return (f"timestamptz '2020-01-01 UTC' + {number} * interval '1 ms', 1, "
            f"{number} * 2654435761 % 1000003 / 100.0, {number}")


def consumed(server: Server) -> tuple[int, int]:
    return (int(server.value("SELECT pg_current_wal_insert_lsn() - '0/0'")),
            int(server.value("SELECT pg_snapshot_xmax(pg_current_snapshot())::text")))


def measure(server: Server, relation: str, first: int = 0) -> Cost:
    server.settle()
    before, start, inserts = consumed(server), time.perf_counter(), 0
    while inserts < INSERTS and time.perf_counter() < start + SECONDS:
        server.run(f"INSERT INTO {relation} VALUES ({event(str(first + inserts))})")
        server.sync()
        inserts += 1
    seconds, after = time.perf_counter() - start, consumed(server)
    server.check_views()
    return Cost((after[0] - before[0]) / inserts, (after[1] - before[1]) / inserts,
                seconds / inserts, inserts)


def run_plain(server: Server) -> None:
    server.run(f"DROP TABLE IF EXISTS plain; CREATE TABLE plain ({trades.COLUMNS})")
    cost = measure(server, "plain")
    note("trickle, a table", cost.figure, cost.detail)
    costs = {}
    for name, views in (("a stream", 0), ("one view", 1), ("ten views", 10)):
        trades.create_stream(server)
        # Views of the same aggregates would share their state.
        queries = {f"v{i}": f"SELECT sym, count(*), sum(qty + {i}) FROM trades GROUP BY sym"
                   for i in range(views)}
        for view, query in queries.items():
            server.cql(f"CREATE CONTINUOUS VIEW {view} AS {query}")
        costs[views] = cost = measure(server, "trades")
        for view, query in queries.items():
            check(server.checksum(f"TABLE {view}") == server.checksum(query), f"trickle, {name}")
        if views == 1:
            report(f"trickle, {name}", cost.figure, f"< {ONE_VIEW_BYTES} B",
                   cost.wal_bytes < ONE_VIEW_BYTES, cost.detail)
        else:
            note(f"trickle, {name}", cost.figure, cost.detail)
    further = (costs[10].wal_bytes - costs[1].wal_bytes) / 9
    report("trickle, each further view", f"{further:,.0f} B", f"< {FURTHER_VIEW_BYTES} B",
           further < FURTHER_VIEW_BYTES, "of WAL")


def run_keeper(server: Server, name: str, size: int) -> None:
    aggregate, window = KEEPERS[name]
    trades.create_stream(server)
    server.cql(f"""CREATE CONTINUOUS VIEW result AS SELECT sym, window_start, {aggregate} AS answer
                   FROM trades {window} GROUP BY sym, window_start""")
    server.run(f"INSERT INTO trades SELECT {event('i')} FROM generate_series(0, {size - 1}) i")
    cost = measure(server, "trades", size)
    check(server.checksum("SELECT answer FROM result")
          == server.checksum(f"SELECT {aggregate} FROM trades"), f"trickle, {name}")
    title = f"trickle, {name} of {size:,}"
    if name == "percentile":
        report(title, cost.figure, "< 4 kB", cost.wal_bytes < PERCENTILE_BYTES, cost.detail)
    else:
        note(title, cost.figure, cost.detail)


def run(server: Server) -> None:
    run_plain(server)
    for name in KEEPERS:
        for size in GROUP_SIZES:
            run_keeper(server, name, size)
