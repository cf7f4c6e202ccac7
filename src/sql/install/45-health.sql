--
-- What needs a person
--

CREATE FUNCTION stream.problem_status(
    OUT name regclass, OUT problem text, OUT detail text, OUT since timestamptz)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'health_problems' LANGUAGE c STABLE;

-- Each part starts from a status view, which has only what the user may see.
CREATE VIEW stream.health WITH (security_barrier) AS
WITH reader AS (
    SELECT r.id, v.name, v.status, v.lag, v.waiting_for, v.last_error, v.fill_percent
    FROM stream.views v JOIN stream_catalog.registry r ON r.relation = v.name
    UNION ALL
    SELECT d.id, t.relation, t.status, t.lag, t.waiting_for, t.last_error, NULL
    FROM stream.triggers t JOIN stream_catalog.trigger d ON d.definition = t.relation
), consumer AS (
    SELECT * FROM stream.consumers
), holder AS (
    SELECT stream AS name, 'Trigger ' || relation::text AS who, pg_catalog.now() - lag AS oldest
    FROM stream.triggers WHERE pending > 0
    UNION ALL
    SELECT stream, 'Consumer ' || pg_catalog.quote_literal(consumer), pg_catalog.now() - lag
    FROM consumer WHERE pending > 0
    UNION ALL
    SELECT s.relation, 'View ' || v.relation::text,
           stream_catalog.next_arrival(s.id, (stream_catalog.place(v.id))."position")
    FROM stream_catalog.registry v
    JOIN stream_catalog.progress p ON p.view = v.id AND (p.behind OR v.paused)
    JOIN stream_catalog.input i ON i.view = v.id AND i.column_id = 0
    JOIN stream_catalog.registry s ON s.id = i.source AND s.kind = 's'
    WHERE p.filled
)
SELECT name, problem, detail, since FROM stream.problem_status()
UNION ALL
SELECT name,
       CASE WHEN status IN ('failed', 'paused') THEN status
            WHEN waiting_for IS NOT NULL THEN 'stuck' ELSE 'lagging' END,
       CASE WHEN status = 'failed' THEN last_error
            ELSE coalesce('It is waiting for ' || waiting_for || '.',
                          'It is being filled, and is ' || fill_percent || '% done.',
                          'It is not keeping up.') END,
       pg_catalog.now() - lag
FROM reader
WHERE status IN ('failed', 'paused') OR lag > interval '1 min'
   OR (waiting_for IS NOT NULL AND lag > interval '5 s')
UNION ALL
SELECT stream, 'lagging', 'Consumer ' || pg_catalog.quote_literal(consumer) || ' is not keeping up.',
       pg_catalog.now() - lag
FROM consumer WHERE lag > interval '1 hour'
UNION ALL
SELECT r.name, CASE j.reason WHEN 'late' THEN 'late events' ELSE 'failed events' END,
       'stream.rejects has ' || pg_catalog.count(*) || ' from the last 5 minutes.',
       pg_catalog.min(j.rejected_at)
FROM reader r JOIN stream_catalog.reject j ON j.view = r.id
WHERE j.rejected_at > pg_catalog.now() - interval '5 min'
GROUP BY r.name, j.reason
UNION ALL
SELECT s.name, 'past retention', h.who || ' has yet to take its oldest events.',
       h.oldest + s.retention
FROM stream.streams s JOIN holder h USING (name)
WHERE h.oldest + s.retention < pg_catalog.now() - interval '1 s';

GRANT SELECT ON stream.health TO PUBLIC;
