-- A ledger: deposits and transfers arrive as events, and a continuous trigger applies
-- them to ordinary tables, one after another and exactly once.
-- Run it with psql in a database that has the extension.

CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL) WITH (fillfactor = 80);
CREATE TABLE assets (id int PRIMARY KEY, balance bigint NOT NULL) WITH (fillfactor = 80);

-- One row for each event. The number is drawn under the rows' locks, so it gives a serial order.
CREATE TABLE outcomes (
    number bigint GENERATED ALWAYS AS IDENTITY,
    event bigint NOT NULL,
    went_ahead boolean NOT NULL
);

DO LANGUAGE cql $$
  -- A deposit has no source.
  CREATE STREAM movements (
      id bigint NOT NULL,
      from_account int, to_account int NOT NULL, account_amount bigint NOT NULL,
      from_asset int, to_asset int NOT NULL, asset_amount bigint NOT NULL,
      CHECK (account_amount >= 0 AND asset_amount >= 0),
      CHECK ((from_account IS NULL) = (from_asset IS NULL)));
$$;

CREATE FUNCTION apply_movement(m movements) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  account bigint;
  asset bigint;
BEGIN
  IF m.from_account IS NOT NULL THEN
    SELECT balance INTO STRICT account FROM accounts WHERE id = m.from_account FOR UPDATE;
    SELECT balance INTO STRICT asset FROM assets WHERE id = m.from_asset FOR UPDATE;
    IF account <= m.account_amount OR asset <= m.asset_amount THEN
      INSERT INTO outcomes (event, went_ahead) VALUES (m.id, false);
      RETURN;
    END IF;
    UPDATE accounts SET balance = balance - m.account_amount WHERE id = m.from_account;
    UPDATE assets SET balance = balance - m.asset_amount WHERE id = m.from_asset;
  END IF;

  -- An unknown target raises, which undoes the whole movement.
  UPDATE accounts SET balance = balance + m.account_amount WHERE id = m.to_account
  RETURNING balance INTO STRICT account;
  UPDATE assets SET balance = balance + m.asset_amount WHERE id = m.to_asset
  RETURNING balance INTO STRICT asset;
  INSERT INTO outcomes (event, went_ahead) VALUES (m.id, true);
END $$;

DO LANGUAGE cql $$
  CREATE CONTINUOUS TRIGGER ledger ON movements FOR EACH EVENT
    WITH (on_error = 'reject') EXECUTE FUNCTION apply_movement;
$$;

-- Try it:
--   INSERT INTO accounts VALUES (1, 100), (2, 0);
--   INSERT INTO assets VALUES (1, 100), (2, 0);
--   INSERT INTO movements VALUES (1, 1, 2, 60, 1, 2, 60), (2, 1, 2, 60, 1, 2, 60);
--   SELECT stream.sync();
--   TABLE outcomes;
