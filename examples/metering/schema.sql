-- Usage billing: events are counted once, priced when they come, and summed by the day.
-- metering.py has the other end, and README.md walks through both.
CREATE EXTENSION IF NOT EXISTS stream;

-- A customer's name is that of the role that it reads with.
CREATE TABLE plans (
    customer text, meter text, unit_price numeric(8, 4) NOT NULL,
    PRIMARY KEY (customer, meter));

DO LANGUAGE cql $$
  -- The retention is how long a repeat is recognized, and how long an event can be corrected.
  CREATE STREAM usage (
      id bigint PRIMARY KEY, ts timestamptz NOT NULL,
      customer text NOT NULL, meter text NOT NULL, quantity int NOT NULL)
    WITH (event_time = ts, retention = '90 days');

  -- The prices are kept as events of their own. If daily_usage looked plans up itself, it could
  -- lose a deleted event only by pricing all the others anew.
  CREATE STREAM charges WITH (retention = '90 days', lookup_wait = '1 hour') AS
    SELECT id, ts, customer, meter, quantity, unit_price
    FROM usage JOIN plans USING (customer, meter);

  CREATE CONTINUOUS VIEW daily_usage AS
    SELECT window_start AS day, customer, meter,
           sum(quantity) AS quantity, sum(quantity * unit_price) AS amount
    FROM charges [TUMBLE 1 DAY] GROUP BY 1, 2, 3;
$$;

ALTER TABLE daily_usage ADD PRIMARY KEY (customer, day, meter);
ALTER TABLE daily_usage ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON daily_usage USING (customer = current_user);

CREATE VIEW invoices WITH (security_invoker) AS
  SELECT customer, date_trunc('month', day AT TIME ZONE 'UTC')::date AS month, meter,
         sum(quantity) AS quantity, round(sum(amount), 2) AS amount
  FROM daily_usage GROUP BY 1, 2, 3;

GRANT SELECT ON daily_usage, invoices TO PUBLIC;
