"""COPY into a stream that has a key, against COPY into a table with the same one."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bench import trades
from bench.harness import Server, against_baselines, check, report

FILES = 40
ROWS_PER_FILE = 50_000
# A type, and the key of the row numbered i
KEYS = {"ascending bigint": ("bigint", "i"), "random uuid": ("uuid", "md5(i::text)")}


def files(server: Server, key: str) -> list[Path]:
    """One file for each transaction."""
    paths = [server.cluster.directory / f"keys-{i}" for i in range(FILES)]
    server.run("SELECT setseed(0.5)")
    for i, path in enumerate(paths):
        rows = trades.generate(i * ROWS_PER_FILE, ROWS_PER_FILE, 1_000)
        server.run(f"COPY ({rows.replace('SELECT', f'SELECT {key},', 1)}) TO '{path}'")
    return paths


def time_table(server: Server, columns: str, paths: Sequence[Path]) -> float:
    server.run(f"DROP TABLE IF EXISTS plain; CREATE TABLE plain ({columns})")
    server.settle()
    return server.time_psql(trades.load_script("plain", paths))


def time_stream(server: Server, columns: str, paths: Sequence[Path], on_duplicate: str) -> float:
    server.cql(f"CREATE STREAM keyed ({columns}) "
               f"WITH (event_time = ts, on_duplicate = '{on_duplicate}')")
    server.settle()
    seconds = server.time_psql(trades.load_script("keyed", paths) + "SELECT stream.sync()")

    server.cql("ALTER STREAM keyed SET (on_duplicate = 'skip')")
    server.cluster.psql(trades.load_script("keyed", paths[-1:]))
    check(server.checksum("TABLE keyed") == server.checksum("TABLE plain"), "keyed stream")

    # The table is new for each run, and so is the index of the keys.
    server.cql("DROP STREAM keyed")
    server.run("TRUNCATE stream_catalog.key")
    return seconds


def run(server: Server) -> None:
    for name, (kind, key) in KEYS.items():
        columns = f"id {kind} PRIMARY KEY, {trades.COLUMNS}"
        paths = files(server, key)
        modes = ["error", "skip"]
        results = against_baselines(
            partial(time_table, server, columns, paths),
            [partial(time_stream, server, columns, paths, mode) for mode in modes])
        for mode, result in zip(modes, results):
            report(f"key, {name}, {mode}", f"{result.ratio:.2f}x", ">= 1.0", result.ratio >= 1,
                   f"{result.spread}; COPY into the table {result.baseline:.1f} s")
    server.run("DROP TABLE plain")
