--
-- Status
--

CREATE FUNCTION stream.stream_status(
    OUT name regclass, OUT clock timestamptz, OUT events bigint, OUT bytes bigint,
    OUT shed bigint, OUT total_events bigint, OUT event_time name, OUT lateness interval,
    OUT idle interval, OUT max_future interval, OUT retention interval,
    OUT max_lag interval, OUT overload text,
    OUT window_bytes bigint, OUT timezone text,
    OUT dedup_for interval, OUT on_duplicate text, OUT duplicates bigint, OUT definition text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'status_streams' LANGUAGE c STABLE;

CREATE FUNCTION stream.view_status(
    OUT name regclass, OUT status text, OUT incremental boolean, OUT clock timestamptz,
    OUT lag interval, OUT waiting_for text, OUT state_bytes bigint, OUT late bigint,
    OUT failed bigint, OUT last_error text, OUT definition text, OUT unmatched bigint,
    OUT cpu_time interval, OUT events bigint, OUT state_disk_bytes bigint,
    OUT fill_percent integer)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'status_views' LANGUAGE c STABLE;

CREATE VIEW stream.streams AS SELECT * FROM stream.stream_status();
CREATE VIEW stream.views AS SELECT * FROM stream.view_status();

-- For stream.rejects; see src/monitor/redact.c.
CREATE FUNCTION stream.shows_rejects(view regclass) RETURNS boolean
AS 'MODULE_PATHNAME', 'secrecy_shows_rejects' LANGUAGE c STRICT STABLE;
CREATE FUNCTION stream.trigger_message(trigger regclass, message text) RETURNS text
AS 'MODULE_PATHNAME', 'secrecy_trigger_message' LANGUAGE c STRICT STABLE;

CREATE FUNCTION stream.connector_rejects(
    OUT name regclass, OUT reason text, OUT event jsonb, OUT sqlstate text, OUT message text,
    OUT rejected_at timestamptz)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'select_connector_rejects' LANGUAGE c STABLE;

-- A member of pg_monitor sees that there are rejects, but not the values that they quote.
CREATE VIEW stream.rejects WITH (security_barrier) AS
SELECT v.relation AS name, r.reason, CASE WHEN v.shown THEN r.event END AS event, r.sqlstate,
       CASE WHEN v.shown OR r.message IS NULL THEN r.message
            ELSE '<insufficient privilege>' END AS message,
       r.rejected_at
FROM stream_catalog.reject r
JOIN (SELECT id, relation, stream.shows_rejects(relation) AS shown
      FROM stream_catalog.registry OFFSET 0) v ON v.id = r.view
WHERE v.shown OR pg_catalog.pg_has_role('pg_read_all_stats', 'USAGE')
UNION ALL
SELECT t.definition, r.reason,
       CASE WHEN pg_catalog.has_table_privilege(s.relation::oid, 'SELECT') THEN r.event END,
       r.sqlstate, stream.trigger_message(t.definition, r.message), r.rejected_at
FROM stream_catalog.reject r
JOIN stream_catalog.trigger t ON t.id = r.view
JOIN stream_catalog.registry s ON s.id = t.source
WHERE pg_catalog.has_table_privilege(s.relation::oid, 'SELECT')
   OR pg_catalog.pg_has_role('pg_read_all_stats', 'USAGE')
UNION ALL
SELECT * FROM stream.connector_rejects();

GRANT SELECT ON stream.streams, stream.views, stream.rejects TO PUBLIC;
