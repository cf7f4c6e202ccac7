"""Event times of type timestamp and date, which are local to their stream's time zone."""

import random
from collections import Counter
from datetime import datetime, timedelta, timezone

import psycopg
import pytest

from support import connect, cql, create_database, reload_views, rows, sync, value
from support.dumps import copy_plain, new_target

BERLIN, NEW_YORK = "Europe/Berlin", "America/New_York"
# Local midnights before the clocks go forward, and back
CHANGES = {BERLIN: [datetime(2025, 3, 30), datetime(2025, 10, 26)],
           NEW_YORK: [datetime(2025, 3, 9), datetime(2025, 11, 2)]}
each_change = pytest.mark.parametrize(
    "zone, day", [(zone, day) for zone in CHANGES for day in CHANGES[zone]], ids=str)


def zones(db):
    return dict(rows(db, "SELECT name::text, timezone FROM stream.streams"))


def create_sources(db, **sources):
    """Each is a stream, with a table of the same events whose name ends in _all."""
    for name, (type, zone) in sources.items():
        columns = f"(ts {type}, k int, id int)"
        cql(db, f"""CREATE STREAM {name} {columns} WITH (event_time = ts, timezone = '{zone}');
                    CREATE TABLE {name}_all {columns}""")


def send(db, name, events):
    for target in name, f"{name}_all":
        with db.cursor().copy(f"COPY {target} FROM STDIN") as copy:
            for event in events:
                copy.write_row(event)


def events_around(rng, day, hours, count):
    """Distinct local times in order, with those that the clocks skip or repeat."""
    seconds = sorted(rng.sample(range(-hours * 3600, hours * 3600), count))
    return [(day + timedelta(hours=2, seconds=s), rng.randrange(3), i)
            for i, s in enumerate(seconds)]


