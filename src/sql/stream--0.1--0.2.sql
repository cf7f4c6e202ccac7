\echo Use "ALTER EXTENSION stream UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- Whoever owns the schema can replace what is in it.
DO $$
BEGIN
    IF NOT (SELECT r.rolsuper FROM pg_namespace n JOIN pg_roles r ON r.oid = n.nspowner
            WHERE n.nspname = 'stream') THEN
        RAISE WARNING 'schema "stream" belonged to a role that is not a superuser, and now belongs to %',
                      current_user
        USING HINT = 'Drop anything in it that is not part of the extension.';
        ALTER SCHEMA stream OWNER TO CURRENT_USER;
    END IF;
END
$$;

-- What a view's stored state was made for; see src/view/signature.c
CREATE TABLE stream_catalog.signature (
    view bigint,
    node bigint,                            -- its place in the plan
    state integer NOT NULL,                 -- names its parts in the manifest
    replayed boolean NOT NULL,              -- can windows and tables give them again?
    layout text NOT NULL,
    PRIMARY KEY (view, node)
);
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.signature', '');

-- Operators' state: manifests, tails and runs; see src/store/README.md
CREATE TABLE stream_catalog.chunk (
    view bigint,
    run bigint,
    position bigint,
    data bytea NOT NULL,
    PRIMARY KEY (view, run, position)
) WITH (toast_tuple_target = 8160, autovacuum_analyze_scale_factor = 100);
ALTER TABLE stream_catalog.chunk ALTER data SET STORAGE EXTERNAL;
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.chunk', '');

-- What is wrong with a view; see src/storage/problems.h
CREATE TABLE stream_catalog.problem (
    view bigint,
    kind bigint,
    since timestamptz NOT NULL,
    detail text NOT NULL,
    PRIMARY KEY (view, kind)
);
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.problem', '');

-- The values of enums that are stored under another name than their label; see src/storage/labels.c
CREATE TABLE stream_catalog.label (
    type regtype,
    label name,
    stored text NOT NULL,
    PRIMARY KEY (type, label)
);
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.label', '');

-- Which of a stream's events it and each of its views have; see src/log/edition.c
CREATE TABLE stream_catalog.edition (
    reader bigint,                          -- a view, or the stream itself
    source bigint,
    number bigint NOT NULL,
    first_event bigint NOT NULL,
    after timestamptz NOT NULL,
    pinned boolean NOT NULL,
    PRIMARY KEY (reader, source)
);
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.edition', '');

-- The chunks that still have the bytes of deleted events; see src/log/erasure.h
CREATE TABLE stream_catalog.erased (
    source bigint,
    era bigint,
    xid bigint,
    chunk bigint,
    edition bigint NOT NULL,
    max_time timestamptz NOT NULL,
    arrival timestamptz NOT NULL,
    high_time timestamptz NOT NULL,
    PRIMARY KEY (source, era, xid, chunk)
);
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.erased', '');

-- A view holds the effects of rows that a source no longer has; see src/storage/kept.c
CREATE TABLE stream_catalog.kept (
    view bigint,
    source bigint,
    PRIMARY KEY (view, source)
);
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.kept', '');

ALTER TABLE stream_catalog.progress
    ADD COLUMN manifest bigint, ADD COLUMN tail integer, ADD COLUMN repair boolean,
    ADD COLUMN held timestamptz, ADD COLUMN unmatched bigint, ADD COLUMN filled_at timestamptz,
    ADD COLUMN changes bytea;
CREATE FUNCTION stream_catalog.place(view bigint, OUT "position" timestamptz, OUT due timestamptz,
                                     OUT sequence bigint)
AS 'MODULE_PATHNAME', 'progress_place' LANGUAGE c STABLE STRICT;
CREATE FUNCTION stream_catalog.next_arrival(source bigint, after timestamptz) RETURNS timestamptz
AS 'MODULE_PATHNAME', 'cut_next_arrival' LANGUAGE c STABLE STRICT;
ALTER TABLE stream_catalog.reject
    ADD COLUMN source bigint, ADD COLUMN ordinal bigint, ADD COLUMN event_time timestamptz,
    ADD COLUMN call bigint, ADD COLUMN data bytea;
ALTER TABLE stream_catalog.trigger ADD COLUMN retry_through bigint;
ALTER TABLE stream_catalog.head ADD COLUMN made_at timestamptz, ADD COLUMN changes bytea;
ALTER TABLE stream_catalog.replacement ADD COLUMN clock timestamptz, ADD COLUMN refresh boolean;

