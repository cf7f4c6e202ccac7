"""Ingest while another session holds a snapshot, so that no old row version can be removed."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import psycopg

from bench import inserts, trades
from bench.harness import Server, check, medians, report

KEYS = 1_000
TARGET = 0.8


def time_load(server: Server, window: str, load: Callable[[], float], held: bool) -> float:
    trades.create_stream(server)
    trades.create_view(server, "result", window)
    server.settle()
    with ExitStack() as stack:
        if held:
            holder = stack.enter_context(psycopg.connect(server.cluster.conninfo()))
            holder.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            holder.execute("SELECT 1")
        seconds = load()
        check(held == server.value("SELECT count(*) > 0 FROM pg_stat_activity WHERE state ="
                                   " 'idle in transaction' AND backend_xmin IS NOT NULL"),
              "the snapshot")
    trades.check_view(server, "result", window, source="trades")
    return seconds


def compare(server: Server, name: str, window: str, load: Callable[[], float], rows: int) -> None:
    seconds = medians({"free": partial(time_load, server, window, load, False),
                       "held": partial(time_load, server, window, load, True)})
    ratio = seconds["free"] / seconds["held"]
    report(f"held snapshot, {name}", f"{ratio:.2f}x", f">= {TARGET}", ratio >= TARGET,
           f"{rows / seconds['held']:,.0f} a second; with none {rows / seconds['free']:,.0f}")


def run(server: Server) -> None:
    compare(server, "COPY", trades.WINDOWS["C"],
            partial(trades.time_stream, server, trades.files(server, KEYS)),
            trades.FILES * trades.ROWS_PER_FILE)
    compare(server, "single rows", "", partial(inserts.time_inserts, server, "trades"),
            inserts.CLIENTS * inserts.INSERTS_PER_CLIENT)
