--
-- Status
--

CREATE FUNCTION stream.stream_status(
    OUT name regclass, OUT clock timestamptz, OUT events bigint, OUT bytes bigint,
    OUT shed bigint, OUT total_events bigint, OUT event_time name, OUT lateness interval,
    OUT idle interval, OUT max_future interval, OUT retention interval,
    OUT max_lag interval, OUT overload text,
    OUT window_bytes bigint)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'status_streams' LANGUAGE c STABLE;

CREATE FUNCTION stream.view_status(
    OUT name regclass, OUT status text, OUT incremental boolean, OUT clock timestamptz,
    OUT lag interval, OUT waiting_for text, OUT state_bytes bigint, OUT late bigint,
    OUT failed bigint, OUT last_error text, OUT definition text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'status_views' LANGUAGE c STABLE;

CREATE VIEW stream.streams AS SELECT * FROM stream.stream_status();
CREATE VIEW stream.views AS SELECT * FROM stream.view_status();

-- A reject shows rows of the view's sources, so it takes the right to read them all.
CREATE VIEW stream.rejects WITH (security_barrier) AS
SELECT v.relation AS name, r.reason, r.event, r.sqlstate, r.message, r.rejected_at
FROM stream_catalog.reject r
JOIN stream_catalog.registry v ON v.id = r.view
WHERE pg_catalog.has_table_privilege(v.relation::oid, 'SELECT')
  AND NOT EXISTS (SELECT FROM stream_catalog.input i
                  JOIN stream_catalog.registry s ON s.id = i.source
                  WHERE i.view = r.view
                    AND NOT pg_catalog.has_table_privilege(s.relation::oid, 'SELECT'))
UNION ALL
SELECT t.definition, r.reason, r.event, r.sqlstate, r.message, r.rejected_at
FROM stream_catalog.reject r
JOIN stream_catalog.trigger t ON t.id = r.view
JOIN stream_catalog.registry s ON s.id = t.source
WHERE pg_catalog.has_table_privilege(s.relation::oid, 'SELECT');

GRANT SELECT ON stream.streams, stream.views, stream.rejects TO PUBLIC;
