"""Views over tables keep up: with logical replication, with busy writers, and across a restore."""

import itertools
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random

import pytest

from support import connect, cql, create_database, rows, run_client, sync, value, wait_until
from support.dumps import copy_in_parallel, copy_plain, new_target
from support.model_output import assert_same_bags


def create_views(db, queries):
    for name, query in queries.items():
        cql(db, f"CREATE CONTINUOUS VIEW {name} AS {query}")


def assert_current(db, queries):
    sync(db)
    assert rows(db, """SELECT name::text, status, failed, last_error FROM stream.views
                       WHERE status <> 'running' OR failed > 0""") == []
    for name, query in queries.items():
        assert_same_bags(rows(db, f"TABLE {name}"), rows(db, query), name)


def changes(db, view, columns):
    """The rows of a CHANGES view, each with stream_diff first."""
    found = rows(db, f"SELECT stream_seq, stream_diff, {columns} FROM {view} ORDER BY stream_seq")
    assert [row[0] for row in found] == list(range(1, len(found) + 1))
    return [row[1:] for row in found]


def net(signed_rows):
    bag = Counter()
    for diff, *row in signed_rows:
        bag[tuple(row)] += diff
    assert min(bag.values(), default=0) >= 0
    return bag.elements()


# Logical replication

REPLICATED_VIEWS = {
    "stock": "SELECT * FROM items",
    "tagged": """SELECT tag, count(*), sum(price) FROM tags LEFT JOIN items ON id = item
                 GROUP BY tag"""}


def test_rows_applied_by_logical_replication(new_cluster):
    publisher = new_cluster({"fsync": "off", "wal_level": "logical"})
    subscriber = new_cluster({"fsync": "off", "wal_retrieve_retry_interval": "20ms"})
    with connect(publisher) as source, create_database(subscriber, "app") as db:
        source.execute("""
            CREATE TABLE items (id int PRIMARY KEY, price int);
            CREATE TABLE tags (item int, tag text);
            ALTER TABLE tags REPLICA IDENTITY FULL;
            CREATE TABLE marks (mark int PRIMARY KEY);
            INSERT INTO items SELECT i, i FROM generate_series(1, 2000) i;
            INSERT INTO tags SELECT i % 40, 'tag ' || i % 3 FROM generate_series(1, 300) i;
            CREATE PUBLICATION everything FOR ALL TABLES""")
        db.execute("""
            CREATE TABLE items (id int PRIMARY KEY, price int) PARTITION BY RANGE (id);
            CREATE TABLE early_items PARTITION OF items FOR VALUES FROM (0) TO (1000);
            CREATE TABLE late_items PARTITION OF items DEFAULT;
            CREATE TABLE tags (item int, tag text);
            CREATE TABLE marks (mark int PRIMARY KEY)""")
        create_views(db, {**REPLICATED_VIEWS, "feed": "SELECT CHANGES(*) FROM tags"})
        sync(db)
        db.execute(f"CREATE SUBSCRIPTION everything CONNECTION '{publisher.conninfo()}'"
                   " PUBLICATION everything")
        wait_until(lambda: value(db, """SELECT bool_and(srsubstate IN ('s', 'r'))
                                        FROM pg_subscription_rel"""))
        marks = itertools.count()

        def assert_replicated():
            source.execute("INSERT INTO marks VALUES (%s)", [mark := next(marks)])
            wait_until(lambda: rows(db, "SELECT 1 FROM marks WHERE mark = %s", [mark]))
            sync(db)
            for name, query in REPLICATED_VIEWS.items():
                assert_same_bags(rows(db, f"TABLE {name}"), rows(source, query), name)
            assert_same_bags(net(changes(db, "feed", "item, tag")), rows(source, "TABLE tags"),
                             "feed")

        assert_replicated()
        assert value(db, "SELECT count(*) FROM stock") == 2000
        for statement in (
                "INSERT INTO items VALUES (0, 5); INSERT INTO tags VALUES (0, NULL), (0, NULL)",
                "UPDATE items SET price = price * 2 WHERE id % 3 = 0",
                "UPDATE items SET id = id + 5000 WHERE id BETWEEN 10 AND 20",  # to late_items
                "UPDATE tags SET tag = 'other' WHERE item < 5",
                "DELETE FROM tags WHERE ctid = (SELECT min(ctid) FROM tags WHERE item = 7)",
                "DELETE FROM items WHERE id % 2 = 1",
                "TRUNCATE items",
                "INSERT INTO items VALUES (1, 1); TRUNCATE tags; INSERT INTO tags VALUES (1, 'a')"):
            source.execute(statement)
            assert_replicated()
        assert rows(db, "TABLE tagged") == [("a", 1, 1)]


# Busy writers

WRITERS = 3
ACCOUNTS = 6000
BUSY_ACCOUNTS = 60


def create_accounts(db):
    db.execute(f"""
        CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance int, version int);
        INSERT INTO accounts SELECT i, i % 7, 100, 0 FROM generate_series(0, {ACCOUNTS - 1}) i""")


