"""What the tests of sources share."""

from psycopg import sql

from support import cql, rows, sync, value, wait_until


def create_bus(db, broker):
    db.execute("CREATE EXTENSION IF NOT EXISTS stream_connect")
    db.execute(sql.SQL("CREATE SERVER bus FOREIGN DATA WRAPPER kafka OPTIONS (brokers {})")
               .format(sql.Literal(broker.address)))


def create_source(db, topic, options="", target="s", name="inlet"):
    cql(db, f"""CREATE CONTINUOUS SOURCE {name} INTO {target} FROM SERVER bus
                WITH (topic = '{topic}' {',' if options else ''} {options})""")


def shown(db, column, name="inlet"):
    return value(db, f"SELECT {column} FROM stream.connectors WHERE name = %s", [name])


def await_messages(db, count, name="inlet"):
    """Wait until the source has taken exactly so many, and the views have its events."""
    def has_all():
        [(taken, status, error)] = rows(
            db, "SELECT messages, status, last_error FROM stream.connectors WHERE name = %s",
            [name])
        assert taken <= count and status != "failed", (taken, error)
        return taken == count

    wait_until(has_all)
    sync(db)


def await_status(db, status, containing="", name="inlet"):
    wait_until(lambda: rows(
        db, """SELECT FROM stream.connectors WHERE name = %s AND status = %s
               AND strpos(coalesce(last_error, ''), %s) > 0""", [name, status, containing]))


def load(db, broker, definition, values, options="", *kcat_options):
    """Create a target s by a statement, and have a source take some messages into it."""
    topic = broker.new_topic()
    broker.produce(topic, values, *kcat_options)
    create_bus(db, broker)
    cql(db, definition)
    create_source(db, topic, options)
    await_messages(db, len(values))
    return topic
