-- Have one shard take its own partitions of a topic, so that no event passes through the hub.
-- Run on each shard, after shard.sql:
--   psql -v shard=0 -v shards=3 -v brokers=... -v topic=hits -v partitions=12 -f kafka.sql

CREATE EXTENSION IF NOT EXISTS stream_connect;
CREATE SERVER bus FOREIGN DATA WRAPPER kafka OPTIONS (brokers :'brokers');

-- Of three shards, shard 1 takes the partitions 1, 4, 7 and so on.
SELECT format('CREATE CONTINUOUS SOURCE hits_in INTO hits FROM SERVER bus
                 WITH (topic = %L, format = ''json'', partitions = %L)',
              :'topic', string_agg(number::text, ',')) AS statement
FROM generate_series(:shard, :partitions - 1, :shards) number \gset

DO LANGUAGE cql :'statement';
