"""How costs grow with the window, with the log, and with one transaction."""

import subprocess
import time
from functools import partial

from bench import trades
from bench.harness import Server, check, cpu_seconds, medians, private_megabytes, report

KEYS = 1_000
MEASURED_FILES = 20
HUGE_ROWS = 50_000_000


def cost_per_event(server: Server, window: str, earlier_files: int) -> float:
    """The worker's processor time, in nanoseconds, once the window is full."""
    paths = trades.files(server, KEYS)[-earlier_files - MEASURED_FILES:]
    trades.create_stream(server)
    trades.create_view(server, "result", window)
    trades.time_stream(server, paths[:earlier_files])
    server.settle()
    before = cpu_seconds(server.worker())
    trades.time_stream(server, paths[earlier_files:])
    spent = cpu_seconds(server.worker()) - before
    trades.check_view(server, "result", window, source="trades")
    return spent * 1e9 / (MEASURED_FILES * trades.ROWS_PER_FILE)


def run_growth(server: Server) -> None:
    cost = medians({
        "base": partial(cost_per_event, server, "[RANGE 30 SECONDS]", 80),
        "window": partial(cost_per_event, server, "[RANGE 300 SECONDS]", 80),
        "short log": partial(cost_per_event, server, "[RANGE 30 SECONDS]", 8)})
    for name, small, large in (("window", cost["base"], cost["window"]),
                               ("log", cost["short log"], cost["base"])):
        change = large / small - 1
        report(f"ten times the {name}", f"{change:+.0%}", "< 30%", abs(change) < 0.3,
               f"{small:.0f} ns an event, then {large:.0f} ns")


def run_huge(server: Server) -> None:
    trades.create_stream(server)
    for name, window in trades.WINDOWS.items():
        trades.create_view(server, name, window)
    server.settle()
    server.replace_workers()

    psql = [str(server.cluster.bindir / "psql"), "-Xq", "-v", "ON_ERROR_STOP=1"]
    environment = {**server.cluster.environment(), "PGAPPNAME": "huge"}
    rows = f"COPY ({trades.generate(0, HUGE_ROWS, KEYS)}) TO STDOUT"
    peak = 0.0
    with subprocess.Popen([*psql, "-c", rows], env=server.cluster.environment(),
                          stdout=subprocess.PIPE) as generator, \
            subprocess.Popen([*psql, "-c", "COPY trades FROM STDIN",
                              "-c", "SELECT stream.sync('10 min')"], env=environment,
                             stdin=generator.stdout, stdout=subprocess.DEVNULL) as loader:
        while loader.poll() is None:
            pids = server.value("SELECT array_agg(pid) FROM pg_stat_activity WHERE "
                                "application_name = 'huge' OR backend_type = 'stream worker'")
            peak = max(peak, sum(private_megabytes(pid) for pid in pids))
            time.sleep(0.02)

    check(server.value("SELECT sum(n) FROM a") == HUGE_ROWS, "one huge transaction")
    for name, window in trades.WINDOWS.items():
        trades.check_view(server, name, window, source="trades")
    server.cql("DROP STREAM trades CASCADE")
    report(f"{HUGE_ROWS:,} rows in one COPY", f"{peak:.0f} MB", "< 500 MB", peak < 500,
           "peak private memory of producer and worker, with A, B and C")
