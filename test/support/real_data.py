"""Files of real measurements, read from ../shared/data or from the folder in STREAM_TEST_DATA."""

import os
from pathlib import Path
from typing import NamedTuple

import pytest

from support import rows, value
from tools.cluster import ROOT

DATA = Path(os.environ.get("STREAM_TEST_DATA", ROOT.parent / "shared" / "data"))

needs_data = pytest.mark.skipif(
    not DATA.is_dir(), reason=f"no real data in {DATA}; set STREAM_TEST_DATA to its folder")


class Dataset(NamedTuple):
    file: str
    columns: str  # ts is the event time
    key: str
    aggregates: str


TEMPERATURE = Dataset(
    "machine_temperature.csv", "ts timestamp, value numeric", "value > 80",
    """count(*) AS n, avg(value) AS mean, stddev(value) AS spread, min(value) AS low,
       max(value::float8) AS high""")

# The event time is the scheduled departure, so the file is out of order.  A cancelled flight has
# none, and counts at the start of its day.
FLIGHTS = Dataset(
    "nyc_flights_2013_01.csv",
    """year int, month int, day int, dep_time int, dep_delay int, arr_time int, arr_delay int,
       carrier text, flight int, origin text, dest text, air_time int, distance int,
       ts timestamp GENERATED ALWAYS AS (make_date(year, month, day) + make_interval(
           mins => coalesce((dep_time / 100 * 60 + dep_time % 100 - dep_delay + 1440) % 1440, 0)))
           STORED""",
    "origin",
    """count(*) AS n, avg(dep_delay) AS mean, max(arr_delay) AS worst, sum(distance) AS miles,
       count(DISTINCT dest) AS places, count(*) FILTER (WHERE dep_time IS NULL) AS cancelled""")

# Hourly readings at the three airports, for the whole year.  Like the flights', ts is local time.
WEATHER_COLUMNS = """
    origin text, year int, month int, day int, hour int, temp numeric, dewp numeric, humid numeric,
    wind_dir int, wind_speed float8, wind_gust float8, precip numeric, pressure numeric,
    visib numeric, time_hour timestamptz,
    ts timestamp GENERATED ALWAYS AS (make_date(year, month, day) + make_interval(hours => hour))
        STORED"""


def assert_same(db, actual, expected):
    assert value(db, f"SELECT count(*) FROM ({actual}) a") > 0
    assert rows(db, f"""WITH a AS ({actual}), e AS ({expected})
                        (SELECT 'missing', * FROM (TABLE e EXCEPT ALL TABLE a) m LIMIT 5) UNION ALL
                        (SELECT 'surplus', * FROM (TABLE a EXCEPT ALL TABLE e) s LIMIT 5)""") == []