@contextmanager
def busy_writers(cluster, database):
    """Yields a function that waits for so many more transactions from each writer.

    A transaction moves money between two accounts, and adds 1 to the version of both.
    """
    done = threading.Event()
    counts = [0] * WRITERS

    def write(number):
        random = Random(number)
        # Spread over the table, and not shared with another writer.
        own = range(number, ACCOUNTS, ACCOUNTS * WRITERS // BUSY_ACCOUNTS)
        with connect(cluster, database) as db:
            while not done.is_set():
                payer, payee = random.sample(own, 2)
                with db.transaction(force_rollback=random.random() < 0.1):
                    db.execute("""UPDATE accounts SET balance = balance - 1, version = version + 1
                                  WHERE id = %s""", [payer])
                    old = rows(db, "DELETE FROM accounts WHERE id = %s RETURNING *", [payee])[0]
                    db.execute("INSERT INTO accounts VALUES (%s, %s, %s + 1, %s + 1)", old)
                counts[number] += 1

    def wait_for(more):
        goals = [count + more for count in counts]
        wait_until(lambda: any(writer.done() for writer in writers)
                   or all(count >= goal for count, goal in zip(counts, goals)))

    with ThreadPoolExecutor(WRITERS) as pool:
        writers = [pool.submit(write, number) for number in range(WRITERS)]
        try:
            wait_for(1)
            yield wait_for
        finally:
            done.set()
            for writer in writers:
                writer.result()


def versions(db):
    return dict(rows(db, "SELECT id, version FROM accounts"))


def test_new_tables_fill_while_writers_run(shared_cluster, db):
    create_accounts(db)
    shapes = ["SELECT * FROM accounts",
              "SELECT branch, count(*), sum(version) FROM accounts GROUP BY branch",
              """SELECT a.id, a.version + b.version AS versions
                 FROM accounts a JOIN accounts b ON b.id = a.id + 1"""]
    queries = {f"v{i}": query for i, query in enumerate(shapes * 2)}
    with busy_writers(shared_cluster, db.info.dbname) as wait_for:
        for name, query in queries.items():
            create_views(db, {name: query})
            wait_for(15)
    assert_current(db, queries)


def test_new_feeds_have_every_later_transaction_once(shared_cluster, db):
    create_accounts(db)
    bounds = {}
    with busy_writers(shared_cluster, db.info.dbname) as wait_for:
        for name in ("first_feed", "second_feed", "third_feed"):
            before = versions(db)
            create_views(db, {name: "SELECT CHANGES(id, version) FROM accounts"})
            bounds[name] = before, versions(db)
            wait_for(30)
    sync(db)

    final = versions(db)
    for name, (before, after) in bounds.items():
        assert after != final
        histories = defaultdict(list)
        for diff, id, version in changes(db, name, "id, version"):
            histories[id].append((diff, version))
        assert histories.keys() == final.keys()
        for id, history in histories.items():
            first = history[0][1]
            assert before[id] <= first <= after[id], f"{name} starts account {id} elsewhere"
            every_version = [(diff, v) for v in range(first, final[id] + 1) for diff in (1, -1)]
            assert history == every_version[:-1], f"{name}, account {id}"


def test_one_snapshot_sees_views_on_views_at_one_point(shared_cluster, db):
    create_accounts(db)
    queries = {
        "branches": """SELECT branch, sum(balance) AS balance, sum(version) AS version
                       FROM accounts GROUP BY branch""",
        "bank": "SELECT sum(balance) AS balance, sum(version) AS version FROM branches",
        "used": "SELECT * FROM accounts WHERE version > 0",
        "difference": "SELECT version - (SELECT coalesce(sum(version), 0) FROM used) AS d FROM bank"
    }
    create_views(db, {**queries, "feed": "SELECT CHANGES(version) FROM bank"})
    sync(db)
    points = set()

    def enough_points_seen():
        balance, difference, *seen = rows(db, """
            SELECT balance, (TABLE difference), version, (SELECT sum(version) FROM branches),
                   (SELECT coalesce(sum(version), 0) FROM used),
                   (SELECT version FROM feed ORDER BY stream_seq DESC LIMIT 1)
            FROM bank""")[0]
        assert len(set(seen)) == 1, f"bank, branches, used and feed are at {seen}"
        assert (balance, difference) == (100 * ACCOUNTS, 0)
        points.add(seen[0])
        return len(points) >= 100

    with busy_writers(shared_cluster, db.info.dbname):
        wait_until(enough_points_seen)
    assert_current(db, queries)


# Dumps

SHOP_VIEWS = {
    "spending": """SELECT name, count(id) AS orders, sum(amount) AS amount
                   FROM customers LEFT JOIN orders USING (customer) GROUP BY name""",
    "best": "SELECT name, amount FROM spending ORDER BY amount DESC NULLS LAST, name LIMIT 2",
    "paused": "SELECT customer, max(amount) FROM orders GROUP BY customer"}

# Views on the derived streams, and their answers from plain tables.
DERIVED_ANSWERS = {
    "placed_total": "SELECT count(*), sum(amount) FROM every_amount",
    "large_clicks": "SELECT count(*), sum(step) FROM clicks WHERE step > 1"}


def create_shop(db):
    cql(db, """
        CREATE TABLE customers (unused int, customer int PRIMARY KEY, name text);
        ALTER TABLE customers DROP unused;
        INSERT INTO customers VALUES (0, 'Ada'), (1, 'Ben'), (2, 'Cy'), (3, 'Di');
        CREATE TABLE orders (id int, customer int, amount int) PARTITION BY LIST (customer);
        CREATE TABLE first_orders PARTITION OF orders FOR VALUES IN (0);
        CREATE TABLE other_orders PARTITION OF orders DEFAULT;
        CREATE TABLE every_amount (amount int);
        CREATE STREAM clicks (step int)""")
    create_views(db, {**SHOP_VIEWS, "feed": "SELECT CHANGES(*) FROM orders"})
    cql(db, """
        CREATE STREAM placed AS SELECT ISTREAM(id, amount) FROM orders;
        CREATE CONTINUOUS VIEW placed_total AS SELECT count(*), sum(amount) FROM placed;
        CREATE STREAM large AS SELECT step FROM clicks WHERE step > 1;
        CREATE CONTINUOUS VIEW large_clicks AS SELECT count(*), sum(step) FROM large""")


def trade(db, *steps):
    """Each step adds two orders, and changes and removes orders of the step before."""
    for step in steps:
        db.execute(f"""
            WITH added AS (INSERT INTO orders SELECT i, i % 3, 10 * i
                           FROM generate_series({2 * step}, {2 * step + 1}) i RETURNING amount),
                 changed AS (UPDATE orders SET amount = amount + 1, customer = (customer + 1) % 3
                             WHERE id = {2 * step - 1} RETURNING amount)
            INSERT INTO every_amount TABLE added UNION ALL TABLE changed;
            DELETE FROM orders WHERE id = {2 * step - 2};
            INSERT INTO customers VALUES ({step % 3}, 'Customer {step}')
                ON CONFLICT (customer) DO UPDATE SET name = excluded.name;
            INSERT INTO clicks VALUES ({step})""")


def assert_shop_current(db):
    assert_current(db, {**SHOP_VIEWS, **DERIVED_ANSWERS})
    assert_same_bags(rows(db, "SELECT amount FROM placed"), rows(db, "TABLE every_amount"),
                     "placed")
    assert_same_bags(net(feed(db)), rows(db, "TABLE orders"), "feed")


def feed(db):
    return changes(db, "feed", "id, customer, amount")


def trade_with_one_view_paused(db):
    """Leaves captured changes that a dump must carry."""
    trade(db, 1, 2)
    sync(db)
    cql(db, "ALTER CONTINUOUS VIEW paused PAUSE")
    trade(db, 3, 4)
    sync(db)


def assert_carries_on(db, dumped_feed):
    cql(db, "ALTER CONTINUOUS VIEW paused RESUME")
    assert_shop_current(db)
    assert feed(db) == dumped_feed
    trade(db, 5, 6)
    assert_shop_current(db)
    # A step adds three rows and removes two.
    assert len(feed(db)) == len(dumped_feed) + 2 * 5
    db.execute("TRUNCATE orders")
    assert_shop_current(db)


@pytest.mark.parametrize("copy", [copy_plain, copy_in_parallel])
def test_views_over_tables_carry_on_after_a_restore(new_cluster, tmp_path, copy):
    source, target = new_cluster({"fsync": "off"}), new_target(new_cluster)
    with create_database(source, "app") as db:
        create_shop(db)
        trade_with_one_view_paused(db)
        dumped_feed = feed(db)
    copy(source, target, tmp_path)
    with connect(target, "app") as db:
        assert_carries_on(db, dumped_feed)


def test_restore_over_running_views_takes_them_back_with_their_tables(new_cluster, tmp_path):
    cluster = new_cluster({"fsync": "off"})
    with create_database(cluster, "app") as db:
        create_shop(db)
        trade_with_one_view_paused(db)
        dumped_feed = feed(db)
        run_client(cluster, "app", "pg_dump", "--format=custom", "--file", tmp_path / "dump")
        trade(db, 20, 21)
        sync(db)
        run_client(cluster, "app", "pg_restore", "--clean", "--dbname=app", tmp_path / "dump")
    with connect(cluster, "app") as db:
        assert_carries_on(db, dumped_feed)


def test_views_over_tables_start_empty_after_a_schema_only_restore(new_cluster):
    source, target = new_cluster({"fsync": "off"}), new_target(new_cluster)
    with create_database(source, "app") as db:
        create_shop(db)
        trade(db, 1, 2)
        sync(db)
    target.psql(run_client(source, "app", "pg_dump", "--schema-only"), database="app")
    with connect(target, "app") as db:
        sync(db)
        assert feed(db) == []
        trade(db, 3, 4)
        assert_shop_current(db)
        assert value(db, "SELECT count(*) FROM placed") == 5
