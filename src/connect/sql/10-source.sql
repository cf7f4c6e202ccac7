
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

-- The part of stream.rejects that is for sources. A message may have more than the target takes.
CREATE VIEW stream.source_rejects WITH (security_barrier) AS
SELECT r.connector AS name, 'error'::text AS reason, CASE WHEN c.shown THEN r.event END AS event,
       r.sqlstate, CASE WHEN c.shown THEN r.message ELSE '<insufficient privilege>' END AS message,
       r.rejected_at
FROM stream_connect.source_reject r
JOIN (SELECT oid, pg_has_role(relowner, 'USAGE') AS shown FROM pg_class) c ON c.oid = r.connector
WHERE c.shown OR pg_has_role('pg_read_all_stats', 'USAGE');
GRANT SELECT ON stream.source_rejects TO PUBLIC;
