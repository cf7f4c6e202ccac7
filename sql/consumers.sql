CREATE SCHEMA consumers;
SET search_path = consumers, public;

DO LANGUAGE cql $$
  CREATE STREAM s (unused int, v int, note text);
  ALTER TABLE s DROP unused;
  CREATE STREAM even AS SELECT v FROM s WHERE v % 2 = 0;
$$;
CREATE VIEW status AS
  SELECT stream, consumer, pending, lag > '0' AS lags FROM stream.consumers ORDER BY stream::text, 2;
INSERT INTO s VALUES (1, 'one'), (2, NULL), (3, 'three');
INSERT INTO s VALUES (4, 'four');
CALL sync();

-- Each name has its own place, which starts at the earliest event.
SELECT * FROM stream.read(NULL::s, 'mail', 2);
SELECT * FROM stream.read(NULL::s, 'idle', 0);
SELECT * FROM stream.read(NULL::even, 'mail');
TABLE status;

-- The place moves with the transaction, and so does the work.
CREATE TABLE done (v int);
BEGIN;
INSERT INTO done SELECT v FROM stream.read(NULL::s, 'mail');
ROLLBACK;
BEGIN;
INSERT INTO done SELECT v FROM stream.read(NULL::s, 'mail', 1);
SAVEPOINT p;
INSERT INTO done SELECT v FROM stream.read(NULL::s, 'mail', 1);
ROLLBACK TO p;
INSERT INTO done SELECT v FROM stream.read(NULL::s, 'mail', 1);
-- The transaction's own events have no place in the order yet.
INSERT INTO s VALUES (5);
SELECT count(*) FROM stream.read(NULL::s, 'mail');
COMMIT;
TABLE done;
CALL sync();
SELECT v FROM stream.read(NULL::s, 'mail');

-- A transaction of many chunks, in pieces of any size
INSERT INTO s SELECT generate_series(6, 5000);
CALL sync();
TRUNCATE done;
ALTER TABLE done ADD n serial;
DO $$ BEGIN
  FOR size IN 1..100 LOOP
    INSERT INTO done SELECT v FROM stream.read(NULL::s, 'mail', size);
  END LOOP;
END $$;
SELECT count(*), bool_and(v = n + 5) AS in_order FROM done;

SELECT stream.drop_consumer('s', 'idle');
TABLE status;
SELECT v FROM stream.read(NULL::s, 'idle', 1);

CREATE ROLE regress_consumer;
GRANT USAGE ON SCHEMA consumers TO regress_consumer;
GRANT SELECT ON even TO regress_consumer;
SET ROLE regress_consumer;
SELECT call, replace(outcome('SELECT stream.' || call), session_user, 'someone') AS outcome
FROM unnest(ARRAY[
  $$read(NULL::s, 'mine')$$, $$read(NULL::even, 'mine')$$, $$read(NULL::even, 'mail')$$,
  $$drop_consumer('even', 'mail')$$, $$drop_consumer('even', 'nobody')$$,
  $$drop_consumer(NULL, 'mail')$$, $$drop_consumer(0, 'mail')$$, $$read(NULL::done, 'c')$$,
  $$read(1, 'c')$$, $$read(NULL::even, NULL)$$, $$read(NULL::even, repeat('x', 256))$$,
  $$read(NULL::even, 'c', -1)$$, $$read(NULL::even, 'c', NULL)$$]) call;
SELECT stream, consumer FROM stream.consumers;
RESET ROLE;
BEGIN READ ONLY;
SELECT * FROM stream.read(NULL::s, 'mail');
ROLLBACK;

CALL drop_schema('consumers');
DROP ROLE regress_consumer;
CALL sync();
SELECT count(*) FROM stream_catalog.consumer;
