#!/usr/bin/env python3
"""A billing service's calls, with psycopg 3.  schema.sql has the other end.

    metering.py price CUSTOMER METER UNIT_PRICE         set the price of the events that follow
    metering.py send ID TIME CUSTOMER METER QUANTITY    report usage; a repeat does nothing
    metering.py correct ID QUANTITY                     replace an event, at today's price
    metering.py erase CUSTOMER                          remove all of a customer's data
    metering.py widen                                   allow quantities beyond an int
    metering.py invoice CUSTOMER                        print what the customer may read

It connects as the PG* environment variables say.  Each call can be repeated, and so it is
whenever the connection is lost before the answer comes.
"""

import sys
import time
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

import psycopg
from psycopg import sql

Connection = psycopg.Connection[Any]
Result = TypeVar("Result")


class Event(NamedTuple):
    id: int
    ts: datetime
    customer: str
    meter: str
    quantity: int


class Line(NamedTuple):
    customer: str
    month: date
    meter: str
    quantity: int
    amount: Decimal


PATIENCE = 60  # the seconds for which a call is repeated

SEND = "INSERT INTO usage VALUES (%s, %s, %s, %s, %s) ON CONFLICT DO NOTHING"

PRICE = """
    INSERT INTO plans VALUES (%s, %s, %s)
    ON CONFLICT (customer, meter) DO UPDATE SET unit_price = excluded.unit_price"""

# A DELETE from usage lists both in stream.health, until we say that we have dealt with them.
ACCEPT = """
    DO LANGUAGE cql $$
      ALTER STREAM charges ACCEPT;
      ALTER CONTINUOUS VIEW daily_usage ACCEPT;
    $$"""

WIDEN = "DO LANGUAGE cql $$ ALTER STREAM usage ALTER COLUMN quantity TYPE bigint $$"


class Billing:
    def __init__(self, conninfo: str = "") -> None:
        self.conninfo = conninfo

    def transact(self, work: Callable[[Connection], Result], sync: bool = False) -> Result:
        """Commit `work` at least once. With `sync`, the views first take all that has committed."""
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                with psycopg.connect(self.conninfo, autocommit=True) as connection:
                    if sync:
                        connection.execute("SELECT stream.sync()")
                    with connection.transaction():
                        return work(connection)
            except psycopg.DatabaseError as error:
                # A connection that breaks within a batch gives a plain DatabaseError.
                passes = (isinstance(error, psycopg.OperationalError)
                          or type(error) is psycopg.DatabaseError and error.sqlstate is None)
                if not passes or time.monotonic() > deadline:
                    raise
                print(f"trying again: {error}", file=sys.stderr)
                time.sleep(0.1)

    def price(self, customer: str, meter: str, unit_price: Decimal) -> None:
        self.transact(lambda connection: connection.execute(PRICE, (customer, meter, unit_price)))

    def send(self, events: Sequence[Event]) -> None:
        # Producers that take their keys in one order cannot deadlock.
        self.transact(lambda connection: connection.cursor().executemany(SEND, sorted(events)))

    def correct(self, event_id: int, quantity: int) -> None:
        def work(connection: Connection) -> None:
            wrong = connection.execute(
                "DELETE FROM usage WHERE id = %s RETURNING *", (event_id,)).fetchone()
            if wrong is None:
                raise LookupError(f"event {event_id} is not retained")
            connection.execute("DELETE FROM charges WHERE id = %s", (event_id,))
            connection.execute(SEND, Event(*wrong)._replace(quantity=quantity))
            connection.execute(ACCEPT)

        # Without the sync, the wrong event's charge could be appended after its DELETE.
        self.transact(work, sync=True)

    def erase(self, customer: str) -> None:
        """The customer's producers must have stopped, since this frees the keys of its events."""
        def work(connection: Connection) -> None:
            for relation in "plans", "usage", "charges":
                connection.execute(f"DELETE FROM {relation} WHERE customer = %s", (customer,))
            connection.execute(ACCEPT)

        self.transact(work, sync=True)

    def widen(self) -> None:
        self.transact(lambda connection: connection.execute(WIDEN))

    def invoice(self, customer: str) -> list[Line]:
        def work(connection: Connection) -> list[Line]:
            # The query has no condition: row security leaves out the other customers.
            connection.execute(sql.SQL("SET LOCAL ROLE {}").format(sql.Identifier(customer)))
            return [Line(name, month, meter, int(quantity), amount)
                    for name, month, meter, quantity, amount
                    in connection.execute("SELECT * FROM invoices ORDER BY month, meter")]

        return self.transact(work, sync=True)


def main(arguments: list[str]) -> None:
    billing = Billing()
    match arguments:
        case ["price", customer, meter, unit_price]:
            billing.price(customer, meter, Decimal(unit_price))
        case ["send", event_id, ts, customer, meter, quantity]:
            billing.send(
                [Event(int(event_id), datetime.fromisoformat(ts), customer, meter, int(quantity))])
        case ["correct", event_id, quantity]:
            billing.correct(int(event_id), int(quantity))
        case ["erase", customer]:
            billing.erase(customer)
        case ["widen"]:
            billing.widen()
        case ["invoice", customer]:
            for line in billing.invoice(customer):
                print(f"{line.month:%Y-%m} {line.meter} {line.quantity} {line.amount}")
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