def send_in_pieces(db, rng, events, cuts):
    """Each stream's events before each cut are one transaction, shuffled."""
    for start, end in zip([datetime.min] + cuts, cuts + [datetime.max]):
        with db.transaction():
            for name, own in events.items():
                piece = [event for event in own if start <= event[0] < end]
                send(db, name, rng.sample(piece, len(piece)))
        sync(db)
        if end == cuts[len(cuts) // 2]:
            reload_views(db)


def close(db, *streams):
    for name in streams:
        db.execute("SELECT stream.advance(%s, '2026-01-01')", [name])
    sync(db)


def check(db, views):
    for name, plain in views.items():
        expected = Counter(rows(db, plain))
        assert expected and Counter(rows(db, f"TABLE {name}")) == expected, name
    assert rows(db, "SELECT name FROM stream.views WHERE late + failed > 0") == []


@pytest.mark.parametrize("zone", [BERLIN, NEW_YORK, "Etc/GMT-14"])
def test_the_present_is_the_present(db, zone):
    db.execute(f"SET TimeZone = '{zone}'")
    cql(db, """CREATE STREAM s (ts timestamp DEFAULT now()) WITH (event_time = ts);
               CREATE STREAM d (day date DEFAULT current_date) WITH (event_time = day);
               CREATE CONTINUOUS VIEW v AS SELECT count(*) FROM s [RANGE 5 MINUTES]""")
    db.execute("INSERT INTO s VALUES (now() - interval '2 hours'), (DEFAULT)")
    db.execute("INSERT INTO d DEFAULT VALUES")
    with pytest.raises(psycopg.errors.DatetimeFieldOverflow, match="too far in the future"):
        db.execute("INSERT INTO s VALUES (now() + interval '2 hours')")
    sync(db)
    assert rows(db, "TABLE v") == [(1,)]
    assert value(db, "SELECT count(*) FROM stream.window(NULL::s, interval '5 min')") == 1


def test_a_repeated_local_time_is_not_in_the_future(db):
    """In this zone the clocks go back by an hour, half an hour from now."""
    change = datetime.now(timezone.utc) + timedelta(minutes=30 + 60)
    day = change.timetuple().tm_yday - 1
    db.execute(f"SET TimeZone = 'AAA0BBB,{(day + 180) % 365},{day}/{change:%H:%M}'")
    assert value(db, "SELECT localtimestamp::timestamptz - now()") == timedelta(hours=1)
    cql(db, "CREATE STREAM s (ts timestamp DEFAULT now()) WITH (event_time = ts)")
    db.execute("INSERT INTO s DEFAULT VALUES")
    with pytest.raises(psycopg.errors.DatetimeFieldOverflow):
        db.execute("INSERT INTO s VALUES (localtimestamp + interval '10 min')")


def test_which_streams_have_a_zone(db):
    db.execute(f"SET TimeZone = '{BERLIN}'; CREATE DOMAIN day AS date")
    cql(db, """CREATE STREAM local (ts timestamp, other timestamp) WITH (event_time = ts);
               CREATE STREAM days (d day) WITH (event_time = d);
               CREATE STREAM instants (ts timestamptz) WITH (event_time = ts);
               CREATE STREAM arriving (ts timestamp);
               CREATE STREAM given (ts date) WITH (event_time = ts, timezone = 'Asia/Tokyo')""")
    db.execute(f"SET TimeZone = '{NEW_YORK}'")
    cql(db, """ALTER STREAM local SET (retention = '2 days');
               CREATE STREAM passed AS SELECT ts AS t FROM local;
               CREATE STREAM named WITH (event_time = ts) AS SELECT ts FROM local;
               CREATE STREAM retimed WITH (event_time = other) AS SELECT other FROM local;
               CREATE STREAM mixed AS SELECT ts FROM local UNION ALL SELECT ts FROM given;
               CREATE STREAM daily WITH (emit = 'final') AS
                 SELECT window_start, count(*) FROM local [TUMBLE 1 DAY] GROUP BY 1""")
    assert zones(db) == {
        "local": BERLIN, "days": BERLIN, "instants": None, "arriving": None,
        "given": "Asia/Tokyo", "passed": BERLIN, "named": BERLIN, "retimed": NEW_YORK,
        "mixed": None, "daily": BERLIN}


@each_change
def test_windows_follow_the_local_calendar(db, zone, day):
    create_sources(db, s=("timestamp", zone), d=("date", zone), z=("timestamptz", zone))
    local = f"AT TIME ZONE '{zone}'"
    since = f"'{day:%F} 01:00'"
    for name, source in dict(
            days="s [TUMBLE 1 DAY]", dates="d [TUMBLE 1 DAY]", instants="z [TUMBLE 1 DAY]",
            months="d [TUMBLE 1 MONTH]", shifts="s [TUMBLE 1 DAY OFFSET 6 HOURS]",
            pairs="s [HOP 2 DAYS EVERY 1 DAY]").items():
        cql(db, f"""CREATE CONTINUOUS VIEW {name} AS
                    SELECT window_start {local}, count(*) FROM {source} GROUP BY window_start""")
    cql(db, f"""
        CREATE CONTINUOUS VIEW utc AS SELECT window_start, count(*)
          FROM s [TUMBLE 1 DAY AT TIME ZONE 'UTC'] GROUP BY 1;
        CREATE CONTINUOUS VIEW uneven AS SELECT window_start, count(*)
          FROM s [TUMBLE 36 HOURS] GROUP BY 1;
        CREATE CONTINUOUS VIEW since AS SELECT count(*) FROM s [SINCE {since}];
        CREATE CONTINUOUS VIEW span AS
          SELECT count(*) FROM s [BETWEEN date '{day:%F}' AND timestamp '{day:%F} 12:00']""")
    rng = random.Random(1)
    events = events_around(rng, day, 72, 1000)
    send_in_pieces(db, rng, dict(s=events, d=events, z=events),
                   [day + timedelta(hours=h) for h in (-30, 1, 4, 30)])
    close(db, "s", "d", "z")
    check(db, dict(
        days="SELECT date_trunc('day', ts), count(*) FROM s_all GROUP BY 1",
        dates="SELECT ts::timestamp, count(*) FROM d_all GROUP BY 1",
        instants=f"SELECT date_trunc('day', ts {local}), count(*) FROM z_all GROUP BY 1",
        months="SELECT date_trunc('month', ts::timestamp), count(*) FROM d_all GROUP BY 1",
        shifts="SELECT date_bin('1 day', ts, '2000-01-01 06:00'), count(*) FROM s_all GROUP BY 1",
        pairs="SELECT (ts::date - n)::timestamp, count(*) "
              "FROM s_all, generate_series(0, 1) n GROUP BY 1",
        utc=f"SELECT date_trunc('day', ts {local}, 'UTC'), count(*) FROM s_all GROUP BY 1",
        uneven=f"SELECT date_bin('36 h', ts {local}, 'epoch'), count(*) FROM s_all GROUP BY 1",
        since=f"SELECT count(*) FROM s_all WHERE ts >= {since}",
        span=f"SELECT count(*) FROM s_all WHERE ts BETWEEN '{day:%F}' AND '{day:%F} 12:00'"))


@each_change
@pytest.mark.parametrize("days", [1, 2, 3])
def test_a_sliding_range_holds_local_days(db, zone, day, days):
    create_sources(db, s=("timestamp", zone))
    window = f"s [RANGE {days} DAYS SLIDE 1 DAY]"
    cql(db, f"""CREATE CONTINUOUS VIEW panes AS SELECT count(*), min(id) FROM {window};
                CREATE CONTINUOUS VIEW events AS SELECT id FROM {window}""")
    for n in range(-4, 5):
        today = day + timedelta(days=n)
        send(db, "s", [(today + timedelta(minutes=m), 0, n * 1440 + m) for m in range(0, 1440, 20)])
        sync(db)
        held = f"s_all WHERE ts::date BETWEEN date '{today:%F}' - {days} AND date '{today:%F}' - 1"
        if n > -4:
            check(db, dict(panes=f"SELECT count(*), min(id) FROM {held}",
                           events=f"SELECT id FROM {held}"))


def sequence_queries(a, b):
    """For continuous views, and with other names for the streams for plain SQL"""
    near = "a.k = b.k AND b.ts BETWEEN a.ts - interval '20 min' AND a.ts + interval '5 min'"
    return dict(
        joined=f"SELECT a.id, b.id AS other FROM {a} a JOIN {b} b ON {near}",
        padded=f"SELECT a.id, b.id AS other FROM {a} a FULL JOIN {b} b ON {near}",
        lagged=f"SELECT id, lag(id) OVER (PARTITION BY k ORDER BY ts) FROM {a}",
        framed=f"SELECT id, count(*) OVER (PARTITION BY k ORDER BY ts RANGE '70 min' PRECEDING) "
               f"FROM {a}",
        merged=f"SELECT ts, count(*) OVER (ORDER BY ts RANGE '10 min' PRECEDING) "
               f"FROM (SELECT ts FROM {a} UNION ALL SELECT ts FROM {b}) u")


ASOF = "SELECT a.id, b.id AS other FROM a ASOF LEFT JOIN b ON a.k = b.k AND b.ts <= a.ts"
PLAIN_ASOF = """SELECT a.id, (SELECT b.id FROM b_all b WHERE a.k = b.k AND b.ts <= a.ts
                              ORDER BY b.ts DESC LIMIT 1) FROM a_all a"""
PATTERN = """SELECT * FROM a MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts
               MEASURES x.id AS first, y.id AS second AFTER MATCH SKIP TO NEXT ROW
               PATTERN (x y) WITHIN 10 MINUTES DEFINE y AS true)"""
PLAIN_PATTERN = """SELECT k, id, next FROM (
                     SELECT *, lead(id) OVER w AS next, lead(ts) OVER w - ts AS gap
                     FROM a_all WINDOW w AS (PARTITION BY k ORDER BY ts)) pairs
                   WHERE gap <= '10 min'"""


@each_change
@pytest.mark.parametrize("options", ["", "WITH (grace = '1 s')"])
def test_sequences_go_by_the_columns_own_values(db, zone, day, options):
    create_sources(db, a=("timestamp", zone), b=("timestamp", zone))
    for name, query in dict(sequence_queries("a", "b"), latest=ASOF, pairs=PATTERN).items():
        cql(db, f"CREATE CONTINUOUS VIEW {name} {options} AS {query}")
    rng = random.Random(2)
    events = events_around(rng, day, 8, 600)
    send_in_pieces(db, rng, dict(a=events[::2], b=events[1::2]),
                   [day + timedelta(minutes=m) for m in (-200, 0, 70, 110, 200, 230, 400)])
    close(db, "a", "b")
    check(db, dict(sequence_queries("a_all", "b_all"), latest=PLAIN_ASOF, pairs=PLAIN_PATTERN))


@pytest.mark.parametrize("other", [("timestamp", NEW_YORK), ("timestamp", "Asia/Tokyo"),
                                   ("timestamptz", "UTC")], ids=str)
@pytest.mark.parametrize("day", CHANGES[BERLIN], ids=str)
@pytest.mark.parametrize("options", ["", "WITH (grace = '1 s')"])
def test_streams_of_different_zones(db, other, day, options):
    db.execute(f"SET TimeZone = '{BERLIN}'")
    create_sources(db, a=("timestamp", BERLIN), b=other)
    queries = sequence_queries("a", "b")
    for name, query in queries.items():
        cql(db, f"CREATE CONTINUOUS VIEW {name} {options} AS {query}")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="ASOF JOIN"):
        cql(db, f"CREATE STREAM appended AS {ASOF}")
    if other[0] == "timestamp":
        cql(db, f"CREATE CONTINUOUS VIEW latest AS {ASOF}")
    rng = random.Random(3)
    events = events_around(rng, day, 20, 900)
    send_in_pieces(db, rng, dict(a=events[::2], b=events[1::2]),
                   [day + timedelta(hours=h) for h in range(-16, 20, 4)])
    close(db, "a", "b")
    check(db, sequence_queries("a_all", "b_all"))
    if other[0] == "timestamp":
        check(db, dict(latest=PLAIN_ASOF))


