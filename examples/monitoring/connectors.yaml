
# Append this to queries.yaml where the extension stream_connect is installed.
stream_connector:
  query: >
    SELECT current_database() AS datname, relation::text AS name, kind,
           extract(epoch FROM lag)::float8 AS lag_seconds, pending AS pending_messages,
           messages AS messages_total
    FROM stream.connectors
  metrics:
    - datname: {usage: LABEL, description: The database}
    - name: {usage: LABEL, description: The connector}
    - kind: {usage: LABEL, description: Source or sink}
    - lag_seconds: {usage: GAUGE, description: The age of the oldest message that it has yet to move}
    - pending_messages: {usage: GAUGE, description: Messages that it has yet to move}
    - messages_total: {usage: COUNTER, description: Messages that it has moved}
