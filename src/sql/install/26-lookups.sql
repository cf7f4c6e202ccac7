--
-- Lookups
--

-- Did a looked-up table have this row at an event's place?  See src/lookup/README.md.  The cost
-- puts it before the query's own conditions, which must not fail on a row that came later.
CREATE FUNCTION stream.was_there(internal, VARIADIC "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'overlay_was_there' LANGUAGE c STABLE COST 0.001;
