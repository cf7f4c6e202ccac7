-- The server that routes events to the shards and rolls their results up.  Run this once, and
-- then attach.sql for each shard.

CREATE EXTENSION IF NOT EXISTS stream;
CREATE EXTENSION IF NOT EXISTS postgres_fdw;

-- Producers write here.  Each partition is the stream of one shard.
CREATE TABLE hits (id bigint NOT NULL, ts timestamptz, page text NOT NULL, visitor bigint, bytes int)
  PARTITION BY HASH (id);

-- The shards' results, as logical replication brings them...
CREATE TABLE minutes (shard int, minute timestamptz, page text, hits bigint, bytes bigint,
                      visitors stream.hll, PRIMARY KEY (shard, minute, page));

DO LANGUAGE cql $$
  CREATE CONTINUOUS VIEW pages AS
    SELECT page, sum(hits)::bigint AS hits, sum(bytes)::bigint AS bytes,
           stream.hll_count(stream.merge(visitors)) AS visitors
    FROM minutes GROUP BY page;
$$;

-- ...and as postgres_fdw reads them when asked.
CREATE TABLE remote_minutes (LIKE minutes) PARTITION BY LIST (shard);

CREATE VIEW remote_pages AS
  SELECT page, sum(hits)::bigint AS hits, sum(bytes)::bigint AS bytes,
         stream.hll_count(stream.merge(visitors)) AS visitors
  FROM remote_minutes GROUP BY page;
