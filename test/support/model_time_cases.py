"""Random timed queries over the streams a and b, each with its meaning in plain SQL."""

from support.model_time import Case, always
from support.model_workload import timestamp

TOTALS = "count(*) AS n, sum(v) AS total, min(v) AS low, count(DISTINCT v) AS kinds"


def seconds(count):
    return f"interval '{count} s'"


def recent(stream, size):
    return f"(SELECT * FROM {stream} WHERE ts > stream.now() - {seconds(size)})"


def newest(count, partition="", condition="true"):
    return f"""(SELECT * FROM (SELECT *, row_number() OVER ({partition} ORDER BY ts DESC, id DESC)
                               FROM a WHERE {condition}) r WHERE row_number <= {count})"""


def within(span):
    return lambda straggler, clock, others: straggler.time > clock - span


def last_of_its_key(ties, keyed=True):
    """No event of the straggler's key is later, nor as late unless ties are allowed."""
    return lambda straggler, clock, others: not any(
        other.time >= straggler.time + ties
        for other in others if other.key == straggler.key or not keyed)


def sessions_of(gap, key="k", condition="true", source="a"):
    """The rows of a SESSION window."""
    return f"""(
        SELECT id, ts, k, v, min(ts) OVER run AS window_start,
               max(ts) OVER run + {seconds(gap)} AS window_end
        FROM (SELECT *, count(*) FILTER (WHERE silence >= {seconds(gap)})
                            OVER (PARTITION BY {key} ORDER BY ts) AS number
              FROM (SELECT *, ts - lag(ts) OVER (PARTITION BY {key} ORDER BY ts) AS silence
                    FROM {source} WHERE {condition}) gaps) numbered
        WINDOW run AS (PARTITION BY {key}, number))"""


def touches_no_expired_session(gap, grace, belongs):
    def counts(straggler, clock, others):
        times = sorted(other.time for other in others if belongs(other, straggler))
        ends = [time + gap for time, following in zip(times, times[1:] + [float("inf")])
                if following - time >= gap]
        return all(end + grace > clock
                   for end in [straggler.time + gap, *ends] if end > straggler.time)
    return counts


def sessions(random, origin):
    for options, grace in ({"grace": "0"}, 0), ({"grace": "9 s"}, 9), \
                          ({"grace": "60 s"}, 60), ({"emit": "final"}, 0):
        closed = "WHERE window_end <= stream.now()" * ("emit" in options)
        gap = random.randint(3, 7)

        def case(query, clause="PARTITION BY k", belongs=lambda a, b: a.key == b.key, **plain):
            return Case(query.format(f"a [SESSION GAP {gap} SECONDS {clause}]"),
                        query.format(f"(SELECT * FROM {sessions_of(gap, **plain)} s {closed}) s"),
                        touches_no_expired_session(gap, grace, belongs), options)

        yield case(f"SELECT k, window_start, window_end, {TOTALS} FROM {{}} GROUP BY 1, 2, 3")
        yield case("SELECT id, k, v, window_start, window_end FROM {}")
        yield random.choice([
            case("""SELECT k, window_end, array_agg(id ORDER BY ts, id) FROM {} WHERE v <> 1
                    GROUP BY 1, 2 HAVING count(*) > 1"""),
            case("""SELECT k, count(*), max(n) FROM (
                        SELECT k, count(*) AS n FROM {} GROUP BY k, window_start) runs
                    GROUP BY k"""),
            case("SELECT window_start, count(*), max(v) FROM {} GROUP BY 1")])
        yield case(f"SELECT window_start, {TOTALS} FROM {{}} GROUP BY 1", "WHERE v > 4",
                   lambda other, _: (other.value or 0) > 4, key="1", condition="v > 4")


