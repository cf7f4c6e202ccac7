"""Lookups under concurrent changes, pauses and kills, against a replay of the order."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg

from support import connect, cql, each_seed, rows, sync
from support.processes import WORKER

KEYS = 12
WRITERS = 3
TRANSACTIONS = 40

# The table has no key, so that it gets duplicates.
SCHEMA = """
    CREATE TABLE t (k int, v int, note text) PARTITION BY LIST ((k % 2));
    CREATE TABLE t0 PARTITION OF t FOR VALUES IN (0);
    CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
    CREATE VIEW high AS SELECT k, v FROM t WHERE v >= 2"""


def values_of(table, key):
    return [v for (k, v), copies in table.items() if k == key for _ in range(copies)]


# For each view: its query, whether events wait, and an event's results given its key's values
VIEWS = {
    "joined": ("SELECT id, v FROM s JOIN t USING (k)", True, lambda vs: vs),
    "at_once": ("SELECT id, v FROM s JOIN t USING (k)", False, lambda vs: vs),
    "viewed": ("SELECT id, v FROM s JOIN high USING (k)", True,
               lambda vs: [v for v in vs if v >= 2]),
    "left_joined": ("SELECT id, v FROM s LEFT JOIN t USING (k)", False, lambda vs: vs or [None]),
    "summed": ("SELECT id, (SELECT sum(v) FROM t WHERE t.k = s.k) FROM s", False,
               lambda vs: [sum(vs) if vs else None]),
    "present": ("SELECT id, 0 FROM s WHERE k IN (SELECT k FROM t WHERE v > 0)", True,
                lambda vs: [0] * any(vs)),
    "absent": ("SELECT id, 0 FROM s WHERE NOT EXISTS (SELECT FROM t WHERE t.k = s.k)", False,
               lambda vs: [] if vs else [0]),
    "least": ("""SELECT id, v FROM s,
                 LATERAL (SELECT v FROM t WHERE t.k = s.k ORDER BY v LIMIT 1) first""", True,
              lambda vs: sorted(vs)[:1]),
    "tumbled": ("SELECT id, v FROM s [TUMBLE 1 MINUTE] JOIN t USING (k)", False, lambda vs: vs),
}


def change(connection, generator):
    """Run a random statement on the table, and return the rows that it removed and added."""
    key, choice = generator.randrange(KEYS), generator.random()
    if choice < 0.35:
        return [], rows(connection, "INSERT INTO t SELECT %s, %s FROM generate_series(1, %s) "
                        "RETURNING k, v", [key, generator.randrange(4), generator.randint(1, 2)])
    if choice < 0.6:
        return rows(connection, "DELETE FROM t WHERE k = %s RETURNING k, v", [key]), []
    if choice < 0.9:
        step = generator.randrange(2)
        added = rows(connection, "UPDATE t SET k = (k + %s) %% %s, v = (v + 1) %% 4 WHERE k = %s "
                     "RETURNING k, v", [step, KEYS, key])
        return [(key, (v - 1) % 4) for _, v in added], added
    if choice < 0.97:
        connection.execute("UPDATE t SET note = 'seen' WHERE k = %s", [key])
        return [], []
    connection.execute("LOCK t1")
    removed = rows(connection, "SELECT k, v FROM t1")
    connection.execute("TRUNCATE t1")
    return removed, []


def write(cluster, database, seed, writer):
    """Returns the changes and the events of each transaction that committed, by its number."""
    generator = random.Random(seed * WRITERS + writer)
    done = {}
    with connect(cluster, database) as connection:
        connection.execute("SET deadlock_timeout = '10ms'")
        for number in range(writer * TRANSACTIONS, (writer + 1) * TRANSACTIONS):
            events = [(10 * number + i, generator.randrange(KEYS))
                      for i in range(generator.randrange(4))]
            try:
                with connection.transaction():
                    connection.execute("INSERT INTO marks VALUES (%s)", [number])
                    for event in events:
                        connection.execute("INSERT INTO s VALUES (to_timestamp(%s), %s, %s)",
                                           [number % TRANSACTIONS * 10 + generator.randrange(99),
                                            *event])
                    changes = [change(connection, generator) for _ in range(generator.randrange(3))]
            except (psycopg.errors.DeadlockDetected, psycopg.errors.SerializationFailure):
                continue
            done[number] = changes, events
    return done


def disturb(db, generator):
    view = generator.choice(list(VIEWS))
    cql(db, f"ALTER CONTINUOUS VIEW {view} {generator.choice(['PAUSE', 'RESUME'])}")
    if generator.random() < 0.15:
        db.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                   "WHERE backend_type = %s AND datname = current_database()", [WORKER])
    db.execute("SELECT pg_sleep(0.01)")


def replay(transactions, waits, results_of):
    table, expected, waiting = Counter(), Counter(), []
    for changes, events in transactions:
        for removed, added in changes:
            table.subtract(removed)
            table.update(added)
        tried, waiting = waiting + events, []
        for number, key in tried:
            expected.update((number, result) for result in results_of(values_of(table, key)))
            if waits and not values_of(table, key):
                waiting.append((number, key))
    return expected


@each_seed(2)
def test_lookups_match_a_replay_of_the_order(db, shared_cluster, seed):
    generator = random.Random(seed)
    db.execute(SCHEMA)
    if seed % 2 == 0:
        db.execute("CREATE INDEX ON t (k)")
        for setting in "enable_seqscan", "jit":
            db.execute(f"ALTER DATABASE {db.info.dbname} SET {setting} = off")
    cql(db, """CREATE STREAM s (ts timestamptz, id int, k int)
                   WITH (event_time = ts, lateness = '1 min');
               CREATE STREAM marks (number int);
               CREATE CONTINUOUS VIEW placed AS SELECT ISTREAM(number) FROM marks""")
    for name, (query, waits, _) in VIEWS.items():
        cql(db, f"""CREATE CONTINUOUS VIEW {name} (id, v)
                    WITH (lookup_wait = '{int(waits)} day') AS {query}""")
    cql(db, "ALTER CONTINUOUS VIEW joined PAUSE")

    with ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(write, shared_cluster, db.info.dbname, seed, writer)
                   for writer in range(WRITERS)]
        while not all(writer.done() for writer in writers):
            disturb(db, generator)
    done = {number: work for writer in writers for number, work in writer.result().items()}
    db.execute("VACUUM t")
    db.execute("SELECT stream.advance('s', to_timestamp(9999))")
    for name in VIEWS:
        cql(db, f"ALTER CONTINUOUS VIEW {name} RESUME")
    sync(db)

    assert rows(db, "SELECT name::text, last_error FROM stream.views "
                    "WHERE status = 'failed' OR late + failed > 0") == []
    order = [done[number] for number, in rows(db, "SELECT number FROM placed ORDER BY stream_seq")]
    assert len(order) == len(done)
    for name, (_, waits, results_of) in VIEWS.items():
        assert Counter(rows(db, f"TABLE {name}")) == replay(order, waits, results_of), name
