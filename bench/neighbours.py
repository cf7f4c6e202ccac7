"""A small view's delay while another view of its stream fills, turns slow, hangs or fails."""

import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from bench.harness import Server, check, note, report

RETAINED = int(os.environ.get("NEIGHBOURS_EVENTS", 20_000_000))
LOADS = 20
KEYS = 100_000
RATE = 100  # inserts a second
TARGET = 0.1  # seconds, at the 99th percentile
RECOVERY = 5.0  # seconds, after which the target holds again
MEASURED = 4.0  # seconds that are measured after those
COMMAND_TARGET = 2.0

# An event's mood says what the function does with it.
MOODS = {"slow": 1, "hanging": 2, "spinning": 3, "failing": 4}
MOODY = """
CREATE OR REPLACE FUNCTION moody(mood int) RETURNS int STABLE LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_sleep(CASE mood WHEN 1 THEN 1 ELSE 1e6 END) WHERE mood IN (1, 2);
  WHILE mood = 3 LOOP END LOOP;
  IF mood = 4 THEN
    PERFORM FROM missing_table;
  END IF;
  RETURN mood;
END $$"""


@dataclass
class Probe:
    """For each insert: when it was due, how long it took, and when the small view showed it"""
    due: list[float] = field(default_factory=list)
    took: list[float] = field(default_factory=list)
    shown: list[float] = field(default_factory=list)

    def delays(self, after: float = 0) -> list[float]:
        return [shown - due for due, shown in zip(self.due, self.shown) if due >= after]

    def percentile(self, after: float = 0) -> float:
        return statistics.quantiles(self.delays(after), n=100, method="inclusive")[98]


def probe(server: Server, goes_on: Callable[[float], bool], mood: int = 0) -> Probe:
    """Insert on a timetable, whether the view keeps up or not, and poll it every millisecond."""
    before, result, start = server.value("TABLE small"), Probe(), time.perf_counter()
    sending = True
    while sending or len(result.shown) < len(result.due):
        now, due = time.perf_counter() - start, len(result.due) / RATE
        sending = sending and goes_on(now)
        if sending and due <= now:
            server.run(f"INSERT INTO events VALUES (now(), 0, {mood})")
            result.due.append(due)
            result.took.append(time.perf_counter() - start - now)
        else:
            time.sleep(0.001)
        shown = server.value("TABLE small") - before
        check(shown <= len(result.due) and now < due + 120, "neighbours, the small view")
        result.shown += [time.perf_counter() - start] * (shown - len(result.shown))
    return result


def probe_during(server: Server, statement: str, least: float, mood: int = 0,
                 ) -> tuple[Probe, float]:
    """Probe while another session runs a statement, and return that statement's time too."""
    with ThreadPoolExecutor() as pool:
        other = pool.submit(server.time_psql, statement)
        return probe(server, lambda now: now < least or not other.done(), mood), other.result()


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms"


def load(server: Server) -> None:
    """The events are 4 ms apart, and the last is of this moment."""
    server.cql("CREATE STREAM events (ts timestamptz, key int, mood int) "
               "WITH (event_time = ts, idle = 'off', retention = '1 day')")
    end, size = server.value("SELECT now()"), RETAINED // LOADS
    for first in range(0, RETAINED, size):
        server.run(f"""
            INSERT INTO events
            SELECT timestamptz '{end}' - ({RETAINED} - i) * interval '4 ms', i % {KEYS}, 0
            FROM (SELECT generate_series({first + 1}, {first + size})) AS numbers(i)""")
    server.cql("CREATE CONTINUOUS VIEW small WITH (start = 'now') AS SELECT count(*) FROM events")
    server.run(MOODY)
    server.settle()


def run_fill(server: Server, name: str, window: str, where: str) -> None:
    query = "SELECT key, count(*), max(ts) FROM events {} GROUP BY key"
    result, seconds = probe_during(server, f"""
        DO LANGUAGE cql $$ CREATE CONTINUOUS VIEW other AS {query.format(window)} $$;
        SELECT stream.sync('1 hour')""", least=2)
    server.sync()
    check(server.checksum("TABLE other") == server.checksum(query.format(where)), name)
    report(f"neighbours, {name}", milliseconds(result.percentile()), "< 100 ms",
           result.percentile() < TARGET,
           f"99th percentile; worst {milliseconds(max(result.delays()))}; "
           f"the fill took {seconds:.2f} s")
    server.cql("DROP CONTINUOUS VIEW other")


def run_mood(server: Server, name: str, mood: int) -> None:
    server.cql("""CREATE CONTINUOUS VIEW other WITH (start = 'now') AS
                  SELECT count(moody(mood)) FROM events""")
    server.sync()
    result = probe(server, lambda now: now < RECOVERY + MEASURED, mood)
    status = server.value("SELECT status FROM stream.views WHERE name = 'other'::regclass")
    check(status == ("failed" if name == "failing" else "catching_up"), f"{name} view is {status}")
    report(f"neighbours, {name}", milliseconds(result.percentile(RECOVERY)), "< 100 ms",
           result.percentile(RECOVERY) < TARGET,
           f"99th percentile after {RECOVERY:.0f} s; worst {milliseconds(max(result.delays()))}")

    verb, command = (("PAUSE", "ALTER CONTINUOUS VIEW other PAUSE") if name == "hanging"
                     else ("DROP", "DROP CONTINUOUS VIEW other"))
    result, seconds = probe_during(server, f"DO LANGUAGE cql $$ {command} $$", 0.1, mood)
    report(f"neighbours, {name}, {verb}", f"{seconds:.2f} s", "< 2 s", seconds < COMMAND_TARGET,
           f"the slowest insert meanwhile took {milliseconds(max(result.took))}")
    server.cql("DROP CONTINUOUS VIEW IF EXISTS other")


def run(server: Server) -> None:
    load(server)
    result = probe(server, lambda now: now < MEASURED)
    note("neighbours, none", milliseconds(result.percentile()),
         f"99th percentile; median {milliseconds(statistics.median(result.delays()))}")
    run_fill(server, f"fill of {RETAINED:,}", "", "")
    run_fill(server, "fill of a minute", "[RANGE 1 MINUTE]",
             "WHERE ts > (SELECT clock FROM stream.views WHERE name = 'other'::regclass) "
             "- interval '1 min'")
    for name, mood in MOODS.items():
        run_mood(server, name, mood)
    server.sync()
    check(server.value("TABLE small") == server.value("SELECT count(*) FROM events") - RETAINED,
          "neighbours, the small view")