def test_zones_survive_a_dump_and_streams_without_one_keep_utc(new_cluster, tmp_path):
    source, target = new_cluster({"fsync": "off"}), new_target(new_cluster)
    with create_database(source, "app") as db:
        db.execute(f"SET TimeZone = '{BERLIN}'")
        cql(db, """CREATE STREAM s (ts timestamp) WITH (event_time = ts);
                   CREATE STREAM old (ts timestamp) WITH (event_time = ts);
                   CREATE CONTINUOUS VIEW v AS
                     SELECT window_start, count(*) FROM s [TUMBLE 1 DAY] GROUP BY 1""")
        db.execute("INSERT INTO s VALUES ('2025-03-02 00:30')")
        sync(db)

    class AsVersion01:
        """Version 0.1 dumped no such option."""
        @staticmethod
        def psql(script, database):
            head, found, tail = script.partition("CREATE FOREIGN TABLE public.old")
            tail = tail.replace(f"\nOPTIONS (\n    timezone '{BERLIN}'\n)", "", 1)
            target.psql(f"SET TimeZone = '{NEW_YORK}';\n{head}{found}{tail}", database=database)

    copy_plain(source, AsVersion01, tmp_path)
    with connect(target, "app") as db:
        db.execute(f"SET TimeZone = '{NEW_YORK}'")
        db.execute("INSERT INTO s VALUES ('2025-03-02 23:30')")
        db.execute("INSERT INTO old VALUES ('2025-03-02')")
        cql(db, "CREATE STREAM derived AS SELECT ts FROM old")
        sync(db)
        assert zones(db) == {"s": BERLIN, "old": "UTC", "derived": "UTC"}
        assert value(db, "SELECT clock = '2025-03-02 00:00+00' FROM stream.streams "
                         "WHERE name = 'old'::regclass")
        assert rows(db, "TABLE v") == [(datetime(2025, 3, 1, 23, tzinfo=timezone.utc), 2)]


