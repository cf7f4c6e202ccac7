
--
-- Questions to ask of a sketch. Those that hash a value are only stable, since
-- an enum is hashed by its label.
--

CREATE FUNCTION stream.hll_count(sketch stream.hll) RETURNS bigint
AS 'MODULE_PATHNAME', 'sketch_hll_count' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION stream.quantiles_percentile(sketch stream.quantiles, fraction float8) RETURNS float8
AS 'MODULE_PATHNAME', 'sketch_quantiles_percentile' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.quantiles_percentile(sketch stream.quantiles, fractions float8[])
RETURNS float8[]
AS 'MODULE_PATHNAME', 'sketch_quantiles_percentiles' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.quantiles_rank(sketch stream.quantiles, value float8) RETURNS float8
AS 'MODULE_PATHNAME', 'sketch_quantiles_rank' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.quantiles_histogram(sketch stream.quantiles, bounds float8[])
RETURNS bigint[]
AS 'MODULE_PATHNAME', 'sketch_quantiles_histogram' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.quantiles_total(sketch stream.quantiles) RETURNS bigint
AS 'MODULE_PATHNAME', 'sketch_quantiles_total' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION stream.topk_items(sketch stream.topk, k bigint) RETURNS jsonb
AS 'MODULE_PATHNAME', 'sketch_topk_items' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.topk_total(sketch stream.topk) RETURNS bigint
AS 'MODULE_PATHNAME', 'sketch_topk_total' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION stream.countmin_count(sketch stream.countmin, value anycompatible) RETURNS bigint
AS 'MODULE_PATHNAME', 'sketch_countmin_count' LANGUAGE c STRICT STABLE PARALLEL SAFE;
CREATE FUNCTION stream.countmin_total(sketch stream.countmin) RETURNS bigint
AS 'MODULE_PATHNAME', 'sketch_countmin_total' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION stream.ams_second_moment(sketch stream.ams) RETURNS float8
AS 'MODULE_PATHNAME', 'sketch_ams_second_moment' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.ams_join_size(a stream.ams, b stream.ams) RETURNS float8
AS 'MODULE_PATHNAME', 'sketch_ams_join_size' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION stream.bloom_contains(sketch stream.bloom, value anycompatible) RETURNS boolean
AS 'MODULE_PATHNAME', 'sketch_bloom_contains' LANGUAGE c STRICT STABLE PARALLEL SAFE;
CREATE FUNCTION stream.bloom_error_rate(sketch stream.bloom) RETURNS float8
AS 'MODULE_PATHNAME', 'sketch_bloom_error_rate' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION stream.reservoir_items(sketch stream.reservoir) RETURNS jsonb
AS 'MODULE_PATHNAME', 'sketch_reservoir_items' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.reservoir_total(sketch stream.reservoir) RETURNS bigint
AS 'MODULE_PATHNAME', 'sketch_reservoir_total' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION stream.exphist_recent(sketch stream.exphist, span interval) RETURNS bigint
AS 'MODULE_PATHNAME', 'sketch_exphist_recent' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.exphist_after(sketch stream.exphist, "time" timestamptz) RETURNS bigint
AS 'MODULE_PATHNAME', 'sketch_exphist_after' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION stream.wavelet_sum(sketch stream.wavelet, low bigint, high bigint) RETURNS float8
AS 'MODULE_PATHNAME', 'sketch_wavelet_sum' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.wavelet_error(sketch stream.wavelet) RETURNS float8
AS 'MODULE_PATHNAME', 'sketch_wavelet_error' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
