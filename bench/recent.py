"""What it costs to read the newest events of a long stream, against a scan of all of it."""

import time
from functools import partial

from bench.harness import Server, check, medians, report

EVENTS = 20_000_000
EVENTS_PER_SECOND = 1_000
MANY = 200_000  # transactions
TARGET = 0.01
START = "timestamptz '2020-01-01 UTC'"


def load(server: Server, transactions: int) -> None:
    size = EVENTS // transactions
    server.cql("CREATE STREAM readings (ts timestamptz, id bigint, level float8) "
               "WITH (event_time = ts)")
    server.run(f"""DO $$ BEGIN FOR low IN 0 .. {EVENTS - 1} BY {size} LOOP
                       SET LOCAL synchronous_commit = off;
                       INSERT INTO readings
                       SELECT {START} + i * (interval '1 s' / {EVENTS_PER_SECOND}), i, i % 100
                       FROM (SELECT generate_series(low, low + {size - 1})) numbers (i);
                       COMMIT;
                   END LOOP; END $$""")
    server.settle()


def time_query(server: Server, query: str, answer: int) -> float:
    began = time.perf_counter()
    found = server.value(query)
    seconds = time.perf_counter() - began
    check(found == answer, query)
    return seconds


def run(server: Server) -> None:
    first = EVENTS - EVENTS_PER_SECOND
    since = f"{START} + interval '{first // EVENTS_PER_SECOND} s'"
    queries = {"all": ("SELECT sum(id) FROM readings", sum(range(EVENTS))),
               "last second": (f"SELECT sum(id) FROM readings WHERE ts >= {since}",
                               sum(range(first, EVENTS))),
               "last event": ("SELECT id FROM readings ORDER BY ts DESC LIMIT 1", EVENTS - 1)}
    for transactions, how in (1, "one transaction"), (MANY, "many transactions"):
        load(server, transactions)
        seconds = medians({name: partial(time_query, server, query, answer)
                           for name, (query, answer) in queries.items()})
        whole = seconds.pop("all")
        for name, part in seconds.items():
            report(f"{name}, {how}", f"{part / whole:.4f}x", f"< {TARGET}", part / whole < TARGET,
                   f"{part * 1000:.2f} ms, and {whole:.2f} s for a full scan")
        server.drop_streams()
