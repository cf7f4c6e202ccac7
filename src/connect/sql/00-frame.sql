\echo Use "CREATE EXTENSION stream_connect" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

DO $$
BEGIN
    IF (SELECT extversion FROM pg_extension WHERE extname = 'stream') = '0.1' THEN
        RAISE 'extension "stream_connect" needs version 0.2 of extension "stream"'
        USING ERRCODE = 'object_not_in_prerequisite_state',
              HINT = 'Run ALTER EXTENSION stream UPDATE.';
    END IF;
END
$$;

--
-- Servers, and the definitions of connectors; see src/connect/connector.h.
--

CREATE FUNCTION stream.kafka_validator(text[], oid) RETURNS void
AS 'MODULE_PATHNAME', 'kinds_validate' LANGUAGE c STRICT;
CREATE FOREIGN DATA WRAPPER kafka VALIDATOR stream.kafka_validator;

CREATE FUNCTION stream.webhook_validator(text[], oid) RETURNS void
AS 'MODULE_PATHNAME', 'kinds_validate' LANGUAGE c STRICT;
CREATE FOREIGN DATA WRAPPER webhook VALIDATOR stream.webhook_validator;

CREATE FUNCTION stream.connects(target regclass) RETURNS boolean
AS '$libdir/stream', 'marker_called' LANGUAGE c STABLE;

--
-- Storage. Nothing here is granted to anyone.
--

CREATE SCHEMA stream_connect;

-- A connector has no row until it has something to record; see src/connect/catalog.h.
CREATE TABLE stream_connect.connector (
    connector regclass PRIMARY KEY,
    paused boolean NOT NULL,
    failed boolean NOT NULL,
    changes bigint NOT NULL,
    messages bigint NOT NULL,
    attempts integer NOT NULL,
    retry_at timestamptz NOT NULL,
    last_error text,
    since timestamptz NOT NULL
);
SELECT pg_catalog.pg_extension_config_dump('stream_connect.connector', '');

