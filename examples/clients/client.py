"""Produce events, or follow a view, with psycopg 3.  schema.sql has the other end.

    client.py produce NAME COUNT    send the readings 1 to COUNT
    client.py follow AFTER LAST     print the view's rows with AFTER < stream_seq <= LAST

It connects as the PG* environment variables say, and again whenever the connection is lost.
"""

import select
import sys
import time
from collections.abc import Callable
from typing import Any

import psycopg

Connection = psycopg.Connection[Any]

SEND = """
    WITH fresh AS (
        INSERT INTO producers AS p VALUES (%s, %s)
        ON CONFLICT (name) DO UPDATE SET sent = excluded.sent WHERE p.sent < excluded.sent
        RETURNING name, sent)
    INSERT INTO readings SELECT name, sent FROM fresh"""

FETCH = """
    SELECT stream_seq, producer, number FROM even_readings
    WHERE stream_seq > %s AND stream_seq <= %s ORDER BY stream_seq LIMIT 1000"""


def until_done(work: Callable[[Connection], None]) -> None:
    while True:
        try:
            with psycopg.connect(autocommit=True, application_name="client") as connection:
                return work(connection)
        except psycopg.OperationalError as error:
            print(f"connecting again: {error}", file=sys.stderr)
            time.sleep(0.1)


def produce(name: str, count: int) -> None:
    sent = 0

    def work(connection: Connection) -> None:
        nonlocal sent
        while sent < count:
            connection.execute(SEND, (name, sent + 1), prepare=True)
            sent += 1

    until_done(work)


def follow(after: int, last: int) -> None:
    def work(connection: Connection) -> None:
        nonlocal after
        notifications: list[psycopg.Notify] = []
        connection.add_notify_handler(notifications.append)

        # Listen first and then read, so that no commit can fall between the two.
        connection.execute("LISTEN even_readings")
        while after < last:
            notifications.clear()
            rows = connection.execute(FETCH, (after, last), prepare=True).fetchall()
            for sequence, producer, number in rows:
                print(sequence, producer, number, flush=True)
                after = sequence
            if not rows and not notifications:
                select.select([connection], [], [])

    until_done(work)


if __name__ == "__main__":
    if len(sys.argv) == 4 and sys.argv[1] == "produce":
        produce(sys.argv[2], int(sys.argv[3]))
    elif len(sys.argv) == 4 and sys.argv[1] == "follow":
        follow(int(sys.argv[2]), int(sys.argv[3]))
    else:
        sys.exit(__doc__)
