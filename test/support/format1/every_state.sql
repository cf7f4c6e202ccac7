-- Views with every kind of state that version 0.1 stored, and each way that it could be nested.
-- Nothing depends on the wall clock, so two databases that get the same calls of send() agree.

SET client_min_messages = error;
CREATE EXTENSION stream;

CREATE TABLE limits (k int PRIMARY KEY, most int);
INSERT INTO limits SELECT k, k % 7 FROM generate_series(0, 60, 2) k;

-- Only a result that was remembered has the factor with which its row entered.
CREATE TABLE factor AS SELECT 1 AS f;
CREATE FUNCTION scaled(v int8) RETURNS int8 STABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN v * (SELECT f FROM public.factor); END';

DO LANGUAGE cql $cql$
CREATE STREAM e (id int, ts timestamptz, k int, v int, s text)
    WITH (event_time = ts, lateness = '10 s', retention = '1 s');
CREATE STREAM f (id int, ts timestamptz, k int, v int, s text)
    WITH (event_time = ts, lateness = '10 s', retention = '1 s');

-- It has events at the upgrade, but its clock has yet to reach them.
CREATE STREAM g (id int, ts timestamptz, k int, v int, s text)
    WITH (event_time = ts, lateness = '70 s', retention = '1 s');
CREATE CONTINUOUS VIEW not_begun AS SELECT ISTREAM(count(*)) FROM g [ROWS 50 SLIDE 20];

CREATE CONTINUOUS VIEW grouped AS
    SELECT k, count(*), sum(v) AS ints, sum(v::int8) AS bigints, sum(v / 4::float8) AS floats,
           avg(v * 1.5), min(v), max(s), count(DISTINCT v) AS kinds,
           sum(DISTINCT v) FILTER (WHERE id % 2 = 0) AS even_kinds, count(DISTINCT s) AS names,
           array_agg(id) FILTER (WHERE v > 2), string_agg(s, ',' ORDER BY v DESC, id),
           percentile_cont(0.3) WITHIN GROUP (ORDER BY nullif(v, 3))
    FROM e GROUP BY ROLLUP (k);
CREATE CONTINUOUS VIEW hopping WITH (grace = '40 s') AS
    SELECT window_end, k, sum(v) FROM e [HOP 90 SECONDS EVERY 45 SECONDS] GROUP BY 1, 2;
CREATE CONTINUOUS VIEW hopping_kinds WITH (grace = '40 s') AS
    SELECT window_end, count(DISTINCT s) FROM e [HOP 90 SECONDS EVERY 45 SECONDS] GROUP BY 1;
CREATE CONTINUOUS VIEW hopping_final WITH (emit = 'final') AS
    SELECT window_end, k, sum(v) FROM e [HOP 90 SECONDS EVERY 45 SECONDS] GROUP BY 1, 2;
CREATE CONTINUOUS VIEW sliding AS
    SELECT CHANGES(k, sum(v), max(v)) FROM e [RANGE 100 SECONDS SLIDE 16 SECONDS] GROUP BY k;
CREATE CONTINUOUS VIEW sessions WITH (grace = '15 s') AS
    SELECT k, v % 2 AS odd, window_start, window_end, count(DISTINCT s), array_agg(id)
    FROM e [SESSION GAP 9 SECONDS PARTITION BY k] GROUP BY 1, 2, 3, 4;
CREATE CONTINUOUS VIEW sessions_final WITH (emit = 'final') AS
    SELECT k, window_start, window_end, sum(v)
    FROM e [SESSION GAP 9 SECONDS PARTITION BY k] GROUP BY 1, 2, 3;
CREATE CONTINUOUS VIEW session_rows WITH (grace = '15 s') AS
    SELECT v, window_end FROM e [SESSION GAP 9 SECONDS PARTITION BY k];

CREATE CONTINUOUS VIEW partitioned WITH (grace = '40 s') AS
    SELECT CHANGES(k, id, s) FROM e [PARTITION BY k ROWS 4];
CREATE CONTINUOUS VIEW counted WITH (grace = '40 s') AS SELECT id FROM e [ROWS 90];
CREATE CONTINUOUS VIEW counted_slide WITH (grace = '40 s') AS SELECT id FROM e [ROWS 90 SLIDE 37];
CREATE CONTINUOUS VIEW sharing AS SELECT k, sum(v) FROM e [RANGE 80 SECONDS] GROUP BY k;
CREATE CONTINUOUS VIEW sharing_too AS
    SELECT k, sum(v) FROM e [RANGE 80 SECONDS] GROUP BY k HAVING sum(v) > 30;
