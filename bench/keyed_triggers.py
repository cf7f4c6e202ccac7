"""A trigger with PARTITION BY, against the same trigger without it, which has one process."""

import time
from functools import partial

from bench.harness import Server, against_baselines, check, report

ACCOUNTS = 100_000
EVENTS = 100_000
TRANSACTION_EVENTS = 10_000
TARGET = 1.5

SETUP = """
    CREATE STREAM charges (id int, account int, amount int);
    CREATE TABLE balances (account int PRIMARY KEY, balance bigint) WITH (fillfactor = 70);
    CREATE TABLE statements (id int, account int, balance bigint);
    CREATE FUNCTION charge(c charges) RETURNS void LANGUAGE plpgsql AS $$
    DECLARE
        rest bigint;
    BEGIN
        UPDATE balances SET balance = balance - c.amount WHERE account = c.account
            RETURNING balance INTO rest;
        INSERT INTO statements VALUES (c.id, c.account, rest);
    END $$"""
CHARGES = f"""SELECT id, abs(hashint4(id) % {ACCOUNTS}) AS account, 1 + id % 100 AS amount
              FROM generate_series({{}}, {{}}) id"""


def seconds(server: Server, clause: str) -> float:
    """The time to work off a backlog.  Each statement's balance shows the order of its account."""
    server.cql(SETUP)
    server.run(f"INSERT INTO balances SELECT generate_series(0, {ACCOUNTS - 1}), 0")
    server.run("ANALYZE balances")
    for first in range(0, EVENTS, TRANSACTION_EVENTS):
        server.run(f"INSERT INTO charges {CHARGES.format(first, first + TRANSACTION_EVENTS - 1)}")
    server.settle()

    start = time.perf_counter()
    server.cql(f"""CREATE CONTINUOUS TRIGGER charge ON charges FOR EACH EVENT {clause}
                   WITH (start = 'earliest') EXECUTE FUNCTION charge""")
    server.sync()
    taken = time.perf_counter() - start

    expected = f"""SELECT id, account, -sum(amount) OVER (PARTITION BY account ORDER BY id)
                   FROM ({CHARGES.format(0, EVENTS - 1)}) c"""
    check(server.checksum("TABLE statements") == server.checksum(expected), "statements")
    server.cql("DROP STREAM charges CASCADE; DROP TABLE balances, statements")
    return taken


def run(server: Server) -> None:
    [keyed] = against_baselines(partial(seconds, server, ""),
                                [partial(seconds, server, "PARTITION BY (account)")], runs=5)
    report("keyed trigger, against one process", f"{keyed.ratio:.2f}x", f">= {TARGET}",
           keyed.ratio >= TARGET,
           f"{keyed.spread}; one process makes {EVENTS / keyed.baseline:,.0f} calls a second")
