
--
-- Continuous triggers
--

-- A marker; see src/catalog/triggerdef.h.
CREATE FUNCTION stream.continuous_trigger(
    name text, condition boolean, call "any", options text[], settings text[])
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;

CREATE FUNCTION stream.trigger_status(
    OUT name name, OUT stream regclass, OUT status text, OUT pending bigint, OUT lag interval,
    OUT waiting_for text, OUT calls bigint, OUT failed bigint, OUT last_error text,
    OUT definition text, OUT relation regclass)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'trigger_status' LANGUAGE c STABLE;

CREATE VIEW stream.triggers AS SELECT * FROM stream.trigger_status();
GRANT SELECT ON stream.triggers TO PUBLIC;