CREATE CONTINUOUS VIEW remembered AS SELECT id, scaled(v) FROM e [RANGE 100 SECONDS];
CREATE CONTINUOUS VIEW remembered_groups WITH (grace = '40 s') AS
    SELECT window_end, scaled(count(*)) FROM e [TUMBLE 45 SECONDS] GROUP BY 1;

-- Journals
CREATE CONTINUOUS VIEW joined AS
    SELECT CHANGES(id, most) FROM e [UNBOUNDED] FULL JOIN limits USING (k);
CREATE CONTINUOUS VIEW joined_streams AS
    SELECT e.id, f.s FROM e [UNBOUNDED] LEFT JOIN f [UNBOUNDED] ON e.id = 2 * f.id;
CREATE CONTINUOUS VIEW joined_windows WITH (grace = '40 s') AS
    SELECT e.id, f.id AS other FROM e [TUMBLE 45 SECONDS] JOIN f [TUMBLE 45 SECONDS]
    ON e.window_end = f.window_end AND e.k = f.k AND e.v = f.v;
CREATE CONTINUOUS VIEW joined_final WITH (emit = 'final') AS
    SELECT e.window_end, count(*) FROM e [TUMBLE 45 SECONDS] JOIN f [TUMBLE 45 SECONDS]
    ON e.window_end = f.window_end AND e.k = f.k GROUP BY 1;
CREATE CONTINUOUS VIEW unmatched AS
    SELECT id FROM e [UNBOUNDED] WHERE NOT EXISTS (SELECT FROM limits WHERE k = e.k AND most > v);
CREATE CONTINUOUS VIEW united AS
    SELECT v, count(*) FROM (SELECT v FROM e UNION ALL SELECT most FROM limits) u GROUP BY v;
CREATE CONTINUOUS VIEW shares AS SELECT id, sum(v) OVER (PARTITION BY k) FROM e;

-- Closed windows that were retained
CREATE CONTINUOUS VIEW best_windows WITH (grace = '40 s') AS
    SELECT window_end, k, sum(v) FROM e [TUMBLE 45 SECONDS] GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 9;
CREATE CONTINUOUS VIEW busiest WITH (grace = '40 s') AS
    SELECT k, max(n), count(*)
    FROM (SELECT k, count(*) AS n FROM e [TUMBLE 45 SECONDS] GROUP BY window_end, k) w GROUP BY k;
CREATE CONTINUOUS VIEW over_limit WITH (grace = '40 s') AS
    SELECT window_end, k, n
    FROM (SELECT window_end, k, count(*) AS n FROM e [TUMBLE 45 SECONDS] GROUP BY 1, 2) w
         JOIN limits USING (k) WHERE n > most;
CREATE CONTINUOUS VIEW windows_except WITH (grace = '40 s') AS
    SELECT count(*) FROM e [TUMBLE 45 SECONDS] GROUP BY window_end, k
    EXCEPT ALL SELECT v::int8 FROM f [UNBOUNDED] WHERE k < 9;
CREATE CONTINUOUS VIEW windows_united WITH (grace = '40 s') AS
    SELECT count(*) FROM e [TUMBLE 45 SECONDS] GROUP BY window_end UNION ALL SELECT most FROM limits;
CREATE CONTINUOUS VIEW windows_ranked WITH (grace = '40 s') AS
    SELECT window_end, rank() OVER (ORDER BY sum(v)) FROM e [TUMBLE 45 SECONDS] GROUP BY 1;
CREATE CONTINUOUS VIEW windows_reevaluated WITH (grace = '40 s') AS
    SELECT window_end, count(*) FROM e [TUMBLE 45 SECONDS] GROUP BY 1 ORDER BY 1 OFFSET 1;

CREATE CONTINUOUS VIEW ranked AS
    SELECT CHANGES(*) FROM (SELECT k, v, rank() OVER (PARTITION BY k ORDER BY v)
                            FROM e [UNBOUNDED]) r WHERE rank <= 3;
CREATE CONTINUOUS VIEW ranked_windows WITH (grace = '40 s') AS
    SELECT DISTINCT ON (window_end, k) window_end, k, id FROM e [TUMBLE 45 SECONDS]
    ORDER BY window_end, k, v, id;
CREATE CONTINUOUS VIEW intersected AS SELECT k, v FROM e INTERSECT ALL SELECT k, v FROM f;
CREATE CONTINUOUS VIEW excepted AS SELECT k, most FROM limits EXCEPT SELECT k, v FROM e WHERE id % 3 = 0;
CREATE CONTINUOUS VIEW reevaluated AS SELECT id FROM e ORDER BY id OFFSET 17;
CREATE CONTINUOUS VIEW repeated WITH (every = '25 s') AS
    SELECT RSTREAM(k, count(*)) FROM e [RANGE 30 SECONDS] GROUP BY k;
