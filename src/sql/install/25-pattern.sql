
--
-- The markers that spell MATCH_RECOGNIZE; see src/plan/pattern.h.
--

CREATE FUNCTION stream.match_recognize(pattern text, per_match text, skip text, skip_variable text,
                                       within interval)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.match_partition(key "any")
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.match_order(key "any", descending boolean, nulls_first boolean)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.match_define(variable text, condition boolean)
RETURNS boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.match_value(variable text, final boolean, from_first boolean,
                                   rows_inward integer, rows_back integer, value anyelement)
RETURNS anyelement AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.match_rows(variable text, final boolean)
RETURNS SETOF boolean AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.match_classifier()
RETURNS text AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
CREATE FUNCTION stream.match_number()
RETURNS bigint AS 'MODULE_PATHNAME', 'marker_called' LANGUAGE c STABLE;
