-- What client.py and client.js talk to. Run it with psql in a database that has the extension.

-- The last reading that each producer has sent. It moves in the transaction that
-- sends, so a producer that has lost its connection can safely send again.
CREATE TABLE producers (name text PRIMARY KEY, sent int NOT NULL);

DO LANGUAGE cql $$
  CREATE STREAM readings (producer text NOT NULL, number int NOT NULL);

  CREATE CONTINUOUS VIEW even_readings WITH (notify = 'even_readings') AS
    SELECT ISTREAM(producer, number) FROM readings WHERE number % 2 = 0;
$$;
