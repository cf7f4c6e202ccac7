"""Sessions, an as-of join, a moving average and a pattern: their speed, and their state."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bench import trades
from bench.harness import Server, against_baselines, check, report

KEYS = 1_000
TARGET = 0.6
REVISING_TARGET = 1.5
TRADES_PER_QUOTE = 10
STATE_GROWTH = 1.3

Files = Mapping[str, Sequence[Path]]


class Query(NamedTuple):
    """Both forms give the columns key, n and total."""
    continuous: str
    plain: str
    streams: tuple[str, ...] = ("trades",)
    options: str = "WITH (grace = '1 min')"
    revises: bool = True  # without the options


QUERIES = {
    # A key trades ten times a second, so about one gap in 150 ends a session.
    "sessions": Query(
        """SELECT sym || ' ' || window_start AS key, count(*) AS n, sum(qty) AS total
           FROM trades [SESSION GAP 500 MILLISECONDS PARTITION BY sym]
           GROUP BY sym, window_start""",
        """SELECT sym || ' ' || min(ts) AS key, count(*) AS n, sum(qty) AS total
           FROM (SELECT *, count(*) FILTER (WHERE silence >= '500 ms')
                               OVER (PARTITION BY sym ORDER BY ts) AS session
                 FROM (SELECT sym, ts, qty, ts - lag(ts) OVER (PARTITION BY sym ORDER BY ts)
                       FROM plain_trades) gaps (sym, ts, qty, silence)) numbered
           GROUP BY sym, session""",
        options="WITH (emit = 'final')"),
    "as-of join": Query(
        """SELECT t.sym AS key, count(*) AS n, sum(abs(t.price - q.price)) AS total
           FROM trades t ASOF JOIN quotes q ON q.sym = t.sym AND q.ts <= t.ts GROUP BY t.sym""",
        # In one sequence with the trades, the greatest (time, price) so far is the latest quote.
        """SELECT sym AS key, count(*) AS n, sum(abs(price - latest[2])) AS total
           FROM (SELECT *, max(quote) OVER (PARTITION BY sym ORDER BY ts) AS latest
                 FROM (SELECT sym, ts, price, NULL AS quote FROM plain_trades UNION ALL
                       SELECT sym, ts, NULL, ARRAY[date_part('epoch', ts), price]
                       FROM plain_quotes) merged) quoted
           WHERE quote IS NULL AND latest IS NOT NULL GROUP BY sym""",
        streams=("quotes", "trades")),
    "moving average": Query(
        """SELECT sym AS key, count(*) AS n, sum(mean) AS total
           FROM (SELECT sym, avg(price) OVER (PARTITION BY sym ORDER BY ts ROWS 99 PRECEDING)
                 FROM trades) moving (sym, mean)
           GROUP BY sym""",
        # PostgreSQL would add up each frame of floats afresh; it slides a sum of whole cents.
        """SELECT sym AS key, count(*) AS n, sum(mean) AS total
           FROM (SELECT sym, sum((price * 100)::int) OVER w / 100::float8 / count(*) OVER w AS mean
                 FROM plain_trades
                 WINDOW w AS (PARTITION BY sym ORDER BY ts ROWS 99 PRECEDING)) moving
           GROUP BY sym"""),
    "three-step pattern": Query(
        """SELECT sym AS key, count(*) AS n, sum(rebound) AS total
           FROM trades MATCH_RECOGNIZE (
               PARTITION BY sym ORDER BY ts MEASURES up.price - down.price AS rebound
               AFTER MATCH SKIP TO NEXT ROW PATTERN (top down up)
               DEFINE down AS down.price < PREV(down.price), up AS up.price > PREV(up.price)) dips
           GROUP BY sym""",
        """SELECT sym AS key, count(*) AS n, sum(up - price) AS total
           FROM (SELECT sym, price, lag(price) OVER w AS top, lead(price) OVER w AS up
                 FROM plain_trades WINDOW w AS (PARTITION BY sym ORDER BY ts)) steps
           WHERE price < top AND up > price GROUP BY sym""",
        options="", revises=False),
}


def quote_files(server: Server) -> list[Path]:
    """Quotes for the same stretches of time as the files of trades."""
    paths = [server.cluster.directory / f"quotes-{i}" for i in range(trades.FILES)]
    server.run("SELECT setseed(0.25)")
    for i, path in enumerate(paths):
        rows = trades.generate(i * trades.ROWS_PER_FILE, trades.ROWS_PER_FILE, KEYS)
        server.run(f"COPY ({rows} WHERE i % {TRADES_PER_QUOTE} = 0) TO '{path}'")
    return paths


def load_script(files: Files, query: Query, prefix: str = "", after_each: str = "") -> str:
    return "".join(
        "".join(trades.load_script(prefix + name, [files[name][i]]) for name in query.streams)
        + after_each for i in range(trades.FILES))


def time_tables(server: Server, files: Files, query: Query) -> float:
    for name in files:
        server.run(f"""DROP TABLE IF EXISTS plain_{name};
                       CREATE TABLE plain_{name} ({trades.COLUMNS})""")
    server.settle()
    return server.time_psql(load_script(files, query, "plain_"))


def create_view(server: Server, query: Query) -> None:
    for name in query.streams:
        server.cql(f"""DROP STREAM IF EXISTS {name} CASCADE;
                       CREATE STREAM {name} ({trades.COLUMNS}) WITH (event_time = ts)""")
    server.cql(f"CREATE CONTINUOUS VIEW result {query.options} AS {query.continuous}")
    server.settle()


def closing_script(query: Query) -> str:
    """Release the events that wait for the other stream, and close the last sessions."""
    advances = "".join(f"SELECT stream.advance('{name}', '2021-01-01');\n"
                       for name in query.streams)
    return advances + "SELECT stream.sync('10 min');\n"


def check_and_drop_view(server: Server, name: str, query: Query) -> None:
    check(server.value("""SELECT status = 'running' AND incremental AND late + failed = 0
                          FROM stream.views WHERE name = 'result'::regclass"""),
          f"{name} did not count every event incrementally")
    check(server.value("""
        SELECT count(*) > 0 AND count(*) = count(DISTINCT key)
           AND bool_and(coalesce(r.n = e.n AND abs(r.total - e.total) <= 1e-9 * e.total, false))
        FROM result r FULL JOIN expected e USING (key)"""), name)
    server.cql(f"DROP STREAM {', '.join(query.streams)} CASCADE")


def time_view(server: Server, files: Files, name: str, query: Query) -> float:
    """The first run takes the right answer from the plain tables, into the table expected."""
    server.run(f"""SET work_mem = '1GB'; CREATE TABLE IF NOT EXISTS expected AS {query.plain};
                   RESET work_mem""")
    create_view(server, query)
    seconds = server.time_psql(load_script(files, query) + closing_script(query))
    check_and_drop_view(server, name, query)
    return seconds


def run_speed(server: Server, files: Files, name: str, query: Query) -> None:
    variants = {"in order": (query, TARGET)}
    if query.revises:
        variants["by default"] = query._replace(options=""), REVISING_TARGET
    results = against_baselines(
        partial(time_tables, server, files, query),
        [partial(time_view, server, files, name, each) for each, _ in variants.values()])
    for (label, (_, target)), result in zip(variants.items(), results):
        report(f"{name}, {label}", f"{result.ratio:.2f}x", f">= {target}", result.ratio >= target,
               f"{result.spread}; plain COPY {result.baseline:.1f} s")


def run_state(server: Server, files: Files, name: str, query: Query) -> None:
    """The greatest state after any file, over the first tenth of the run and over all of it."""
    create_view(server, query)
    sample = """SELECT stream.sync('10 min');
                SELECT state_bytes FROM stream.views WHERE name = 'result'::regclass;\n"""
    printed = server.cluster.psql(
        load_script(files, query, after_each=sample) + closing_script(query), "-At")
    check_and_drop_view(server, name, query)
    sizes = [int(size) for size in printed.split()]
    short, long = max(sizes[:len(sizes) // 10]), max(sizes)
    check(short > 0, f"{name} reports no state")
    report(f"{name}, state", f"{long / short:.2f}x", f"< {STATE_GROWTH}",
           long / short < STATE_GROWTH,
           f"{short / 1024:,.0f} kB, then {long / 1024:,.0f} kB in a run ten times as long")


def run(server: Server) -> None:
    files = {"trades": trades.files(server, KEYS), "quotes": quote_files(server)}
    for name, query in QUERIES.items():
        run_speed(server, files, name, query)
        run_state(server, files, name, query)
        server.run("DROP TABLE expected")
    server.run("DROP TABLE plain_trades, plain_quotes")
