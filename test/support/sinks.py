"""What the tests of sinks share."""

from psycopg import sql

from support import cql, rows, sync, wait_until


def create_server(db, wrapper, name="remote", **options):
    db.execute("CREATE EXTENSION IF NOT EXISTS stream_connect")
    db.execute(f"CREATE SERVER {name} FOREIGN DATA WRAPPER {wrapper} {options_clause(db, options)}")


def options_clause(db, options):
    return sql.SQL("OPTIONS ({})").format(sql.SQL(", ").join(
        sql.SQL("{} {}").format(sql.Identifier(key), sql.Literal(str(text)))
        for key, text in options.items())).as_string(db)


def create_sink(db, options="start = 'earliest'"):
    """A stream s of numbers, and a sink "outlet" from it."""
    cql(db, f"""CREATE STREAM s (n int, note text);
                CREATE CONTINUOUS SINK outlet FROM s INTO SERVER remote WITH ({options})""")


def insert(db, first, last):
    db.execute("INSERT INTO s SELECT generate_series(%s::int, %s::int)", [first, last])


def column(db, name, sink="outlet"):
    return rows(db, f"SELECT {name} FROM stream.connectors WHERE name = %s", [sink])[0][0]


def await_status(db, status, containing="", sink="outlet"):
    """Returns the last_error that came with the status."""
    [(error,)] = wait_until(lambda: rows(
        db, """SELECT last_error FROM stream.connectors WHERE name = %s AND status = %s
               AND strpos(coalesce(last_error, ''), %s) > 0""", [sink, status, containing]))
    return error


def await_sent(db, sink="outlet"):
    sync(db)
    wait_until(lambda: column(db, "pending", sink) == 0)


def received(receiver):
    """The messages that a webhook has accepted, repeats included."""
    return [message for request in receiver.accepted() for message in request.json()]


def without_repeats(messages):
    """What a receiver keeps that remembers only the last number of each epoch."""
    last, kept = {}, []
    for message in messages:
        if message["stream_seq"] > last.get(message["stream_epoch"], 0):
            last[message["stream_epoch"]] = message["stream_seq"]
            kept.append(message)
    return kept


def numbers(messages):
    return [message["n"] for message in messages]
