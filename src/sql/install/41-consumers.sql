
--
-- Consumers
--

CREATE FUNCTION stream.read(stream anyelement, consumer text, max_events integer DEFAULT 1000)
RETURNS SETOF anyelement AS 'MODULE_PATHNAME', 'consumer_read' LANGUAGE c;

CREATE FUNCTION stream.drop_consumer(stream regclass, consumer text) RETURNS void
AS 'MODULE_PATHNAME', 'consumer_drop' LANGUAGE c;

CREATE FUNCTION stream.consumer_status(
    OUT stream regclass, OUT consumer text, OUT owner name, OUT pending bigint,
    OUT lag interval, OUT last_read timestamptz)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'consumer_status' LANGUAGE c STABLE;

CREATE VIEW stream.consumers AS SELECT * FROM stream.consumer_status();
GRANT SELECT ON stream.consumers TO PUBLIC;