-- The keys that streams remember; see src/key/README.md
CREATE TABLE stream_catalog.key (
    source bigint,
    writer bigint NOT NULL,                 -- stands for the transaction of the key's event
    taken_at timestamptz NOT NULL,
    digest bytea,
    PRIMARY KEY (source, digest)
) WITH (autovacuum_analyze_scale_factor = 100);

-- How far a worker has come in deleting a stream's expired keys
CREATE TABLE stream_catalog.key_sweep (
    source bigint PRIMARY KEY,
    oldest timestamptz NOT NULL,            -- of the keys that it has left
    after bytea                             -- the last digest that it saw; NULL between passes
);

-- The events that statements have skipped, which a worker adds up under writer 0
CREATE TABLE stream_catalog.duplicate (
    source bigint,
    writer bigint,
    number bigint,
    events bigint NOT NULL,
    PRIMARY KEY (source, writer, number)
);
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.key', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.key_sweep', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.duplicate', '');

-- A stream's key is a CHECK constraint that calls one of these; see src/catalog/keydef.h.
CREATE FUNCTION stream.key(VARIADIC "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'keydef_marker' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.key_nulls_not_distinct(VARIADIC "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'keydef_marker' LANGUAGE c IMMUTABLE PARALLEL SAFE;

DROP FUNCTION stream.sync(interval);
CREATE FUNCTION stream.sync(timeout interval DEFAULT '1 min', views regclass[] DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME', 'worker_sync' LANGUAGE c;

CREATE FUNCTION stream.advance(stream regclass, to_time timestamptz, force boolean)
RETURNS void AS 'MODULE_PATHNAME', 'source_advance' LANGUAGE c;

CREATE FUNCTION stream.offset_by(shift interval)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.on_column(value "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;

-- The windows that a time falls in; see src/plan/table_window.c.
CREATE FUNCTION stream.windows_of(at timestamptz, size interval, every interval, shift interval,
                                  zone text, OUT window_start timestamptz, OUT window_end timestamptz)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'table_window_bounds' LANGUAGE c IMMUTABLE ROWS 1;

-- The view is replaced in place, since users' views may read it.
ALTER FUNCTION stream.stream_status() RENAME TO old_stream_status;
CREATE FUNCTION stream.stream_status(
    OUT name regclass, OUT clock timestamptz, OUT events bigint, OUT bytes bigint,
    OUT shed bigint, OUT total_events bigint, OUT event_time name, OUT lateness interval,
    OUT idle interval, OUT max_future interval, OUT retention interval,
    OUT max_lag interval, OUT overload text,
    OUT window_bytes bigint, OUT timezone text,
    OUT dedup_for interval, OUT on_duplicate text, OUT duplicates bigint, OUT definition text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'status_streams' LANGUAGE c STABLE;
CREATE OR REPLACE VIEW stream.streams AS SELECT * FROM stream.stream_status();
DROP FUNCTION stream.old_stream_status();

ALTER FUNCTION stream.view_status() RENAME TO old_view_status;
CREATE FUNCTION stream.view_status(
    OUT name regclass, OUT status text, OUT incremental boolean, OUT clock timestamptz,
    OUT lag interval, OUT waiting_for text, OUT state_bytes bigint, OUT late bigint,
    OUT failed bigint, OUT last_error text, OUT definition text, OUT unmatched bigint,
    OUT cpu_time interval, OUT events bigint, OUT state_disk_bytes bigint,
    OUT fill_percent integer)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'status_views' LANGUAGE c STABLE;
CREATE OR REPLACE VIEW stream.views AS SELECT * FROM stream.view_status();
DROP FUNCTION stream.old_view_status();

CREATE FUNCTION stream.connector_rejects(
    OUT name regclass, OUT reason text, OUT event jsonb, OUT sqlstate text, OUT message text,
    OUT rejected_at timestamptz)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'select_connector_rejects' LANGUAGE c STABLE;

-- A member of pg_monitor sees that there are rejects, but not the values that they quote.
CREATE OR REPLACE VIEW stream.rejects WITH (security_barrier) AS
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

CREATE FUNCTION stream.explain_query(query text) RETURNS SETOF text
AS 'MODULE_PATHNAME', 'cql_explain_query' LANGUAGE c STRICT;

CREATE FUNCTION stream.graph() RETURNS text
AS 'MODULE_PATHNAME', 'graph_draw' LANGUAGE c STABLE;

-- Did a looked-up table have this row at an event's place?  See src/lookup/README.md.  The cost
-- puts it before the query's own conditions, which must not fail on a row that came later.
CREATE FUNCTION stream.was_there(internal, VARIADIC "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'overlay_was_there' LANGUAGE c STABLE COST 0.001;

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
