"""The ledger of examples/ledger.sql: through its continuous trigger, and by direct calls."""

import random
import time
from collections.abc import Callable
from functools import partial
from statistics import median

from bench.harness import Server, check, report
from tools.cluster import ROOT

KEYS = 122_880
HOT_KEYS = 10
BALANCE = 1_000_000
AMOUNT = 100
EVENTS = 30_000
EVENTS_ONE_BY_ONE = 5_000
TRANSACTION_EVENTS = 1_000
ROUNDS = 7

Movement = tuple[int, int | None, int, int, int | None, int, int]


def generate(count: int, keys: int, failing: float = 0) -> list[Movement]:
    """A quarter are deposits.  One that is to fail names an account that does not exist."""
    rng = random.Random(count)
    movements = []
    for number in range(count):
        transfer = rng.random() >= 0.25
        movements.append((number, rng.randrange(keys) if transfer else None,
                          -1 if rng.random() < failing else rng.randrange(keys), AMOUNT,
                          rng.randrange(keys) if transfer else None, rng.randrange(keys), AMOUNT))
    return movements


def copy(server: Server, relation: str, movements: list[Movement]) -> None:
    with server.connection.cursor().copy(f"COPY {relation} FROM STDIN") as target:
        for movement in movements:
            target.write_row(movement)


def through_trigger(server: Server) -> None:
    for start in range(0, server.value("SELECT count(*) FROM input"), TRANSACTION_EVENTS):
        server.run(f"INSERT INTO movements SELECT * FROM input WHERE id >= {start}"
                   f" AND id < {start + TRANSACTION_EVENTS} ORDER BY id")
    server.run("SELECT stream.sync('10 min')")


def in_one_loop(server: Server) -> None:
    server.run("""DO $$ DECLARE m movements; BEGIN
                    FOR m IN TABLE input ORDER BY id LOOP PERFORM apply_movement(m); END LOOP;
                  END $$""")


def one_by_one(movements: list[Movement], server: Server) -> None:
    for movement in movements:
        server.connection.execute("SELECT apply_movement((%s::bigint, %s::int, %s::int, %s::bigint,"
                                  " %s::int, %s::int, %s::bigint))", movement, prepare=True)


def check_ledger(server: Server, movements: list[Movement]) -> None:
    """No balance comes near the amount, so every transfer to a known account goes ahead."""
    applied = [movement for movement in movements if movement[2] >= 0]
    for table, source, target in ("accounts", 1, 2), ("assets", 4, 5):
        weighted = sum(AMOUNT * ((m[target] or 0) - (m[source] or 0)) for m in applied)
        check(server.value(f"SELECT sum(id * (balance - {BALANCE})) FROM {table}") == weighted,
              table)
    check(server.value("SELECT array_agg(event ORDER BY number) FROM outcomes WHERE went_ahead")
          == [movement[0] for movement in applied], "outcomes")


def rate(server: Server, movements: list[Movement], apply: Callable[[Server], None]) -> float:
    server.run("TRUNCATE accounts, assets, outcomes, input")
    for table in "accounts", "assets":
        server.run(f"INSERT INTO {table} SELECT generate_series(0, {KEYS - 1}), {BALANCE}")
    copy(server, "input", movements)
    server.run("ANALYZE accounts, assets, input")
    server.settle()
    start = time.perf_counter()
    apply(server)
    seconds = time.perf_counter() - start
    check_ledger(server, movements)
    return len(movements) / seconds


def run(server: Server) -> None:
    server.cluster.psql((ROOT / "examples/ledger.sql").read_text())
    server.run("CREATE TABLE input (LIKE movements, PRIMARY KEY (id))")
    usual, few = generate(EVENTS, KEYS), generate(EVENTS_ONE_BY_ONE, KEYS)
    measures = {
        "client": partial(rate, server, few, partial(one_by_one, few)),
        "loop": partial(rate, server, usual, in_one_loop),
        "trigger": partial(rate, server, usual, through_trigger),
        "failing": partial(rate, server, generate(EVENTS, KEYS, 0.01), through_trigger),
        "hot": partial(rate, server, generate(EVENTS, HOT_KEYS), through_trigger),
        "hot, fewer": partial(rate, server, generate(EVENTS // 4, HOT_KEYS), through_trigger)}

    # The runs are short and a machine's speed drifts, so ratios are taken within each round.
    rounds = [{name: measure() for name, measure in measures.items()} for _ in range(ROUNDS)]
    for name, measured, baseline, target in (
            ("ledger, against a client", "trigger", "client", 3),
            ("ledger, against a loop", "trigger", "loop", 0.8),
            ("ledger, 1% failing", "failing", "trigger", 0.5),
            ("ledger, hot rows, 4x events", "hot", "hot, fewer", 0.8)):
        ratios = [rates[measured] / rates[baseline] for rates in rounds]
        report(name, f"{median(ratios):.2f}x", f">= {target}", median(ratios) >= target,
               f"{min(ratios):.2f} to {max(ratios):.2f} over {ROUNDS} runs;"
               f" {median(rates[measured] for rates in rounds):,.0f} events a second")
    server.cql("DROP STREAM movements CASCADE; DROP TABLE accounts, assets, outcomes, input")
