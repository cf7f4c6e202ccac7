--
-- Status
--

CREATE FUNCTION stream.connector_status(
    OUT name name, OUT kind text, OUT status text, OUT messages bigint, OUT pending bigint,
    OUT lag interval, OUT last_error text, OUT target regclass, OUT server name,
    OUT relation regclass, OUT pid integer, OUT since timestamptz)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'connector_status' LANGUAGE c STABLE;

CREATE VIEW stream.connectors AS SELECT * FROM stream.connector_status();
GRANT SELECT ON stream.connectors TO PUBLIC;
