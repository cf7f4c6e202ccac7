
--
-- Sources; see src/connect/source/offsets.h and rejects.h.
--

CREATE TABLE stream_connect.source (
    connector regclass PRIMARY KEY,
    start timestamptz NOT NULL,             -- for the first offsets; -infinity for the earliest
    has_gap boolean NOT NULL,               -- it has failed for offsets that the broker lacks
    skips_gap boolean NOT NULL              -- and has been resumed since
);
SELECT pg_catalog.pg_extension_config_dump('stream_connect.source', '');

CREATE TABLE stream_connect.source_offset (
    connector regclass,
    partition integer,
    next_offset bigint NOT NULL,
    end_offset bigint NOT NULL,             -- as last seen
    waiting_since timestamptz,              -- the time of the next message, if there is one
    PRIMARY KEY (connector, partition)
);
SELECT pg_catalog.pg_extension_config_dump('stream_connect.source_offset', '');

CREATE TABLE stream_connect.source_reject (
    connector regclass NOT NULL,
    rejected_at timestamptz NOT NULL,
    event jsonb NOT NULL,
    sqlstate text NOT NULL,
    message text NOT NULL
);
CREATE INDEX ON stream_connect.source_reject (connector, rejected_at);
SELECT pg_catalog.pg_extension_config_dump('stream_connect.source_reject', '');
