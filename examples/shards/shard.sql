-- One shard.  Run on each, with its number from 0:  psql -v shard=0 -f shard.sql
-- The server needs wal_level = logical.

CREATE EXTENSION IF NOT EXISTS stream;
CREATE FUNCTION this_shard() RETURNS int IMMUTABLE RETURN :shard;

DO LANGUAGE cql $$
  CREATE STREAM hits (id bigint NOT NULL, ts timestamptz, page text NOT NULL, visitor bigint,
                      bytes int)
    WITH (event_time = ts);

  -- Only results that can be merged: a sum and a count rather than a mean, and a sketch.
  CREATE CONTINUOUS VIEW minutes AS
    SELECT this_shard() AS shard, window_start AS minute, page, count(*) AS hits,
           sum(bytes) AS bytes, stream.hll_agg(visitor) AS visitors
    FROM hits [TUMBLE 1 MINUTE] GROUP BY window_start, page;
$$;

-- Logical replication finds a row by its key.
ALTER TABLE minutes ADD PRIMARY KEY (shard, minute, page);
CREATE PUBLICATION minutes FOR TABLE minutes;
