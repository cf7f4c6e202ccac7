"""Offer a slow view three times what it can take, under each of the overload options."""

import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg

from bench.harness import Server, check, report

MAX_LAG = 1.0
SECONDS = 20
EXCESS = 3
PRODUCERS = 2
BATCH = 20

# The view sleeps for each event, and so leaves the processors to the producers.
SETUP = """
    CREATE STREAM offered (sent timestamptz DEFAULT clock_timestamp(), k int) {options};
    CREATE FUNCTION slowly(k int) RETURNS int LANGUAGE plpgsql IMMUTABLE
    AS 'BEGIN PERFORM pg_sleep(0.001); RETURN k; END';
    CREATE CONTINUOUS VIEW slow AS
      SELECT slowly(k) AS k, count(*) AS kept, sum(stream.weight()) AS estimate
      FROM offered GROUP BY 1"""
TEARDOWN = "DROP STREAM offered CASCADE; DROP FUNCTION slowly"
INSERT = "INSERT INTO offered (k) SELECT i % 4 FROM generate_series(1, {}) i"


def capacity(server: Server) -> float:
    """Events a second"""
    server.cql(SETUP.format(options=""))
    server.settle()
    start = time.perf_counter()
    server.run(INSERT.format(2000))
    server.run("SELECT stream.sync()")
    seconds = time.perf_counter() - start
    server.cql(TEARDOWN)
    return 2000 / seconds


def produce(server: Server, rate: float, seed: int) -> list[bool]:
    """Send batches at random moments.  Returns whether each was taken."""
    rng = random.Random(seed)
    outcomes = []
    with psycopg.connect(server.cluster.conninfo(), autocommit=True) as connection:
        due = time.time()
        end = due + SECONDS
        while time.time() < end:
            try:
                connection.execute(INSERT.format(BATCH))
                outcomes.append(True)
            except psycopg.errors.InsufficientResources:
                outcomes.append(False)

            # One that was held up does not try to make up for it.
            due = max(due + rng.expovariate(rate / BATCH), time.time() - 0.1)
            time.sleep(max(due - time.time(), 0))
    return outcomes


def lags(server: Server, seen: list[tuple[float, int]]) -> list[float]:
    """At each look at the view, how long ago the first event that it lacked was sent"""
    sent = server.value("SELECT array_agg(extract(epoch FROM sent)::float8) FROM offered")
    return [max(moment - sent[kept], 0) for moment, kept in seen if kept < len(sent)]


def run_option(server: Server, option: str, rate: float) -> None:
    server.cql(SETUP.format(options=f"WITH (max_lag = '{MAX_LAG} s', overload = '{option}')"))
    server.settle()
    seen = []
    with ThreadPoolExecutor() as pool:
        producers = [pool.submit(produce, server, EXCESS * rate / PRODUCERS, seed)
                     for seed in range(PRODUCERS)]
        while not all(producer.done() for producer in producers):
            seen.append((time.time(), server.value("SELECT coalesce(sum(kept), 0)::int FROM slow")))
            time.sleep(0.02)
        outcomes = [taken for producer in producers for taken in producer.result()]
    server.run("SELECT stream.sync()")

    sent = BATCH * sum(outcomes)
    kept = server.value("SELECT sum(kept)::int FROM slow")
    shed = server.value("SELECT shed FROM stream.streams WHERE name = 'offered'::regclass")
    check(kept + shed == sent, "kept + shed = sent")
    check(shed == 0 or option == "shed", "only a stream that may shed does")
    taken = lags(server, seen)
    report(f"overload, {option}: worst lag", f"{max(taken) / MAX_LAG:.2f}x", "<= 2x",
           max(taken) <= 2 * MAX_LAG,
           f"of max_lag; median {statistics.median(taken) / MAX_LAG:.2f}x; the view took "
           f"{kept / SECONDS:,.0f} events/s of {BATCH * len(outcomes) / SECONDS:,.0f} and can take "
           f"{rate:,.0f}; {shed:,} shed, "
           f"{BATCH * outcomes.count(False):,} refused")

    if option == "shed":
        error = abs(server.value("SELECT sum(estimate) FROM slow") / sent - 1)
        by_key = server.value(f"SELECT max(abs(estimate / {sent / 4} - 1)) FROM slow")
        weight = server.value("SELECT max(stream.weight()) FROM offered")
        report("overload, shed: count error", f"{error:.3%}", "<= 2%", error <= 0.02,
               f"of {sent:,} events; at most {by_key:.1%} for each of 4 keys; "
               f"greatest weight {weight:.0f}")
        for _ in range(50):
            server.run(INSERT.format(BATCH))
            time.sleep(2 * BATCH / rate)
        server.run("SELECT stream.sync()")
        check(server.value("SELECT sum(kept) FROM slow") == kept + 50 * BATCH,
              "nothing is shed at half of what the view can take")
    server.cql(TEARDOWN)


def run(server: Server) -> None:
    rate = capacity(server)
    for option in ("wait", "error", "shed"):
        run_option(server, option, rate)
