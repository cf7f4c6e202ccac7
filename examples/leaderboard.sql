-- A talent show's leaderboard: three triggers, chained by streams, are one workflow.
-- All that a vote causes is done before the next vote is looked at, so none is
-- counted for a contestant who has just been eliminated.
-- Run it with psql in a database that has the extension.

CREATE TABLE contestants (number int PRIMARY KEY, votes int NOT NULL DEFAULT 0);
CREATE TABLE area_codes (code int PRIMARY KEY, state text NOT NULL);
CREATE TABLE votes (
    phone bigint PRIMARY KEY,
    id bigint NOT NULL,
    state text NOT NULL,
    contestant int NOT NULL REFERENCES contestants ON DELETE CASCADE
);
CREATE INDEX ON votes (contestant);

-- The last 100 accepted votes, by their running number
CREATE TABLE recent (number bigint PRIMARY KEY, contestant int NOT NULL);
CREATE TABLE boards (accepted bigint PRIMARY KEY, top int[], bottom int[], trending int[]);
CREATE TABLE eliminations (accepted bigint PRIMARY KEY, contestant int NOT NULL);

INSERT INTO contestants SELECT generate_series(1, 12);
INSERT INTO area_codes VALUES (212, 'NY'), (415, 'CA'), (617, 'MA');

DO LANGUAGE cql $cql$
  CREATE STREAM phone_calls (id bigint NOT NULL, phone bigint NOT NULL, contestant int NOT NULL);
  CREATE STREAM accepted_votes (contestant int NOT NULL);
  CREATE STREAM rounds (accepted bigint NOT NULL);

  -- A phone has one vote, for a contestant who is still in the show.
  CREATE FUNCTION validate_vote(c phone_calls) RETURNS void LANGUAGE plpgsql AS $$
  BEGIN
    INSERT INTO votes
    SELECT c.phone, c.id,
           coalesce((SELECT state FROM area_codes WHERE code = c.phone / 10000000), 'XX'), number
    FROM contestants WHERE number = c.contestant
    ON CONFLICT DO NOTHING;
    IF FOUND THEN
      INSERT INTO accepted_votes VALUES (c.contestant);
    END IF;
  END $$;

  CREATE FUNCTION maintain_boards(v accepted_votes) RETURNS void LANGUAGE plpgsql AS $$
  DECLARE
    n bigint := coalesce((SELECT max(number) FROM recent), 0) + 1;
  BEGIN
    UPDATE contestants SET votes = votes + 1 WHERE number = v.contestant;
    INSERT INTO recent VALUES (n, v.contestant);
    DELETE FROM recent WHERE number = n - 100;
    IF n % 100 = 0 THEN
      INSERT INTO boards VALUES (n,
        ARRAY(SELECT number FROM contestants ORDER BY votes DESC, number LIMIT 3),
        ARRAY(SELECT number FROM contestants ORDER BY votes, number LIMIT 3),
        ARRAY(SELECT c.number FROM recent r JOIN contestants c ON c.number = r.contestant
              GROUP BY c.number ORDER BY count(*) DESC, c.number LIMIT 3));
    END IF;
    IF n % 1000 = 0 THEN
      INSERT INTO rounds VALUES (n);
    END IF;
  END $$;

  -- The loser's votes go too, so those phones may vote again.
  CREATE FUNCTION eliminate_last(r rounds) RETURNS void LANGUAGE sql AS $$
    WITH loser AS (
      DELETE FROM contestants
      WHERE number = (SELECT number FROM contestants ORDER BY votes, number LIMIT 1)
      RETURNING number)
    INSERT INTO eliminations SELECT r.accepted, number FROM loser
  $$;

  CREATE CONTINUOUS TRIGGER validate ON phone_calls FOR EACH EVENT EXECUTE FUNCTION validate_vote;
  CREATE CONTINUOUS TRIGGER maintain ON accepted_votes FOR EACH EVENT
    EXECUTE FUNCTION maintain_boards;
  CREATE CONTINUOUS TRIGGER eliminate ON rounds FOR EACH EVENT EXECUTE FUNCTION eliminate_last;
$cql$;

-- Try it:
--   INSERT INTO phone_calls
--   SELECT id, 2120000000 + id, 1 + floor(12 * random() ^ 2) FROM generate_series(1, 3000) id;
--   SELECT stream.sync();
--   TABLE eliminations;
