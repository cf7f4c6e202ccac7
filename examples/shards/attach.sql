-- Attach one shard to the hub.  Run on the hub:
--   psql -v shard=0 -v shards=3 -v host=... -v port=5432 -v dbname=... -f attach.sql
-- Both connections to the shard are made as the current user.

\set server shard_ :shard
\set hits hits_ :shard
\set minutes remote_minutes_ :shard

CREATE SERVER :"server" FOREIGN DATA WRAPPER postgres_fdw
  OPTIONS (host :'host', port :'port', dbname :'dbname', batch_size '1000', async_capable 'true');
CREATE USER MAPPING FOR CURRENT_USER SERVER :"server";

CREATE FOREIGN TABLE :"hits" PARTITION OF hits FOR VALUES WITH (MODULUS :shards, REMAINDER :shard)
  SERVER :"server" OPTIONS (table_name 'hits');
CREATE FOREIGN TABLE :"minutes" PARTITION OF remote_minutes FOR VALUES IN (:shard)
  SERVER :"server" OPTIONS (table_name 'minutes');

SELECT string_agg(format('%s=''%s''', key, regexp_replace(value, '([''\\])', '\\\1', 'g')), ' ')
         AS conninfo
FROM (VALUES ('host', :'host'), ('port', :'port'), ('dbname', :'dbname'), ('user', current_user::text))
       options (key, value) \gset
CREATE SUBSCRIPTION :"server" CONNECTION :'conninfo' PUBLICATION minutes;
