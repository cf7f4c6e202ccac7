\echo Use "CREATE EXTENSION stream" to load this file. \quit

-- Loading the library refuses, with the fix, unless it was preloaded.
LOAD 'MODULE_PATHNAME';

GRANT USAGE ON SCHEMA stream TO PUBLIC;

--
-- Storage. src/catalog/tables.h mirrors these columns, and doc/storage.md
-- describes what is inside the bytea ones. Nothing here is granted to anyone.
--

CREATE SCHEMA stream_catalog;

-- Transaction ids are comparable within one era only. This table is not
-- dumped, so a restore begins a new one.
CREATE TABLE stream_catalog.era (
    era bigint PRIMARY KEY
);
INSERT INTO stream_catalog.era
VALUES (extract(epoch FROM pg_catalog.clock_timestamp()) * 1000000);

CREATE TABLE stream_catalog.registry (
    id bigint PRIMARY KEY,
    relation regclass NOT NULL UNIQUE,      -- a stream, or a view's table
    definition regclass UNIQUE,             -- a view's query
    paused boolean NOT NULL,
    resumes integer NOT NULL
);

CREATE TABLE stream_catalog.log (
    era bigint,
    xid bigint,
    source bigint,
    chunk bigint,
    commit_order bigint NOT NULL,           -- 0 except in a transaction's last chunk
    min_time timestamptz,
    max_time timestamptz,
    clock timestamptz,
    events integer NOT NULL,
    sorted boolean NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (era, xid, source, chunk)
) WITH (toast_tuple_target = 8160, autovacuum_analyze_scale_factor = 100);

CREATE TABLE stream_catalog.head (
    arrival timestamptz PRIMARY KEY,
    era bigint NOT NULL,
    next_xid bigint NOT NULL,
    running bytea NOT NULL
);

CREATE TABLE stream_catalog.cut (
    source bigint,
    arrival timestamptz,
    era bigint NOT NULL,
    high_time timestamptz NOT NULL,
    clock timestamptz NOT NULL,
    events bigint NOT NULL,
    bytes bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (source, arrival)
) WITH (toast_tuple_target = 8160);

CREATE TABLE stream_catalog.state (
    view bigint,
    operator bigint,
    section timestamptz,
    chunk bigint,
    data bytea NOT NULL,
    PRIMARY KEY (view, operator, section, chunk)
) WITH (toast_tuple_target = 8160, autovacuum_analyze_scale_factor = 100);

CREATE TABLE stream_catalog.progress (
    view bigint,
    step bigint,
    filled boolean NOT NULL,
    "position" timestamptz NOT NULL,
    first_event bigint NOT NULL,
    next_event bigint NOT NULL,
    clock timestamptz NOT NULL,
    begun boolean NOT NULL,
    horizon timestamptz NOT NULL,
    due timestamptz NOT NULL,
    marks bigint[] NOT NULL,
    sequence bigint NOT NULL,
    rejects bigint NOT NULL,
    late bigint NOT NULL,
    failed bigint NOT NULL,
    state_bytes bigint NOT NULL,
    counters bigint[] NOT NULL,
    behind boolean NOT NULL,
    stopped_at_resume integer,              -- failed, until registry.resumes differs
    waiting_for text,
    last_error text,
    PRIMARY KEY (view, step)
);

CREATE TABLE stream_catalog.reject (
    view bigint,
    number bigint,
    source bigint NOT NULL,
    rejected_at timestamptz NOT NULL,
    reason text NOT NULL,
    event jsonb,
    sqlstate text,
    message text NOT NULL,
    PRIMARY KEY (view, number)
);

ALTER TABLE stream_catalog.log ALTER data SET STORAGE EXTERNAL;
ALTER TABLE stream_catalog.cut ALTER data SET STORAGE EXTERNAL;
ALTER TABLE stream_catalog.state ALTER data SET STORAGE EXTERNAL;

