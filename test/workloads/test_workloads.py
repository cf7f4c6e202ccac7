"""The ledger and the leaderboard equal a serial replay, through crashes and contention."""

import itertools
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psycopg
import pytest

from support import create_database, rows, sync, value, wait_until
from support.processes import kill_backend, kill_postmaster, pids, reconnect
from tools.cluster import ROOT

KEYS = 8
BALANCE = 50
SETTINGS = {"fsync": "off", "deadlock_timeout": "20ms"}


def load_example(cluster, name):
    db = create_database(cluster, "app")
    cluster.psql((ROOT / "examples" / name).read_text(), database="app")
    return db


def send(db, stream, events):
    with db.cursor().copy(f"COPY {stream} FROM STDIN") as copy:
        for event in events:
            copy.write_row(event)


def send_through_crashes(cluster, db, stream, events, rng):
    """Send in pieces, and kill a process while the triggers are somewhere within each."""
    calls = "SELECT sum(calls) FROM stream.triggers"
    size = len(events) // 4
    for piece, victim in enumerate(["stream trigger worker", "stream worker", "postmaster",
                                    "stream trigger worker"]):
        moment = value(db, calls) + rng.randrange(1, size // 2)
        for start in range(piece * size, (piece + 1) * size, size // 5):
            send(db, stream, events[start:start + size // 5])
        wait_until(lambda: value(db, calls) >= moment)
        if victim == "postmaster":
            kill_postmaster(cluster)
        else:
            kill_backend(db, wait_until(lambda: pids(db, victim, "app"))[0])
        db.close()
        db = reconnect(cluster, "app")
    sync(db)
    return db


def movement(number, rng):
    """One in fifty names an account that does not exist."""
    transfer = rng.random() < 0.9
    account, asset = (rng.randrange(KEYS) if transfer else None for _ in range(2))
    most = 60 if transfer else 3
    return (number, account, rng.randrange(KEYS) if rng.random() > 0.02 else KEYS,
            rng.randrange(most), asset, rng.randrange(KEYS), rng.randrange(most))


def replay_ledger(movements):
    accounts, assets = [BALANCE] * KEYS, [BALANCE] * KEYS
    outcomes, failed = [], []
    for number, from_account, to_account, money, from_asset, to_asset, units in movements:
        ahead = from_account is None or (accounts[from_account] > money
                                         and assets[from_asset] > units)
        if ahead and to_account == KEYS:
            failed.append(number)
            continue
        if ahead and from_account is not None:
            accounts[from_account] -= money
            assets[from_asset] -= units
        if ahead:
            accounts[to_account] += money
            assets[to_asset] += units
        outcomes.append((number, ahead))
    return accounts, assets, outcomes, failed


def ledger_of(db):
    return (*([balance for balance, in rows(db, f"SELECT balance FROM {table} ORDER BY id")]
              for table in ("accounts", "assets")),
            rows(db, "SELECT event, went_ahead FROM outcomes ORDER BY number"),
            [number for number, in rows(
                db, "SELECT (event ->> 'id')::int FROM stream.rejects ORDER BY rejected_at")])


def open_ledger(cluster):
    db = load_example(cluster, "ledger.sql")
    for table in "accounts", "assets":
        db.execute(f"INSERT INTO {table} SELECT generate_series(0, {KEYS - 1}), {BALANCE}")
    return db


@pytest.mark.slow
def test_ledger_through_crashes(new_cluster):
    cluster, rng = new_cluster(SETTINGS), random.Random(1)
    movements = [movement(number, rng) for number in range(16000)]
    with send_through_crashes(cluster, open_ledger(cluster), "movements", movements, rng) as db:
        expected = replay_ledger(movements)
        assert ledger_of(db) == expected
        assert 1000 < sum(ahead for _, ahead in expected[2]) < len(expected[2]) - 1000
        assert len(expected[3]) > 50


def test_ledger_beside_application_transactions(new_cluster):
    """Applications apply movements of their own, several to a transaction, and so deadlock."""
    cluster, rng = new_cluster(SETTINGS), random.Random(2)
    numbers = itertools.count()
    sent = [event for event in (movement(next(numbers), rng) for _ in range(1500))
            if event[2] < KEYS]
    known = {event[0]: event for event in sent}
    finished = threading.Event()

    def application(seed):
        own = random.Random(seed)
        with reconnect(cluster, "app") as connection:
            while not finished.is_set():
                with suppress(psycopg.errors.DeadlockDetected, psycopg.errors.NoDataFound), \
                        connection.transaction():
                    for _ in range(2):
                        event = movement(next(numbers), own)
                        known[event[0]] = event
                        connection.execute("SELECT apply_movement((%s, %s, %s, %s, %s, %s, %s))",
                                           event)

    with open_ledger(cluster) as db, ThreadPoolExecutor() as pool:
        applications = [pool.submit(application, seed) for seed in range(2)]
        try:
            for start in range(0, len(sent), 100):
                send(db, "movements", sent[start:start + 100])
                sync(db)
        finally:
            finished.set()
        for each in applications:
            each.result()

        actual = ledger_of(db)
        order = [number for number, _ in actual[2]]
        assert actual == replay_ledger(known[number] for number in order)
        assert [number for number in order if number <= sent[-1][0]] == [e[0] for e in sent]
        assert len(order) > len(sent)


def replay_leaderboard(calls):
    counts = dict.fromkeys(range(1, 13), 0)
    votes, accepted, boards, eliminations = {}, [], [], []
    for number, phone, contestant in calls:
        if contestant not in counts or phone in votes:
            continue
        votes[phone] = (number, contestant)
        counts[contestant] += 1
        accepted.append(contestant)
        if len(accepted) % 100 == 0:
            recent = Counter(each for each in accepted[-100:] if each in counts)
            boards.append((len(accepted), sorted(counts, key=lambda c: (-counts[c], c))[:3],
                           sorted(counts, key=lambda c: (counts[c], c))[:3],
                           sorted(recent, key=lambda c: (-recent[c], c))[:3]))
        if len(accepted) % 1000 == 0:
            loser = min(counts, key=lambda c: (counts[c], c))
            del counts[loser]
            votes = {phone: vote for phone, vote in votes.items() if vote[1] != loser}
            eliminations.append((len(accepted), loser))
    return sorted(votes.values()), accepted, boards, eliminations


@pytest.mark.slow
def test_leaderboard_through_crashes(new_cluster):
    cluster, rng = new_cluster(SETTINGS), random.Random(3)
    calls = [(number, rng.choice([212, 415, 999]) * 10**7 + rng.randrange(5000),
              999 if rng.random() < 0.01 else rng.randint(1, 12)) for number in range(10000)]
    db = load_example(cluster, "leaderboard.sql")
    with send_through_crashes(cluster, db, "phone_calls", calls, rng) as db:
        expected = replay_leaderboard(calls)
        assert (rows(db, "SELECT id, contestant FROM votes ORDER BY id"),
                [contestant for contestant, in rows(db, "TABLE accepted_votes")],
                rows(db, "TABLE boards ORDER BY 1"),
                rows(db, "TABLE eliminations ORDER BY 1")) == expected
        assert len(expected[3]) >= 5