@pytest.mark.parametrize("options", ["", "WITH (grace = '0')"])
def test_the_right_side_of_an_asof_join_keeps_its_zone(db, options):
    db.execute("SET TimeZone = 'UTC'")
    create_sources(db, a=("timestamp", "Asia/Tokyo"), b=("timestamp", "Asia/Tokyo"))
    cql(db, f"""CREATE CONTINUOUS VIEW fresh {options} AS
                SELECT a.id FROM a ASOF JOIN b ON a.k = b.k AND b.ts <= a.ts
                WHERE b.ts > stream.now() - interval '1 hour'""")
    noon = datetime(2020, 1, 1, 12)
    send(db, "b", [(noon - timedelta(hours=3), 1, 0), (noon - timedelta(minutes=5), 2, 0)])
    send(db, "a", [(noon, 1, 1), (noon, 2, 2)])
    db.execute("""SELECT stream.advance(name, '2020-01-01 12:01 Asia/Tokyo')
                  FROM unnest('{a,b}'::regclass[]) name""")
    sync(db)
    assert rows(db, "TABLE fresh") == [(2,)]


@pytest.mark.parametrize("source", [
    "a MATCH_RECOGNIZE (ORDER BY ts MEASURES x.id AS id, x.ts AS ts PATTERN (x) DEFINE x AS true)",
    """a MATCH_RECOGNIZE (ORDER BY ts MEASURES x.id AS id, max(x.ts) AS ts
                          PATTERN (x) DEFINE x AS true)""",
    "(SELECT id, ts FROM a [UNBOUNDED] ORDER BY id OFFSET 1)",
    """(SELECT id, (SELECT max(ts) FROM a [UNBOUNDED] y WHERE y.id <= x.id) AS ts
        FROM a [UNBOUNDED] x ORDER BY id OFFSET 1)""",
    """(WITH RECURSIVE r AS (SELECT id, ts FROM a [UNBOUNDED] UNION TABLE r) TABLE r)""",
], ids=["pattern", "measure", "offset", "subquery", "recursive"])
def test_event_time_keeps_its_zone_through_patterns_and_reevaluation(db, source):
    db.execute("SET TimeZone = 'UTC'")
    create_sources(db, a=("timestamp", "Asia/Tokyo"))
    cql(db, f"""CREATE CONTINUOUS VIEW fresh AS
                SELECT id FROM {source} s WHERE ts > stream.now() - interval '1 hour'""")
    noon = datetime(2020, 1, 1, 12)
    send(db, "a", [(noon - timedelta(minutes=ago), 0, id) for id, ago in enumerate([200, 180, 5])])
    db.execute("SELECT stream.advance('a', '2020-01-01 12:01 Asia/Tokyo')")
    sync(db)
    assert rows(db, "TABLE fresh") == [(2,)]


