"""The worker's peak memory, with very many keys, a very large fill, and very wide state."""

import time

from bench.harness import Memory, Server, check, within

KEYS = 50_000_000
KEYS_PER_TRANSACTION = 500_000
REVISITS = 2_000_000
REVISITS_PER_TRANSACTION = 50_000
KEYS_KILOBYTES = 256 << 10

KILOBYTES = 64 << 10  # for the rest
TABLE_ROWS = 10_000_000
TEXTS = 10_000
TEXT_BYTES = 100_000
SKETCHES = 30_000


def time_transactions(server: Server, columns: str, events: int, each: int) -> float:
    start = time.perf_counter()
    for first in range(0, events, each):
        last = min(first + each, events) - 1
        server.run(f"INSERT INTO payments SELECT {columns} "
                   f"FROM generate_series({first}::bigint, {last}) i")
    server.sync()
    return time.perf_counter() - start


def run_many_keys(server: Server) -> None:
    # A prime step visits keys all over the range, and none twice.
    revisited = f"i * 2654435761 % {KEYS}"
    with within(server, memory := Memory(KEYS_KILOBYTES)):
        server.cql("""CREATE STREAM payments (account bigint, amount int);
                      CREATE CONTINUOUS VIEW result AS
                      SELECT account, count(*) AS n, sum(amount) AS total
                      FROM payments GROUP BY account""")
        load = time_transactions(server, "i, i % 1000", KEYS, KEYS_PER_TRANSACTION)
        revisit = time_transactions(server, f"{revisited}, 1", REVISITS, REVISITS_PER_TRANSACTION)
    server.check_views()
    check(server.value(f"""
        SELECT count(*) = {KEYS} AND sum(account) = {KEYS * (KEYS - 1) // 2}
           AND bool_and(n IN (1, 2) AND total = account % 1000 + n - 1) FROM result""")
          and server.checksum("SELECT account FROM result WHERE n = 2") == server.checksum(
              f"SELECT {revisited} FROM generate_series(0::bigint, {REVISITS - 1}) i"), "many keys")
    memory.report(f"{KEYS:,} keys", f"{KEYS / load:,.0f} new keys a second, "
                                    f"then {REVISITS / revisit:,.0f} old ones")


def run_feed(server: Server) -> None:
    """The changes of a table: its rows at the start, and then one update of them all."""
    server.run(f"""CREATE TABLE orders AS SELECT id, id % 1000 AS amount, md5(id::text) AS note
                   FROM generate_series(1, {TABLE_ROWS}) id""")
    with within(server, memory := Memory(KILOBYTES)):
        start = time.perf_counter()
        server.cql("CREATE CONTINUOUS VIEW feed AS SELECT CHANGES(*) FROM orders")
        server.sync()
        filled = time.perf_counter()
        server.run("UPDATE orders SET amount = amount + 1")
        server.sync()
        updated = time.perf_counter()
    server.check_views()
    row_hash = "hash_record_extended(ROW(id, amount, note), 0)::numeric"
    check(server.value(f"""SELECT count(*) = {3 * TABLE_ROWS} AND sum(stream_diff * {row_hash})
                                = (SELECT sum({row_hash}) FROM orders) FROM feed"""), "feed")
    server.cql("DROP CONTINUOUS VIEW feed; DROP TABLE orders")
    memory.report(f"CHANGES of {TABLE_ROWS:,} rows",
                  f"the fill {filled - start:.1f} s, an update of all {updated - filled:.1f} s")


def measure_wide(server: Server, name: str, streams: str, query: str, loads: list[str]) -> None:
    """Each load is one transaction."""
    with within(server, memory := Memory(KILOBYTES)):
        server.cql(f"{streams}; CREATE CONTINUOUS VIEW result AS "
                   + query.format(window="[UNBOUNDED]"))
        start = time.perf_counter()
        for load in loads:
            server.run(load)
            server.sync()
        seconds = time.perf_counter() - start
    server.check_views()
    check(server.checksum("TABLE result") == server.checksum(query.format(window="")), name)
    server.drop_streams()
    memory.report(name, f"{seconds:.1f} s")


def run_wide(server: Server) -> None:
    # Each text is a different stretch of one long string, which pglz cannot compress.
    noise = ("SELECT string_agg(md5(i::text), '') "
             f"FROM generate_series(0, {(TEXT_BYTES + TEXTS) // 32 + 1}) i")
    measure_wide(
        server, f"join of {TEXTS:,} long texts",
        "CREATE STREAM documents (id int, body text); CREATE STREAM readings (id int, salt text)",
        """SELECT d.id, md5(d.body || r.salt) AS digest
           FROM documents {window} d JOIN readings {window} r ON r.id = d.id""",
        [f"INSERT INTO documents SELECT i, substr(({noise}), i, {TEXT_BYTES}) "
         f"FROM generate_series(1, {TEXTS}) i",
         f"INSERT INTO readings SELECT i, i::text FROM generate_series(1, {TEXTS}) i"])
    # Each sketch takes 11 kB.  The second load meets them all again.
    measure_wide(
        server, f"{SKETCHES:,} sketches", "CREATE STREAM visits (site int, page int)",
        """SELECT site, stream.countmin_count(stream.countmin_agg(page, 0.01, 0.01), 0) AS home
           FROM visits GROUP BY site""",
        [f"INSERT INTO visits SELECT i % {SKETCHES}, i % 7 "
         f"FROM generate_series(1, {2 * SKETCHES}) i"] * 2)