def windows(random, origin):
    start = timestamp(origin + random.randint(5, 30))
    end = timestamp(origin + random.randint(50, 90))
    size, count = random.randint(4, 15), random.randint(2, 6)

    def case(query, window, contents, counts=always, **more):
        return Case(query.format(f"a {window}"), query.format(f"{contents} a"), counts, **more)

    def among_newest(keyed):
        return lambda straggler, clock, others: count > sum(
            other > straggler and (other.value or 0) > 2
            for other in others if other.key == straggler.key or not keyed)

    for query in "SELECT id, v FROM {}", f"SELECT k, {TOTALS} FROM {{}} GROUP BY k":
        yield case(query, f"[SINCE '{start}']", f"(SELECT * FROM a WHERE ts >= '{start}')")
        yield case(query, f"[BETWEEN '{start}' AND '{end}' WHERE v <> 3]",
                   f"(SELECT * FROM a WHERE ts BETWEEN '{start}' AND '{end}' AND v <> 3)")
        yield case(query, f"[RANGE {size} SECONDS WHERE v > 2]",
                   f"(SELECT * FROM {recent('a', size)} r WHERE v > 2)", within(size))
        yield case(query, f"[ROWS {count} WHERE v > 2]", newest(count, "", "v > 2"),
                   among_newest(False))
        yield case(query, f"[PARTITION BY k ROWS {count} WHERE v > 2]",
                   newest(count, "PARTITION BY k", "v > 2"), among_newest(True))
    yield case(f"SELECT window_start, {TOTALS} FROM {{}} GROUP BY 1",
               f"[TUMBLE {size} SECONDS WHERE k <> 'p']",
               f"""(SELECT *, date_bin({seconds(size)}, ts, 'epoch') AS window_start
                    FROM a WHERE k <> 'p')""", within(60))
    for window, contents, counts in (
            ("[UNBOUNDED]", "a", always),
            (f"[RANGE {size} SECONDS]", recent("a", size), within(size)),
            ("[ROWS 20]", newest(20), lambda e, clock, others: sum(o > e for o in others) < 20)):
        yield case("SELECT id, v FROM {}", f"{window} SAMPLE 40 PERCENT", contents, counts,
                   sample=0.4)


def calendars(random, origin):
    for unit, count, zone in (
            ("day", 1, "Europe/London"), ("day", 1, "Australia/Lord_Howe"), ("month", 1, None),
            ("day", 2, "Europe/London"), ("week", 1, "Europe/Berlin"), ("year", 1, "Asia/Tokyo"),
            ("month", 1, "America/New_York"), ("month", 3, "Europe/London")):
        kind = f"TUMBLE 1 {unit}" if count == 1 else f"HOP {count} {unit}s EVERY 1 {unit}"
        window = f"[{kind} AT TIME ZONE '{zone}']" if zone else f"[{kind}]"
        local = f"AT TIME ZONE '{zone or 'UTC'}'"
        final = unit == "day" and count == 1 and random.random() < 0.5
        contents = f"""(
            SELECT * FROM (
                SELECT a.*, opens {local} AS window_start,
                       (opens + interval '{count} {unit}') {local} AS window_end
                FROM a, generate_series(0, {count - 1}) back, LATERAL (
                    SELECT date_trunc('{unit}', ts {local}) - back * interval '1 {unit}') o (opens)
                ) bounded {'WHERE window_end <= stream.now()' * final}) a"""
        query = f"SELECT window_start, window_end, {TOTALS} FROM {{}} GROUP BY 1, 2"
        # A straggler counts only in those of its windows that are open: so in a HOP, all must be.
        grace = 0 if final else 7200 if count == 1 else 30 * 86400
        yield Case(query.format(f"a {window}"), query.format(contents), within(grace),
                   {"emit": "final"} if final else {"grace": f"{grace} s"})


def clocks(random, origin):
    size, every = random.randint(4, 12), random.randint(3, 9)
    span = seconds(size)
    yield Case(f"SELECT id FROM a WHERE ts > stream.now() - {span}", counts=within(size))
    yield Case(f"SELECT id, v FROM a WHERE ts + {span} < stream.now() AND v > 0")
    yield Case(f"""SELECT k, {TOTALS} FROM a
                   WHERE stream.now() <= ts + v * interval '2 s' GROUP BY k""")
    yield Case(f"""SELECT id FROM a WHERE stream.now() >= ts + interval '2 s'
                                      AND stream.now() - {span} < ts""", counts=within(size))
    yield Case(f"SELECT id FROM a WHERE stream.now() < '{timestamp(origin + 60)}'")
    yield Case("""SELECT k, max(ts) FROM a GROUP BY k
                  HAVING max(ts) + interval '3 s' <= stream.now()""")
    yield Case(f"SELECT id FROM a [RANGE {size} SECONDS] WHERE ts < stream.now()",
               f"SELECT id FROM {recent('a', size)} a WHERE ts < stream.now()", within(size))
    yield Case(f"""SELECT a.id, b.id AS other FROM a JOIN b
                   ON a.k = b.k AND a.v = b.v AND b.ts + {span} > stream.now()""",
               counts=within(size), streams="ab")
    yield Case(f"SELECT k, {TOTALS} FROM a [RANGE {size} SECONDS] GROUP BY k",
               f"SELECT k, {TOTALS} FROM {recent('a', size)} a GROUP BY k",
               within(size), every=every)
    yield Case("SELECT k, v FROM a [PARTITION BY k ROWS 1]",
               f"SELECT k, v FROM {newest(1, 'PARTITION BY k')} a",
               last_of_its_key(True), every=every)
    yield Case(f"SELECT id FROM a WHERE ts > stream.now() - {span}", counts=within(size),
               every=random.randint(1, 20))


