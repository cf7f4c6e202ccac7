"""The billing example's invoices are those of a serial replay, whatever is killed on the way."""

import os
import random
import re
import runpy
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from decimal import ROUND_HALF_UP, Decimal

import pytest

from support import connect, create_database, each_seed, rows, wait_until
from support.dumps import copy_in_parallel, new_target
from support.processes import kill_backend, reconnect, restart, worker_pid
from tools.cluster import ROOT

METERING = ROOT / "examples/metering"
PROGRAM = runpy.run_path(str(METERING / "metering.py"))
Billing, Event = PROGRAM["Billing"], PROGRAM["Event"]

CUSTOMERS = ["acme", "bolt", "cask", "dune"]
METERS = ["bytes", "calls", "seats"]
START = datetime(2020, 1, 20, tzinfo=timezone.utc)
CALLS = 30  # for each customer, before the dump and again after it


class Replay:
    """What the calls mean, if they are made one after another."""

    def __init__(self):
        self.prices = {}
        self.events = {}  # by id: the event, and its price or None while it waits for one

    def price(self, customer, meter, unit_price):
        self.prices[customer, meter] = unit_price
        for event, price in list(self.events.values()):
            if price is None and (event.customer, event.meter) == (customer, meter):
                self.events[event.id] = event, unit_price

    def send(self, events):
        for event in events:
            price = self.prices.get((event.customer, event.meter))
            self.events.setdefault(event.id, (event, price))

    def correct(self, event_id, quantity):
        self.send([self.events.pop(event_id)[0]._replace(quantity=quantity)])

    def erase(self, customer):
        self.prices = {key: price for key, price in self.prices.items() if key[0] != customer}
        self.events = {key: entry for key, entry in self.events.items()
                       if entry[0].customer != customer}

    def invoice(self, customer):
        months = defaultdict(list)
        for event, price in self.events.values():
            if event.customer == customer and price is not None:
                months[event.ts.date().replace(day=1), event.meter].append((event.quantity, price))
        return [(customer, *key, sum(quantity for quantity, _ in charges),
                 sum(quantity * price for quantity, price in charges)
                 .quantize(Decimal("0.01"), ROUND_HALF_UP))
                for key, charges in sorted(months.items())]


class Client:
    """Makes one customer's calls. Those of different customers commute, so any order will do."""

    def __init__(self, customer, seed):
        self.customer = customer
        self.chance = random.Random(f"{seed} {customer}")
        self.replay = Replay()
        self.last_id = CUSTOMERS.index(customer) * 1_000_000
        self.done = 0

    def new_event(self, largest):
        self.last_id += 1
        return Event(self.last_id, START + timedelta(days=self.chance.uniform(0, 50)),
                     self.customer, self.chance.choice(METERS), self.chance.randrange(largest))

    def call(self, billing, name, *arguments):
        getattr(billing, name)(*arguments)
        getattr(self.replay, name)(*arguments)

    def send(self, billing, largest):
        """Two producers send the same events at once, with some that were sent long ago."""
        old = [event for event, _ in self.replay.events.values()]
        events = [self.new_event(largest) for _ in range(self.chance.randint(1, 6))]
        events += self.chance.sample(old, min(len(old), 2))
        with ThreadPoolExecutor(1) as pool:
            twin = pool.submit(billing.send, events)
            self.call(billing, "send", events)
            twin.result()

    def run(self, billing, largest, erase=False):
        for number in range(CALLS):
            draw = self.chance.random()
            if erase and number == CALLS // 2:
                self.call(billing, "erase", self.customer)
            elif draw < 0.55 or not self.replay.events:
                self.send(billing, largest)
            elif draw < 0.8:
                self.call(billing, "price", self.customer, self.chance.choice(METERS),
                          Decimal(self.chance.randrange(1, 99999)) / 10000)
            elif draw < 0.92:
                self.call(billing, "correct", self.chance.choice(list(self.replay.events)),
                          self.chance.randrange(largest))
            else:
                self.check(billing)
            self.done += 1

    def check(self, billing):
        assert billing.invoice(self.customer) == self.replay.invoice(self.customer)


def create_roles(cluster):
    cluster.psql("".join(f"CREATE ROLE {customer};" for customer in CUSTOMERS))


def run_clients(clients, cluster, largest, disturbances):
    """Spread the disturbances over the clients' calls. The first customer is erased halfway."""
    billing = Billing(cluster.conninfo("app"))
    before = sum(client.done for client in clients)
    with ThreadPoolExecutor(len(clients)) as pool:
        runs = [pool.submit(client.run, billing, largest, client is clients[0])
                for client in clients]
        for number, disturb in enumerate(disturbances, 1):
            due = before + len(clients) * CALLS * number // (len(disturbances) + 1)
            wait_until(lambda: sum(client.done for client in clients) >= due
                       or all(run.done() for run in runs))
            with reconnect(cluster, "app") as db:
                disturb(db)
        for run in runs:
            run.result()

    for client in clients:
        client.check(billing)
    with connect(cluster, "app") as db:
        assert rows(db, "SELECT * FROM usage ORDER BY id") == sorted(
            event for client in clients for event, _ in client.replay.events.values())
        assert rows(db, "SELECT status, late, failed, unmatched FROM stream.views") == [
            ("running", 0, 0, 0)] * 2
        assert rows(db, "TABLE stream.health") == []


@pytest.mark.slow
@each_seed(2)
def test_invoices_match_a_serial_replay(new_cluster, tmp_path, seed):
    cluster = new_cluster({"fsync": "off"})
    create_roles(cluster)
    create_database(cluster, "app").close()
    cluster.psql((METERING / "schema.sql").read_text(), database="app")
    clients = [Client(customer, seed) for customer in CUSTOMERS]

    run_clients(clients, cluster, 1000, [
        lambda db: db.execute("SELECT pg_terminate_backend(%s, 60000)", [worker_pid(db)]),
        lambda db: kill_backend(db, worker_pid(db)),
        lambda db: restart(cluster, db, "immediate").close(),
        lambda db: Billing(cluster.conninfo("app")).widen()])

    copy = new_target(new_cluster)
    create_roles(copy)
    copy_in_parallel(cluster, copy, tmp_path)
    run_clients(clients, copy, 2 ** 40, [lambda db: restart(copy, db, "immediate").close()])


def test_the_walk_through_prints_what_it_says(new_cluster):
    cluster = new_cluster({"fsync": "off"})
    commands, output = re.findall(r"```\w+\n(.*?)```", (METERING / "README.md").read_text(), re.S)
    path = os.pathsep.join([str(cluster.bindir), os.environ["PATH"]])
    printed = subprocess.run(
        ["sh", "-ec", commands.replace("./metering.py", f"'{sys.executable}' metering.py")],
        cwd=METERING, env={**cluster.environment(), "PATH": path}, stdout=subprocess.PIPE,
        text=True, check=True).stdout
    assert printed == output
