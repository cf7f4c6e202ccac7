"""A month of flights, sent as they really left, with the scheduled time as event time.

Delays make the disorder.  Each minute's departures are one transaction, and the
hourly weather is a second stream.  Both are sent twice: to streams and views
with options that make events late, and to those in the schema defaults, which
have none.  The files are found by support/real_data.py.
"""

from typing import NamedTuple

import pytest

from support import connect, cql, create_database, rows, sync, value
from support.model_time_cases import sessions_of
from support.real_data import DATA, FLIGHTS, WEATHER_COLUMNS, assert_same, needs_data

pytestmark = [needs_data, pytest.mark.slow]

ZONE = "AT TIME ZONE 'America/New_York'"
LATENESS = "15 min"
COLUMNS = "id int, ts timestamptz, origin text, k text, v int"  # k is the route, v the delay
WEATHER = "ts timestamptz, origin text, visib numeric"

# clock is that of the stream flights just before the flight is sent.
PREPARE = f"""
    CREATE TABLE departed AS
        SELECT (row_number() OVER (ORDER BY actual, ts, carrier, flight))::int AS id, ts, origin,
               origin || '-' || dest AS k, dep_delay AS v, actual,
               max(ts) OVER (ORDER BY actual GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
                   - interval '{LATENESS}' AS clock
        FROM (SELECT ts {ZONE} AS ts, ts {ZONE} + dep_delay * interval '1 min' AS actual,
                     origin, dest, carrier, flight, dep_delay
              FROM flight_file WHERE dep_time IS NOT NULL) f;
    CREATE TABLE observed AS
        SELECT time_hour AS ts, origin, visib FROM weather_file WHERE month = 1;
    CREATE INDEX ON departed (actual, id);
    CREATE INDEX ON departed (k, ts);
    CREATE INDEX ON observed (ts);
    ANALYZE departed, observed"""

REPLAY = """
    DO $$ DECLARE minute timestamptz; BEGIN
        FOR minute IN SELECT actual FROM departed UNION SELECT ts FROM observed ORDER BY 1 LOOP
            INSERT INTO weather SELECT * FROM observed WHERE ts = minute;
            INSERT INTO defaults.weather SELECT * FROM observed WHERE ts = minute;
            INSERT INTO flights
                SELECT id, ts, origin, k, v FROM departed WHERE actual = minute ORDER BY id;
            INSERT INTO defaults.flights
                SELECT id, ts, origin, k, v FROM departed WHERE actual = minute ORDER BY id;
            COMMIT;
        END LOOP;
        PERFORM stream.advance('flights', '2013-03-01'), stream.advance('weather', '2013-03-01');
    END $$"""


class Case(NamedTuple):
    query: str
    plain: str  # over a, the flights that were not late
    may_be_late: str  # a condition on the straggler d
    counted: str = "count(*)"  # over the view: how many flights it has counted
    options: str = "grace = '1 hour'"


DAILY = """SELECT origin, window_start, count(*) AS n, avg(v) AS mean FROM {}
           GROUP BY origin, window_start"""
BURSTS = "SELECT k, window_start, window_end, count(*) AS n, max(v) FROM {} GROUP BY 1, 2, 3"
FRAMES = """SELECT id, lag(v) OVER w, lead(v) OVER w, avg(v) OVER w, first_value(id) OVER w
            FROM {} WINDOW w AS (PARTITION BY k ORDER BY {} ROWS 9 PRECEDING)"""
LAST_DAY = """SELECT id, count(*) OVER w, max(v) OVER w
              FROM {} WINDOW w AS (PARTITION BY k ORDER BY ts RANGE '24 hours' PRECEDING)"""
FOG = """SELECT f.id, w.visib FROM {} f LEFT JOIN {} w ON w.origin = f.origin AND w.visib < 5
         AND w.ts > f.ts - interval '1 hour' AND w.ts <= f.ts"""
LAST_CHANCE = """SELECT id FROM {0} f WHERE NOT EXISTS (
                     SELECT FROM {0} n
                     WHERE n.k = f.k AND n.ts > f.ts AND n.ts <= f.ts + interval '3 hours')"""
PAST_GRACE = "d.ts + interval '1 hour' <= d.clock"
OVERTAKEN = "EXISTS (SELECT FROM departed WHERE k = d.k AND id < d.id AND ts {} d.ts)"