CREATE CONTINUOUS VIEW repeated_whole WITH (every = '25 s') AS
    SELECT RSTREAM(v) FROM e [UNBOUNDED] WHERE k = 1;
CREATE CONTINUOUS VIEW repeated_in_order AS
    SELECT RSTREAM(id) FROM e [PARTITION BY k ROWS 2 WHERE k < 4];
CREATE CONTINUOUS VIEW held WITH (every = '37 s', grace = '5 s') AS
    SELECT window_end, k, sum(v) FROM e [TUMBLE 20 SECONDS] GROUP BY 1, 2;
CREATE CONTINUOUS VIEW held_changes WITH (every = '37 s', grace = '1 min') AS
    SELECT CHANGES(k, sum(v)) FROM e [UNBOUNDED] GROUP BY k;

CREATE CONTINUOUS VIEW recent AS SELECT CHANGES(v) FROM e WHERE ts > stream.now() - interval '70 s';
CREATE CONTINUOUS VIEW delayed AS SELECT ISTREAM(id) FROM e WHERE ts < stream.now() - interval '70 s';
CREATE CONTINUOUS VIEW recent_windows WITH (grace = '5 s') AS
    SELECT * FROM (SELECT window_end, count(*) FROM e [TUMBLE 20 SECONDS] GROUP BY 1) w
    WHERE window_end > stream.now() - interval '100 s';
CREATE CONTINUOUS VIEW paired WITH (grace = '40 s') AS
    SELECT e.id, f.id AS other FROM e FULL JOIN f
    ON f.k = e.k AND f.ts BETWEEN e.ts - interval '3 s' AND e.ts + interval '8 s';
CREATE CONTINUOUS VIEW as_of WITH (grace = '40 s') AS
    SELECT e.id, f.s FROM e ASOF LEFT JOIN f ON f.k = e.k AND f.ts < e.ts;
CREATE CONTINUOUS VIEW framed WITH (grace = '40 s') AS
    SELECT id, lead(v, 2) OVER w, lag(s) OVER w, first_value(s) OVER w, row_number() OVER w,
           sum(v) OVER w, array_agg(v) OVER (w ROWS UNBOUNDED PRECEDING),
           max(v) OVER (w ROWS 3 PRECEDING), string_agg(s, ',') OVER (w ROWS 2 PRECEDING)
    FROM e WINDOW w AS (PARTITION BY k ORDER BY ts);
CREATE CONTINUOUS VIEW framed_by_time WITH (grace = '5 s') AS
    SELECT id, sum(v) OVER (PARTITION BY k ORDER BY ts RANGE '20 s' PRECEDING) FROM e;
CREATE CONTINUOUS VIEW matched WITH (grace = '40 s') AS
    SELECT ISTREAM(*) FROM e MATCH_RECOGNIZE (
        PARTITION BY k ORDER BY ts MEASURES a.id AS began, count(b.id) AS n, MATCH_NUMBER() AS number
        PATTERN (a b+) WITHIN 25 SECONDS DEFINE b AS v >= a.v);
$cql$;

-- The events of one minute, and some stragglers of the one before
CREATE FUNCTION events(minute int, seed int) RETURNS SETOF e LANGUAGE sql AS $$
    SELECT id, timestamptz '2020-01-01 00:00+00' + interval '1 min' * minute
               + interval '250 ms' * CASE WHEN i < 240 THEN i ELSE 239.5 - i - hash % 200 END,
           nullif(hash / 200 % 40, 39), hash / 8000 % 10, 's' || hash / 80000 % 13
    FROM generate_series(0, CASE minute WHEN 0 THEN 239 ELSE 249 END) i,
         LATERAL (SELECT 250 * minute + i) numbered (id),
         LATERAL (SELECT hashint4(2 * id + seed) & 2147483647) hashed (hash)
$$;

CREATE FUNCTION send(minute int) RETURNS void LANGUAGE sql AS $$
    INSERT INTO e SELECT * FROM events(minute, 0);
    INSERT INTO f SELECT * FROM events(minute, 1);
    INSERT INTO g SELECT * FROM events(minute, 2) WHERE minute >= 3 AND id % 250 < 240;
    UPDATE limits SET most = (most + 3) % 7 WHERE k % 3 = minute % 3;
    UPDATE factor SET f = minute + 1;
$$;
