"""Single-row inserts: their rate from many clients, and how soon one is seen."""

import statistics
import time
from functools import partial

from bench import trades
from bench.harness import Server, check, medians, report

CLIENTS = 8
INSERTS_PER_CLIENT = 15_000
LATENCY_SAMPLES = 500


def time_inserts(server: Server, relation: str) -> float:
    script = server.cluster.directory / "insert.sql"
    script.write_text(f"\\set sym random(1, 10)\n"
                      f"INSERT INTO {relation} VALUES (now(), :sym, 41.5, 100);\n")
    server.settle()
    start = time.perf_counter()
    server.client("pgbench", "--no-vacuum", "--protocol=prepared", f"--client={CLIENTS}",
                  f"--transactions={INSERTS_PER_CLIENT}", f"--file={script}")
    server.run("SELECT stream.sync()")
    return time.perf_counter() - start


def time_table(server: Server) -> float:
    server.run(f"DROP TABLE IF EXISTS plain; CREATE TABLE plain ({trades.COLUMNS})")
    return time_inserts(server, "plain")


def time_stream(server: Server) -> float:
    trades.create_stream(server)
    trades.create_view(server, "result", "")
    seconds = time_inserts(server, "trades")
    check(server.value("SELECT sum(n) FROM result") == CLIENTS * INSERTS_PER_CLIENT, "inserts")
    trades.check_view(server, "result", "", source="trades")
    return seconds


def run_rate(server: Server) -> None:
    seconds = medians({"plain": partial(time_table, server),
                       "stream": partial(time_stream, server)})
    rate = {name: CLIENTS * INSERTS_PER_CLIENT / taken for name, taken in seconds.items()}
    ratio = rate["stream"] / rate["plain"]
    report(f"single rows, {CLIENTS} clients", f"{ratio:.2f}x", ">= 0.8", ratio >= 0.8,
           f"{rate['stream']:,.0f} a second; plain table {rate['plain']:,.0f}")


def quiet_insert(server: Server, relation: str) -> tuple[float, float]:
    """When an insert was sent to a server at rest, and when its commit returned."""
    time.sleep(0.02)
    sent = time.perf_counter()
    server.run(f"INSERT INTO {relation} VALUES (now(), 1, 41.5, 100)")
    return sent, time.perf_counter()


def run_latency(server: Server) -> None:
    server.run(f"DROP TABLE IF EXISTS plain; CREATE TABLE plain ({trades.COLUMNS})")
    trades.create_stream(server)
    trades.create_view(server, "result", "")
    server.settle()
    plain, from_insert, from_commit = [], [], []
    for count in range(1, LATENCY_SAMPLES + 1):
        sent, committed = quiet_insert(server, "plain")
        plain.append((committed - sent) * 1000)
        sent, committed = quiet_insert(server, "trades")
        while (seen := server.value("SELECT coalesce(sum(n), 0) FROM result")) < count:
            check(time.perf_counter() < sent + 60, "an insert never showed")
        visible = time.perf_counter()
        from_insert.append((visible - sent) * 1000)
        from_commit.append((visible - committed) * 1000)
        check(seen == count, "latency")
    baseline, median, delay = (statistics.median(each)
                               for each in (plain, from_insert, from_commit))
    report("insert to visible, median", f"{median:.2f} ms", "< 3 ms", median < 3,
           f"{median / baseline:.2f}x a plain insert; "
           f"99th percentile {statistics.quantiles(from_insert, n=100)[98]:.2f} ms")
    report("commit to visible, median", f"{delay / baseline:.2f}x", "< 2", delay < 2 * baseline,
           f"{delay:.2f} ms; a plain insert with its commit {baseline:.2f} ms")
