
--
-- Sketch types; see src/sketch/sketch.h. Every one has the same input and
-- output functions, casts to and from bytea, and two forms of stream.merge.
--

CREATE FUNCTION stream.sketch_combine(internal, internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.sketch_serialize(internal) RETURNS bytea
AS 'MODULE_PATHNAME' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION stream.sketch_deserialize(bytea, internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;

DO $do$
DECLARE
    kind text;
BEGIN
    FOREACH kind IN ARRAY
        '{hll, quantiles, topk, countmin, ams, bloom, reservoir, exphist, wavelet}'::text[]
    LOOP
        EXECUTE pg_catalog.replace($$
            CREATE TYPE stream.KIND;
            CREATE FUNCTION stream.KIND_in(cstring) RETURNS stream.KIND
            AS 'MODULE_PATHNAME', 'sketch_KIND_in' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
            CREATE FUNCTION stream.KIND_out(stream.KIND) RETURNS cstring
            AS 'MODULE_PATHNAME', 'sketch_out' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
            CREATE FUNCTION stream.KIND_recv(internal) RETURNS stream.KIND
            AS 'MODULE_PATHNAME', 'sketch_KIND_recv' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
            CREATE FUNCTION stream.KIND_send(stream.KIND) RETURNS bytea
            AS 'MODULE_PATHNAME', 'sketch_send' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
            CREATE TYPE stream.KIND (
                INPUT = stream.KIND_in, OUTPUT = stream.KIND_out,
                RECEIVE = stream.KIND_recv, SEND = stream.KIND_send, STORAGE = extended);

            CREATE FUNCTION stream.KIND_from_bytea(bytea) RETURNS stream.KIND
            AS 'MODULE_PATHNAME', 'sketch_KIND_from_bytea'
            LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
            CREATE CAST (bytea AS stream.KIND) WITH FUNCTION stream.KIND_from_bytea(bytea);
            CREATE CAST (stream.KIND AS bytea) WITH FUNCTION stream.KIND_send(stream.KIND);

            CREATE FUNCTION stream.KIND_final(internal) RETURNS stream.KIND
            AS 'MODULE_PATHNAME', 'sketch_final' LANGUAGE c STRICT IMMUTABLE PARALLEL SAFE;
            CREATE FUNCTION stream.merge_step(internal, stream.KIND) RETURNS internal
            AS 'MODULE_PATHNAME', 'sketch_merge_step' LANGUAGE c IMMUTABLE PARALLEL SAFE;
            CREATE AGGREGATE stream.merge(sketch stream.KIND) (
                SFUNC = stream.merge_step, STYPE = internal, FINALFUNC = stream.KIND_final,
                COMBINEFUNC = stream.sketch_combine, SERIALFUNC = stream.sketch_serialize,
                DESERIALFUNC = stream.sketch_deserialize, PARALLEL = SAFE);
            CREATE FUNCTION stream.merge(a stream.KIND, b stream.KIND) RETURNS stream.KIND
            AS 'MODULE_PATHNAME', 'sketch_merge' LANGUAGE c IMMUTABLE PARALLEL SAFE;
        $$, 'KIND', kind);
    END LOOP;
END
$do$;
