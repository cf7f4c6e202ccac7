
--
-- Sinks
--

-- See src/connect/sink/place.c
CREATE TABLE stream_connect.sink (
    connector regclass PRIMARY KEY,
    source bigint NOT NULL,                 -- these two name its row in stream_catalog.consumer
    consumer text NOT NULL,
    sent bigint NOT NULL,                   -- the last sequence number that was accepted
    seen bigint NOT NULL,                   -- the last that is known to be durable
    seen_at timestamptz NOT NULL,
    epoch bigint NOT NULL,
    system_identifier bigint NOT NULL,      -- these four tell the original from a copy
    timeline bigint NOT NULL,
    database oid NOT NULL,
    original oid NOT NULL                   -- unlike "connector", a restore does not change it
);
SELECT pg_catalog.pg_extension_config_dump('stream_connect.sink', '');
