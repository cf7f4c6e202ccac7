
--
-- Aggregates whose state is a sketch
--

CREATE FUNCTION stream.approx_count_distinct_final(internal) RETURNS bigint
AS 'MODULE_PATHNAME', 'sketch_approx_count_distinct_final' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.approx_percentile_final(internal) RETURNS float8
AS 'MODULE_PATHNAME', 'sketch_approx_percentile_final' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.approx_percentiles_final(internal) RETURNS float8[]
AS 'MODULE_PATHNAME', 'sketch_approx_percentiles_final' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.approx_top_k_final(internal) RETURNS jsonb
AS 'MODULE_PATHNAME', 'sketch_approx_top_k_final' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.sample_final(internal, anynonarray, bigint) RETURNS anyarray
AS 'MODULE_PATHNAME', 'sketch_sample_final' LANGUAGE c STABLE PARALLEL SAFE;
CREATE FUNCTION stream.sample_final(internal, anynonarray, bigint, bigint) RETURNS anyarray
AS 'MODULE_PATHNAME', 'sketch_sample_final' LANGUAGE c STABLE PARALLEL SAFE;

-- An aggregate cannot have defaults, so each is created once with its required
-- arguments and once more for each further group of optional ones. "space" is
-- the planner's estimate of a state's size.
DO $do$
DECLARE
    a record;
    arguments text;
BEGIN
    FOR a IN SELECT * FROM (VALUES
        ('approx_count_distinct', 'hll', 'approx_count_distinct', 4096,
         ARRAY['value anyelement', '"precision" bigint']),
        ('approx_percentile', 'approx_percentile', 'approx_percentile', 8192,
         ARRAY['value float8, fraction float8']),
        ('approx_percentile', 'approx_percentiles', 'approx_percentiles', 8192,
         ARRAY['value float8, fractions float8[]']),
        ('approx_top_k', 'approx_top_k', 'approx_top_k', 16384,
         ARRAY['value anyelement, k bigint', 'epsilon float8']),
        ('sample', 'sample', 'sample', 4096,
         ARRAY['value anynonarray, n bigint', 'seed bigint']),
        ('hll_agg', 'hll', 'hll', 4096,
         ARRAY['value anyelement', '"precision" bigint']),
        ('quantiles_agg', 'quantiles', 'quantiles', 8192,
         ARRAY['value float8', 'k bigint']),
        ('topk_agg', 'topk', 'topk', 16384,
         ARRAY['value anyelement', 'epsilon float8']),
        ('countmin_agg', 'countmin', 'countmin', 110000,
         ARRAY['value anyelement', 'epsilon float8, delta float8', 'weight bigint']),
        ('ams_agg', 'ams', 'ams', 90000,
         ARRAY['value anyelement', 'epsilon float8, delta float8', 'weight bigint']),
        ('bloom_agg', 'bloom', 'bloom', 65536,
         ARRAY['value anyelement, capacity bigint', 'error_rate float8']),
        ('reservoir_agg', 'reservoir', 'reservoir', 4096,
         ARRAY['value anyelement, n bigint', 'seed bigint']),
        ('exphist_agg', 'exphist', 'exphist', 16384,
         ARRAY['"time" timestamptz, horizon interval', 'epsilon float8', 'weight bigint']),
        ('wavelet_agg', 'wavelet', 'wavelet', 8192,
         ARRAY['"position" bigint, size bigint, coefficients bigint', 'weight float8'])
    ) v (name, step, final, space, groups)
    LOOP
        FOR i IN 1 .. pg_catalog.cardinality(a.groups) LOOP
            arguments := pg_catalog.array_to_string(a.groups[1:i], ', ');
            EXECUTE pg_catalog.format($$
                CREATE FUNCTION stream.%1$s_step(internal, %2$s) RETURNS internal
                AS 'MODULE_PATHNAME', 'sketch_%3$s_step' LANGUAGE c STABLE PARALLEL SAFE;
                CREATE AGGREGATE stream.%1$s(%2$s) (
                    SFUNC = stream.%1$s_step, STYPE = internal, SSPACE = %5$s,
                    FINALFUNC = stream.%4$s_final, FINALFUNC_EXTRA = %6$L,
                    COMBINEFUNC = stream.sketch_combine, SERIALFUNC = stream.sketch_serialize,
                    DESERIALFUNC = stream.sketch_deserialize, PARALLEL = SAFE);
            $$, a.name, arguments, a.step, a.final, a.space, (a.name = 'sample')::text);
        END LOOP;
    END LOOP;
END
$do$;

--
-- first and last
--

CREATE FUNCTION stream.first_step(internal, anyelement, anycompatible) RETURNS internal
AS 'MODULE_PATHNAME', 'sketch_first_step' LANGUAGE c STABLE PARALLEL SAFE;
CREATE FUNCTION stream.last_step(internal, anyelement, anycompatible) RETURNS internal
AS 'MODULE_PATHNAME', 'sketch_last_step' LANGUAGE c STABLE PARALLEL SAFE;
CREATE FUNCTION stream.first_combine(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'sketch_first_combine' LANGUAGE c STABLE PARALLEL SAFE;
CREATE FUNCTION stream.last_combine(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'sketch_last_combine' LANGUAGE c STABLE PARALLEL SAFE;
CREATE FUNCTION stream.first_last_serialize(internal) RETURNS bytea
AS 'MODULE_PATHNAME', 'sketch_first_last_copy' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.first_last_deserialize(bytea, internal) RETURNS internal
AS 'MODULE_PATHNAME', 'sketch_first_last_copy' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.first_last_final(internal, anyelement, anycompatible) RETURNS anyelement
AS 'MODULE_PATHNAME', 'sketch_first_last_final' LANGUAGE c STABLE PARALLEL SAFE;

CREATE AGGREGATE stream.first(value anyelement, "time" anycompatible) (
    SFUNC = stream.first_step, STYPE = internal, SSPACE = 64,
    FINALFUNC = stream.first_last_final, FINALFUNC_EXTRA,
    COMBINEFUNC = stream.first_combine, SERIALFUNC = stream.first_last_serialize,
    DESERIALFUNC = stream.first_last_deserialize, PARALLEL = SAFE);
CREATE AGGREGATE stream.last(value anyelement, "time" anycompatible) (
    SFUNC = stream.last_step, STYPE = internal, SSPACE = 64,
    FINALFUNC = stream.first_last_final, FINALFUNC_EXTRA,
    COMBINEFUNC = stream.last_combine, SERIALFUNC = stream.first_last_serialize,
    DESERIALFUNC = stream.first_last_deserialize, PARALLEL = SAFE);
