# Queries for postgres_exporter's --extend.query-path. Each column that is no label becomes a
# metric, which is named for its section and the column: stream_view_lag_seconds, for example.

# This has a row even when all is well, so that its absence shows that nothing is being watched.
stream_database:
  query: SELECT current_database() AS datname, count(*) AS problems FROM stream.health
  metrics:
    - datname: {usage: LABEL, description: The database}
    - problems: {usage: GAUGE, description: The rows of stream.health}

# "detail" is left out, since each new wording would begin a new series.
stream_problem:
  query: >
    SELECT current_database() AS datname, coalesce(name::text, '') AS name, problem,
           greatest(extract(epoch FROM now() - min(since)), 0)::float8 AS seconds
    FROM stream.health GROUP BY 2, 3
  metrics:
    - datname: {usage: LABEL, description: The database}
    - name: {usage: LABEL, description: "The view, trigger, connector or stream"}
    - problem: {usage: LABEL, description: What is wrong}
    - seconds: {usage: GAUGE, description: For how long it has been wrong}

stream_stream:
  query: >
    SELECT current_database() AS datname, name::text, total_events AS events_total,
           shed AS shed_total, duplicates AS duplicates_total, events AS retained_events,
           bytes AS retained_bytes, window_bytes
    FROM stream.streams
  metrics:
    - datname: {usage: LABEL, description: The database}
    - name: {usage: LABEL, description: The stream}
    - events_total: {usage: COUNTER, description: Events that it has taken}
    - shed_total: {usage: COUNTER, description: Events that it has shed under overload}
    - duplicates_total: {usage: COUNTER, description: Repeats of a key that it has skipped}
    - retained_events: {usage: GAUGE, description: Events that it retains}
    - retained_bytes: {usage: GAUGE, description: The size of those events}
    - window_bytes: {usage: GAUGE, description: Shared memory that its windows take}

stream_view:
  query: >
    SELECT current_database() AS datname, name::text,
           extract(epoch FROM lag)::float8 AS lag_seconds, events AS events_total,
           extract(epoch FROM cpu_time)::float8 AS cpu_seconds_total, late AS late_total,
           failed AS failed_total, unmatched AS unmatched_total, state_bytes, state_disk_bytes
    FROM stream.views
  metrics:
    - datname: {usage: LABEL, description: The database}
    - name: {usage: LABEL, description: The view or derived stream}
    - lag_seconds: {usage: GAUGE, description: The age of the oldest change that it has yet to take}
    - events_total: {usage: COUNTER, description: Events and changes that it has taken}
    - cpu_seconds_total: {usage: COUNTER, description: Processor time that it has used}
    - late_total: {usage: COUNTER, description: Events that it has rejected as late}
    - failed_total: {usage: COUNTER, description: Events that it has rejected for an error}
    - unmatched_total: {usage: COUNTER, description: Events that found no row in a lookup}
    - state_bytes: {usage: GAUGE, description: Its state in memory}
    - state_disk_bytes: {usage: GAUGE, description: Its state on disk}

stream_trigger:
  query: >
    SELECT current_database() AS datname, stream::text, name::text,
           extract(epoch FROM lag)::float8 AS lag_seconds, pending AS pending_events,
           calls AS calls_total, failed AS failed_total
    FROM stream.triggers
  metrics:
    - datname: {usage: LABEL, description: The database}
    - stream: {usage: LABEL, description: The stream that it reads}
    - name: {usage: LABEL, description: The trigger}
    - lag_seconds: {usage: GAUGE, description: The age of the oldest event that it has yet to take}
    - pending_events: {usage: GAUGE, description: Events that it has yet to take}
    - calls_total: {usage: COUNTER, description: Calls of its function}
    - failed_total: {usage: COUNTER, description: Events that it has rejected for an error}

stream_consumer:
  query: >
    SELECT current_database() AS datname, stream::text, consumer AS name,
           extract(epoch FROM lag)::float8 AS lag_seconds, pending AS pending_events
    FROM stream.consumers
  metrics:
    - datname: {usage: LABEL, description: The database}
    - stream: {usage: LABEL, description: The stream that it reads}
    - name: {usage: LABEL, description: The consumer}
    - lag_seconds: {usage: GAUGE, description: The age of the oldest event that it has yet to read}
    - pending_events: {usage: GAUGE, description: Events that it has yet to read}