CASES = {
    "days": Case(
        DAILY.format(f"flights [TUMBLE 1 DAY {ZONE}]"),
        DAILY.format(f"(SELECT *, date_trunc('day', ts {ZONE}) {ZONE} AS window_start FROM a) a"),
        f"(date_trunc('day', d.ts {ZONE}) + interval '25 hours') {ZONE} <= d.clock", "sum(n)"),
    "sessions": Case(BURSTS.format("flights [SESSION GAP 90 MINUTES PARTITION BY k]"),
                     BURSTS.format(f"{sessions_of(5400)} s"), PAST_GRACE, "sum(n)"),
    "final_sessions": Case(
        BURSTS.format("flights [SESSION GAP 90 MINUTES PARTITION BY k]"),
        BURSTS.format(f"{sessions_of(5400)} s"),
        """d.ts + interval '90 min' <= d.clock OR EXISTS (
               SELECT FROM departed WHERE k = d.k AND id < d.id
               AND ts > d.ts - interval '90 min' AND ts + interval '90 min' <= d.clock)""",
        "sum(n)", "emit = 'final'"),
    "last_ten": Case(FRAMES.format("flights", "ts"), FRAMES.format("a", "ts, id"),
                     OVERTAKEN.format(">")),
    "last_day": Case(LAST_DAY.format("flights"), LAST_DAY.format("a"),
                     f"{PAST_GRACE} OR {OVERTAKEN.format('>=')}"),
    "fog": Case(FOG.format("flights", "weather"), FOG.format("a", "observed"), PAST_GRACE),
    "last_chance": Case(LAST_CHANCE.format("flights"), LAST_CHANCE.format("a"), PAST_GRACE, None),
    "latest_weather": Case(
        """SELECT f.id, w.ts, w.visib
           FROM flights f ASOF LEFT JOIN weather w ON w.origin = f.origin AND w.ts <= f.ts""",
        """SELECT a.id, w.ts, w.visib FROM a LEFT JOIN LATERAL (
               SELECT * FROM observed WHERE origin = a.origin AND ts <= a.ts
               ORDER BY ts DESC LIMIT 1) w ON true""",
        "EXISTS (SELECT FROM observed WHERE origin = d.origin AND ts > d.ts AND ts <= d.clock)"),
}

HOURS = """SELECT origin, window_start, count(*), count(DISTINCT k) AS routes,
                  percentile_disc(0.9) WITHIN GROUP (ORDER BY v) FROM {} GROUP BY 1, 2"""
CORRECTED = {name: case[:2] for name, case in CASES.items() if "emit" not in case.options} | {
    "hours": (HOURS.format("flights [HOP 3 HOURS EVERY 1 HOUR]"), HOURS.format("""(
        SELECT *, date_bin('1 hour', ts, 'epoch') - back * interval '1 hour' AS window_start
        FROM a, generate_series(0, 2) back) a"""))}


@pytest.fixture(scope="module")
def replayed(shared_cluster):
    with create_database(shared_cluster, "flights") as db:
        db.execute(f"""CREATE TABLE flight_file ({FLIGHTS.columns});
                       CREATE TABLE weather_file ({WEATHER_COLUMNS})""")
        shared_cluster.psql(
            f"\\copy flight_file FROM '{DATA / FLIGHTS.file}' CSV HEADER\n"
            f"\\copy weather_file FROM '{DATA / 'nyc_weather_2013.csv'}' CSV HEADER NULL 'NA'",
            database="flights")
        db.execute(PREPARE)
        cql(db, f"""
            CREATE STREAM flights ({COLUMNS}) WITH (event_time = ts, lateness = '{LATENESS}');
            CREATE STREAM weather ({WEATHER}) WITH (event_time = ts, lateness = '0')""")
        for name, case in CASES.items():
            cql(db, f"CREATE CONTINUOUS VIEW {name} WITH ({case.options}) AS {case.query}")
        db.execute("CREATE SCHEMA defaults; SET search_path = defaults")
        cql(db, f"""
            CREATE STREAM flights ({COLUMNS}) WITH (event_time = ts);
            CREATE STREAM weather ({WEATHER}) WITH (event_time = ts)""")
        for name, (query, _) in CORRECTED.items():
            cql(db, f"CREATE CONTINUOUS VIEW {name} AS {query}")
        db.execute("RESET search_path")
        db.execute(REPLAY)
        sync(db)
        yield db
    with connect(shared_cluster) as admin:
        admin.execute("DROP DATABASE flights WITH (FORCE)")


@pytest.mark.parametrize("name", CASES)
def test_flights_in_order_of_departure(replayed, name):
    db, case = replayed, CASES[name]
    db.execute(f"""CREATE TABLE {name}_late AS SELECT (event->>'id')::int AS id FROM stream.rejects
                   WHERE name = '{name}'::regclass AND reason = 'late';
                   ANALYZE {name}_late""")
    [(late, stragglers, sent)] = rows(db, f"""
        SELECT count(l.id), count(*) FILTER (WHERE ts <= clock), count(*)
        FROM departed LEFT JOIN {name}_late l USING (id)""")
    assert rows(db, f"""SELECT status, incremental, late, failed FROM stream.views
                        WHERE name = '{name}'::regclass""") == [("running", True, late, 0)]
    assert sent == 26_483
    assert 0 < late < stragglers
    assert rows(db, f"""SELECT d.* FROM departed d JOIN {name}_late USING (id)
                        WHERE (d.ts <= d.clock AND ({case.may_be_late})) IS NOT TRUE
                        LIMIT 5""") == []
    if case.counted:
        assert value(db, f"SELECT {case.counted} FROM {name}") + late == sent
    assert_same(db, f"TABLE {name}", f"""
        WITH a AS (SELECT * FROM departed WHERE id NOT IN (TABLE {name}_late)) {case.plain}""")


@pytest.mark.parametrize("name", CORRECTED)
def test_every_flight_counts_by_default(replayed, name):
    assert rows(replayed, f"""SELECT status, incremental, late, failed FROM stream.views
                              WHERE name = 'defaults.{name}'::regclass""") == [
        ("running", True, 0, 0)]
    assert_same(replayed, f"TABLE defaults.{name}",
                f"WITH a AS (TABLE departed) {CORRECTED[name][1]}")