SELECT pg_catalog.pg_extension_config_dump('stream_catalog.registry', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.log', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.head', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.cut', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.state', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.progress', '');
SELECT pg_catalog.pg_extension_config_dump('stream_catalog.reject', '');

--
-- Statements and streams
--

CREATE FUNCTION stream.cql_call_handler() RETURNS language_handler
AS 'MODULE_PATHNAME', 'cql_call_handler' LANGUAGE c;
CREATE FUNCTION stream.cql_inline_handler(internal) RETURNS void
AS 'MODULE_PATHNAME', 'cql_inline_handler' LANGUAGE c STRICT;
CREATE FUNCTION stream.cql_validator(oid) RETURNS void
AS 'MODULE_PATHNAME', 'cql_call_handler' LANGUAGE c STRICT;
CREATE TRUSTED LANGUAGE cql HANDLER stream.cql_call_handler
INLINE stream.cql_inline_handler VALIDATOR stream.cql_validator;

CREATE FUNCTION stream.fdw_handler() RETURNS fdw_handler
AS 'MODULE_PATHNAME', 'source_fdw_handler' LANGUAGE c STRICT;
CREATE FUNCTION stream.fdw_validator(text[], oid) RETURNS void
AS 'MODULE_PATHNAME', 'source_fdw_validator' LANGUAGE c STRICT;
CREATE FOREIGN DATA WRAPPER stream HANDLER stream.fdw_handler VALIDATOR stream.fdw_validator;
CREATE SERVER stream FOREIGN DATA WRAPPER stream;
GRANT USAGE ON FOREIGN SERVER stream TO PUBLIC;

CREATE FUNCTION stream.guard() RETURNS trigger
AS 'MODULE_PATHNAME', 'output_guard' LANGUAGE c;

-- Called by the materialized view stream.ready; see src/catalog/ready.c.
CREATE FUNCTION stream.start() RETURNS boolean
AS 'MODULE_PATHNAME', 'ddl_start' LANGUAGE c SET search_path = pg_catalog, pg_temp;
REVOKE ALL ON FUNCTION stream.start() FROM PUBLIC;

--
-- Markers. They stand in a continuous view's stored query for what SQL has no
-- words for, and are never called; see src/catalog/marker.h.
--

CREATE FUNCTION stream.continuous(output regclass, operator text, options text[], settings text[])
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.over_unbounded()
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.over_now()
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.over_range(size interval, slide interval)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.over_rows(size bigint, slide bigint)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.over_partition(size bigint, VARIADIC keys "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.over_hop(size interval, every interval)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.bounds(OUT window_start timestamptz, OUT window_end timestamptz)
AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;

--
-- Functions
--

CREATE FUNCTION stream.sync(timeout interval DEFAULT '1 min') RETURNS void
AS 'MODULE_PATHNAME', 'worker_sync' LANGUAGE c;

CREATE FUNCTION stream.advance(stream regclass, to_time timestamptz) RETURNS void
AS 'MODULE_PATHNAME', 'source_advance' LANGUAGE c;

CREATE FUNCTION stream.window(stream anyelement, range interval) RETURNS SETOF anyelement
AS 'MODULE_PATHNAME', 'scan_window_function' LANGUAGE c STABLE;
CREATE FUNCTION stream.window(stream anyelement, rows bigint) RETURNS SETOF anyelement
AS 'MODULE_PATHNAME', 'scan_window_function' LANGUAGE c STABLE;

CREATE FUNCTION stream.explain(view regclass) RETURNS SETOF text
AS 'MODULE_PATHNAME', 'status_explain' LANGUAGE c STRICT STABLE;

--
-- Status
--

CREATE FUNCTION stream.stream_status(
    OUT name regclass, OUT clock timestamptz, OUT events bigint, OUT bytes bigint,
    OUT shed bigint, OUT total_events bigint, OUT event_time name, OUT lateness interval,
    OUT max_future interval, OUT retention interval)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'status_streams' LANGUAGE c STABLE;

CREATE FUNCTION stream.view_status(
    OUT name regclass, OUT status text, OUT incremental boolean, OUT clock timestamptz,
    OUT lag interval, OUT waiting_for text, OUT state_bytes bigint, OUT late bigint,
    OUT failed bigint, OUT last_error text, OUT definition text)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'status_views' LANGUAGE c STABLE;

CREATE VIEW stream.streams AS SELECT * FROM stream.stream_status();
CREATE VIEW stream.views AS SELECT * FROM stream.view_status();

-- A reject shows a whole event, so reading it takes the right to read its stream.
CREATE VIEW stream.rejects WITH (security_barrier) AS
SELECT v.relation AS name, r.reason, r.event, r.sqlstate, r.message, r.rejected_at
FROM stream_catalog.reject r
JOIN stream_catalog.registry v ON v.id = r.view
JOIN stream_catalog.registry s ON s.id = r.source
WHERE pg_catalog.has_table_privilege(v.relation::oid, 'SELECT')
  AND pg_catalog.has_table_privilege(s.relation::oid, 'SELECT');

GRANT SELECT ON stream.streams, stream.views, stream.rejects TO PUBLIC;
