"""Real measurements, loaded with \\copy, give the same windows and joins as plain SQL."""

import pytest

from support import cql, rows, sync
from support.real_data import DATA, FLIGHTS, TEMPERATURE, WEATHER_COLUMNS, assert_same, needs_data

pytestmark = [needs_data, pytest.mark.slow]


@pytest.fixture(params=[TEMPERATURE, FLIGHTS], ids=["temperature", "flights"])
def dataset(request):
    return request.param


@pytest.fixture
def load(db, shared_cluster, dataset):
    """Create the view v, then load the file into the stream s and the table plain."""
    def run(query):
        cql(db, f"""CREATE TABLE plain ({dataset.columns});
                    CREATE INDEX ON plain (ts);
                    CREATE STREAM s ({dataset.columns}) WITH (event_time = ts);
                    CREATE CONTINUOUS VIEW v AS {query}""")
        for table in ("plain", "s"):
            shared_cluster.psql(f"\\copy {table} FROM '{DATA / dataset.file}' CSV HEADER",
                                database=db.info.dbname)
        db.execute("ANALYZE plain")
        sync(db)
        assert rows(db, "SELECT status, late, failed FROM stream.views") == [("running", 0, 0)]
    return run


def test_hourly(db, dataset, load):
    targets = f"{dataset.key} AS key, {dataset.aggregates}"
    load(f"SELECT window_start, {targets} FROM s [TUMBLE 1 HOUR] GROUP BY 1, 2")
    assert_same(db, "TABLE v", f"SELECT date_trunc('hour', ts), {targets} FROM plain GROUP BY 1, 2")


def test_hopping(db, dataset, load):
    targets = f"{dataset.key} AS key, {dataset.aggregates}"
    load(f"SELECT window_start, {targets} FROM s [HOP 1 HOUR EVERY 15 MINUTES] GROUP BY 1, 2")
    assert_same(db, "TABLE v", f"""
        SELECT date_bin('15 min', ts, '1970-01-01') - hops * interval '15 min', {targets}
        FROM plain, generate_series(0, 3) hops GROUP BY 1, 2""")


def test_sliding_at_every_arrival_and_expiry(db, dataset, load):
    load(f"SELECT RSTREAM({dataset.aggregates}) FROM s [RANGE 47 MINUTES]")
    assert_same(db, "TABLE v", f"""
        SELECT answer.*, row_number() OVER (ORDER BY instant), instant
        FROM (SELECT ts FROM plain UNION SELECT ts + '47 min' FROM plain) instants (instant),
             LATERAL (SELECT {dataset.aggregates} FROM plain
                      WHERE ts > instant - interval '47 min' AND ts <= instant) answer
        WHERE instant <= (SELECT max(ts) FROM plain)""")


def test_sliding_day(db, dataset, load):
    targets = f"{dataset.key} AS key, {dataset.aggregates}"
    load(f"SELECT {targets} FROM s [RANGE 1 DAY] GROUP BY 1")
    assert_same(db, "TABLE v", f"""
        SELECT {targets} FROM plain
        WHERE ts > (SELECT max(ts) FROM plain) - interval '1 day' GROUP BY 1""")


@pytest.fixture
def load_airports(db, shared_cluster):
    """Create the view v, then load the tables flights and weather, and a stream beside each."""
    def run(query):
        cql(db, f"""CREATE TABLE flights ({FLIGHTS.columns});
                    CREATE TABLE weather ({WEATHER_COLUMNS});
                    CREATE INDEX ON weather (origin, ts);
                    CREATE STREAM departures ({FLIGHTS.columns}) WITH (event_time = ts);
                    CREATE STREAM readings ({WEATHER_COLUMNS}) WITH (event_time = ts);
                    CREATE CONTINUOUS VIEW v AS {query}""")
        for file, null, relations in (("nyc_weather_2013.csv", "NA", ("weather", "readings")),
                                      (FLIGHTS.file, "", ("flights", "departures"))):
            for relation in relations:
                shared_cluster.psql(
                    f"\\copy {relation} FROM '{DATA / file}' CSV HEADER NULL '{null}'",
                    database=db.info.dbname)
        db.execute("ANALYZE flights, weather")
        sync(db)
        assert rows(db, "SELECT status, incremental, late, failed FROM stream.views") == [
            ("running", True, 0, 0)]
    return run


def delays_by_visibility(flights):
    """A few hours have no reading, and their flights count under NULL."""
    return f"""
        SELECT f.origin, w.visib, count(*) AS n, avg(f.dep_delay) AS mean, min(w.temp) AS coldest,
               count(DISTINCT f.dest) AS places
        FROM {flights} f LEFT JOIN weather w
          ON w.origin = f.origin AND w.ts = date_trunc('hour', f.ts)
        GROUP BY f.origin, w.visib"""


def test_flights_meet_the_weather_in_sliding_windows(db, load_airports):
    pair = "f.carrier, f.flight, f.ts AS scheduled, w.ts AS measured, w.temp, w.wind_speed"
    load_airports(f"""SELECT ISTREAM({pair}) FROM departures [RANGE 20 MINUTES] f
                      JOIN readings [RANGE 1 HOUR] w ON w.origin = f.origin""")
    # A pair appears with the later of its rows, if the other has not left its window by then.
    assert_same(db, """SELECT carrier, flight, scheduled, measured, temp, wind_speed, stream_time
                       FROM v""", f"""
        SELECT {pair}, greatest(f.ts, w.ts) FROM flights f JOIN weather w ON w.origin = f.origin
          AND w.ts > f.ts - interval '1 hour' AND w.ts < f.ts + interval '20 min'
        WHERE w.ts <= (SELECT max(ts) FROM flights)""")


def test_flights_meet_the_weather_hour_by_hour(db, load_airports):
    targets = "f.origin, w.temp, count(*) AS n, avg(f.dep_delay) AS mean"
    load_airports(f"""
        SELECT f.window_start, {targets} FROM departures [TUMBLE 1 HOUR] f
        JOIN readings [TUMBLE 1 HOUR] w ON w.origin = f.origin AND w.window_start = f.window_start
        GROUP BY 1, 2, 3""")
    assert_same(db, "TABLE v", f"""
        SELECT w.ts, {targets} FROM flights f
        JOIN weather w ON w.origin = f.origin AND w.ts = date_trunc('hour', f.ts)
        GROUP BY 1, 2, 3""")


def test_flights_and_weather_as_tables(db, load_airports):
    query = delays_by_visibility("flights")
    load_airports(query)
    assert_same(db, "TABLE v", query)
    for change in ("DELETE FROM flights WHERE dep_time IS NULL",
                   "UPDATE weather SET visib = round(visib), temp = temp - 1 WHERE precip > 0",
                   "DELETE FROM weather WHERE origin = 'JFK' AND day % 2 = 0",
                   "UPDATE flights SET origin = 'LGA' WHERE carrier = 'B6'"):
        assert db.execute(change).rowcount > 0
        sync(db)
        assert_same(db, "TABLE v", query)


def test_flights_look_the_weather_up(db, load_airports):
    load_airports(delays_by_visibility("departures"))
    db.execute(f"CREATE TABLE expected AS {delays_by_visibility('flights')}")
    assert_same(db, "TABLE v", "TABLE expected")

    db.execute("UPDATE weather SET visib = 0")
    sync(db)
    assert_same(db, "TABLE v", "TABLE expected")
