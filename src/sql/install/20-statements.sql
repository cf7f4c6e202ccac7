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

CREATE FUNCTION stream.capture() RETURNS trigger
AS 'MODULE_PATHNAME', 'capture_trigger' LANGUAGE c;

-- The planner guards the value of a scalar subquery with this.
CREATE FUNCTION stream.single_row(several boolean) RETURNS boolean
AS 'MODULE_PATHNAME', 'plan_single_row' LANGUAGE c STRICT IMMUTABLE;

-- Called by the materialized view stream.ready; see src/catalog/ready.c.
CREATE FUNCTION stream.start() RETURNS boolean
AS 'MODULE_PATHNAME', 'ddl_start' LANGUAGE c SET search_path = pg_catalog, pg_temp;
REVOKE ALL ON FUNCTION stream.start() FROM PUBLIC;
CREATE FUNCTION stream.restored() RETURNS event_trigger
AS 'MODULE_PATHNAME', 'ddl_restored' LANGUAGE c;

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
CREATE FUNCTION stream.over_session(gap interval)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.over_session(gap interval, VARIADIC keys "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.over_between(earliest timestamptz, latest timestamptz)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.over_all()
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.in_zone(zone text)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.offset_by(shift interval)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.on_column(value "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.on_arrival()
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.keeping(condition boolean)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.sampled(percent float8)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.asof(condition boolean)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.now()
RETURNS timestamptz AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.bounds(OUT window_start timestamptz, OUT window_end timestamptz)
AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;

-- The windows that a time falls in; see src/plan/table_window.c.
CREATE FUNCTION stream.windows_of(at timestamptz, size interval, every interval, shift interval,
                                  zone text, OUT window_start timestamptz, OUT window_end timestamptz)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'table_window_bounds' LANGUAGE c IMMUTABLE ROWS 1;

--
-- Functions
--

CREATE FUNCTION stream.sync(timeout interval DEFAULT '1 min', views regclass[] DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME', 'worker_sync' LANGUAGE c;

CREATE FUNCTION stream.advance(stream regclass, to_time timestamptz) RETURNS void
AS 'MODULE_PATHNAME', 'source_advance' LANGUAGE c;
CREATE FUNCTION stream.advance(stream regclass, to_time timestamptz, force boolean)
RETURNS void AS 'MODULE_PATHNAME', 'source_advance' LANGUAGE c;

-- Calls are replaced before they are planned; see src/plan/weight.c.
CREATE FUNCTION stream.weight() RETURNS float8
AS 'MODULE_PATHNAME', 'source_weight' LANGUAGE c STABLE;
CREATE FUNCTION stream.weight_of(event tid) RETURNS float8
AS 'MODULE_PATHNAME', 'source_weight_of' LANGUAGE c STRICT IMMUTABLE LEAKPROOF PARALLEL SAFE;

CREATE FUNCTION stream.window(stream anyelement, range interval) RETURNS SETOF anyelement
AS 'MODULE_PATHNAME', 'scan_window_function' LANGUAGE c STABLE;
CREATE FUNCTION stream.window(stream anyelement, rows bigint) RETURNS SETOF anyelement
AS 'MODULE_PATHNAME', 'scan_window_function' LANGUAGE c STABLE;

CREATE FUNCTION stream.explain(view regclass) RETURNS SETOF text
AS 'MODULE_PATHNAME', 'status_explain' LANGUAGE c STRICT STABLE;

CREATE FUNCTION stream.explain_query(query text) RETURNS SETOF text
AS 'MODULE_PATHNAME', 'cql_explain_query' LANGUAGE c STRICT;

CREATE FUNCTION stream.graph() RETURNS text
AS 'MODULE_PATHNAME', 'graph_draw' LANGUAGE c STABLE;