def joins(random, origin):
    def bound(other="b"):
        before, after = random.randint(0, 6), random.randint(1, 6)
        return f"a.k = {other}.k AND " + random.choice([
            f"{other}.ts BETWEEN a.ts - {seconds(before)} AND a.ts + {seconds(after)}",
            f"{other}.ts > a.ts AND {other}.ts <= a.ts + {seconds(after + 2)}",
            f"a.ts >= {other}.ts + interval '1 s' AND a.ts - {seconds(after + 3)} < {other}.ts"
        ]) + random.choice(["", f" AND a.v <> {other}.v"])

    def case(query, streams="ab"):
        grace = random.choice([0, 5, 5, 12])
        return Case(query, None, within(grace), {"grace": f"{grace} s"}, streams)

    for kind in "INNER", "LEFT", "RIGHT", "FULL":
        yield case(f"SELECT a.id, b.id AS other, a.v, b.ts FROM a {kind} JOIN b ON {bound()}")
    yield case(f"""SELECT a.k, count(*), count(b.id) AS met, max(a.v + b.v)
                   FROM a LEFT JOIN b ON {bound()} GROUP BY a.k""")
    yield case(f"SELECT a.id, c.id AS other FROM a JOIN a c ON {bound('c')}", "a")
    for test in "EXISTS", "NOT EXISTS":
        yield case(f"SELECT id, v FROM a WHERE {test} (SELECT FROM b WHERE {bound()})")
    overdue = "a.ts + interval '8 s' < stream.now()"
    yield case(f"SELECT id FROM a WHERE {overdue} AND NOT EXISTS (SELECT FROM b WHERE {bound()})")
    yield case(f"SELECT a.id FROM a LEFT JOIN b ON {bound()} WHERE b.id IS NULL AND {overdue}")
    pairs = "SELECT a.id, b.id AS other FROM {} a FULL JOIN {} b USING (k)"
    yield Case(pairs.format("a [RANGE 6 SECONDS WHERE v > 0]", "b [RANGE 9 SECONDS]"),
               pairs.format(f"(SELECT * FROM {recent('a', 6)} r WHERE v > 0)", recent("b", 9)),
               within(6), streams="ab")


def asof_joins(random, origin):
    pairs = "SELECT a.id, a.v, b.id AS other, b.ts FROM {}"
    totals = "SELECT a.k, count(*), count(b.id) AS met, sum(a.v - b.v) FROM {} GROUP BY a.k"
    for query, kind, condition in (
            (pairs, "", "a.k = b.k AND b.ts <= a.ts"),
            (pairs, "LEFT", "a.k = b.k AND b.ts <= a.ts"),
            (pairs, "LEFT", "a.ts > b.ts AND b.k = a.k"), (pairs, "", "b.ts <= a.ts"),
            (totals, random.choice(["", "LEFT"]), "a.k = b.k AND a.ts >= b.ts")):
        yield Case(query.format(f"a ASOF {kind} JOIN b ON {condition}"),
                   query.format(f"""a {kind} JOIN LATERAL (
                       SELECT * FROM b WHERE {condition} ORDER BY ts DESC, id DESC LIMIT 1
                       ) b ON true"""),
                   last_of_its_key(False, "a.k" in condition), streams="ab")


