-- This runs after running.sql and with no worker, so all of it is left for the next version to do.

SET client_min_messages = error;

SELECT send();

DO LANGUAGE cql $$
    CREATE OR REPLACE CONTINUOUS VIEW extended AS SELECT count(*), sum(fee) FROM trades;
    CREATE OR REPLACE CONTINUOUS VIEW begun_late AS SELECT count(*), min(id) FROM readings;
    CREATE OR REPLACE CONTINUOUS VIEW rebuilt AS SELECT sum(v) FROM quotes WHERE k <> 'a';
    CREATE CONTINUOUS VIEW unfilled AS SELECT count(*) FROM trades [UNBOUNDED] JOIN limits USING (k);
    CREATE CONTINUOUS VIEW resampled AS SELECT sum(id) FROM quotes [UNBOUNDED] SAMPLE 50 PERCENT;
$$;