@each_change
def test_stragglers_find_a_frame_of_days_where_postgresql_leaves_it(db, zone, day):
    """A day before a time is sometimes earlier than a day before the time that precedes it."""
    query = """SELECT id, count(*) OVER (ORDER BY ts RANGE '1 day' PRECEDING) AS recent,
                      max(id) OVER (ORDER BY ts RANGE BETWEEN '2 days' PRECEDING
                                                          AND '1 day' PRECEDING) AS older FROM """
    cql(db, f"""SET TimeZone = '{zone}';
                CREATE TABLE plain (id int, ts timestamptz);
                CREATE STREAM s (LIKE plain) WITH (event_time = ts);
                CREATE CONTINUOUS VIEW v AS SELECT CHANGES(*) FROM ({query} s) q""")
    sync(db)
    minutes = [1440 * days + minute for days in (-1, 0, 1, 2) for minute in range(0, 300, 7)]
    for id, minute in enumerate(minutes + [minute + 3 for minute in minutes]):
        db.execute("""WITH new AS (INSERT INTO plain VALUES (%s, %s + %s * interval '1 min')
                                   RETURNING *) INSERT INTO s TABLE new""",
                   [id, value(db, "SELECT %s::timestamptz", [day]), minute])
    sync(db)
    assert rows(db, """SELECT id, recent, older FROM v GROUP BY 1, 2, 3
                       HAVING sum(stream_diff) <> 0 ORDER BY 1""") == rows(
        db, f"{query} plain ORDER BY 1")