def frames(random, origin):
    count, size = random.randint(1, 6), random.randint(2, 12)
    aggregates = ["count(*)", "sum(v)", "avg(v)", "min(v)", "max(v::float8 / 4)", "bit_or(v)",
                  "stddev(v)", "count(v) FILTER (WHERE v > 3)", "bool_and(v > 0)"]
    positions = ["first_value(v)", "last_value(id)", "array_agg(id)", "string_agg(v::text, ',')"]

    def case(calls, frame="", partition="PARTITION BY k", around="{}", order="ts"):
        by_rows = "RANGE" not in frame
        targets = ", ".join(f"{call} OVER w AS c{n}" for n, call in enumerate(calls))
        query = around.format(f"""SELECT id, k, {targets} FROM a
                                  WINDOW w AS ({partition} ORDER BY {{}} {frame})""")
        return Case(query.format(order), query.format("ts, id" if by_rows else "ts"),
                    last_of_its_key(by_rows, bool(partition)))

    yield case(["lag(v)", f"lag(id, {count}, -1)", "lag(ts)"])
    yield case(["lead(v)", f"lead(id, {count}, -1)", "lag(id)"])
    yield case(["lag(id)", "lead(id)"], partition="")
    for frame in (f"ROWS {count} PRECEDING", "ROWS UNBOUNDED PRECEDING",
                  f"ROWS BETWEEN {count + 2} PRECEDING AND 2 PRECEDING"):
        yield case(random.sample(aggregates, 4) + positions[:random.randint(2, 4)], frame)
    # A frame that looks ahead leaves the order of ties open, as PostgreSQL does.
    yield case(random.sample(aggregates, 4) + positions[:random.randint(2, 4)],
               f"ROWS BETWEEN 1 PRECEDING AND {count} FOLLOWING", order="ts, id")
    for frame in (f"RANGE {seconds(size)} PRECEDING", "RANGE UNBOUNDED PRECEDING",
                  f"RANGE BETWEEN {seconds(size)} PRECEDING AND {seconds(1)} PRECEDING",
                  f"RANGE BETWEEN {seconds(2)} PRECEDING AND {seconds(size)} FOLLOWING"):
        yield case(random.sample(aggregates, 4) + ["first_value(ts)", "last_value(ts)"], frame)
    yield case(["sum(v)", "lead(v)"], f"ROWS {count} PRECEDING",
               around="SELECT k, max(c0), sum(c1), count(*) FROM ({}) framed GROUP BY k")


def partitions(random, origin):
    """OVER clauses that do not follow the order of event time, or whose rows also leave."""
    size = random.randint(8, 25)
    for calls in (
            "sum(v) OVER (PARTITION BY k), count(*) OVER (PARTITION BY k, v)",
            "rank() OVER (PARTITION BY k ORDER BY v), ntile(3) OVER (PARTITION BY k ORDER BY id)",
            """lag(id) OVER (PARTITION BY k ORDER BY v, id),
               avg(v) OVER (PARTITION BY k ORDER BY v GROUPS 1 PRECEDING EXCLUDE CURRENT ROW)"""):
        yield Case(f"SELECT id, {calls} FROM a WHERE v > 5", timed=False)
        yield Case(f"SELECT id, {calls} FROM a [RANGE {size} SECONDS]",
                   f"SELECT id, {calls} FROM {recent('a', size)} a", within(size))
    query = f"""SELECT id, max(v) OVER (PARTITION BY k ORDER BY ts RANGE {seconds(5)} PRECEDING)
                FROM {{}}"""
    yield Case(query.format(f"a [RANGE {size} SECONDS]"), query.format(f"{recent('a', size)} a"),
               lambda *facts: within(size)(*facts) and last_of_its_key(False)(*facts))
    query = """SELECT k, v, count(*) * 100 / sum(count(*)) OVER (PARTITION BY k) AS share
               FROM {} GROUP BY k, v"""
    yield Case(query.format(f"a [RANGE {size} SECONDS]"), query.format(f"{recent('a', size)} a"),
               within(size))


def patterns(random, origin):
    """Patterns of a fixed length, which lead can find."""
    for first, second in random.sample([("<", ">"), (">", ">"), ("<=", "<>"), (">=", "<")], 2):
        yield Case(f"""
            SELECT k, opening, closing FROM a MATCH_RECOGNIZE (
                PARTITION BY k ORDER BY ts MEASURES x.id AS opening, z.id AS closing
                AFTER MATCH SKIP TO NEXT ROW PATTERN (x y z)
                DEFINE y AS y.v {first} PREV(y.v), z AS z.v {second} PREV(z.v)) m""", f"""
            SELECT k, id, closing
            FROM (SELECT *, lead(v) OVER w AS y, lead(v, 2) OVER w AS z,
                         lead(id, 2) OVER w AS closing
                  FROM a WINDOW w AS (PARTITION BY k ORDER BY ts, id)) steps
            WHERE y {first} v AND z {second} y""", last_of_its_key(False))
