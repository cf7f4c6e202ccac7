# Alert rules for Prometheus, over the metrics of queries.yaml. Between them they cover every
# problem that stream.health can show; its column "detail" says more about each.
groups:
  - name: stream
    rules:
      - alert: StreamReaderFailed
        expr: stream_problem_seconds{problem="failed"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} in {{ $labels.datname }} has failed."
          description: Remove the cause that stream.health shows, and then RESUME it.

      - alert: StreamNoWorker
        expr: stream_problem_seconds{problem="no worker"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No process is free to run the views of {{ $labels.datname }}."
          description: Raise max_worker_processes, or end what uses them.

      - alert: StreamReaderBehind
        expr: stream_problem_seconds{problem=~"stuck|lagging|quiet stream|stale result"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} in {{ $labels.datname }} is out of date: {{ $labels.problem }}."
          description: stream.health says what it is waiting for.

      - alert: StreamEventsRejected
        expr: stream_problem_seconds{problem=~"late events|failed events"}
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} in {{ $labels.datname }} has {{ $labels.problem }}."
          description: Look in stream.rejects, and then REFRESH the view or RETRY the trigger.

      # Whatever the rules above leave, such as a paused view or a stream that is past its retention
      - alert: StreamNeedsAttention
        expr: >
          stream_problem_seconds{problem!~"failed|no worker|stuck|lagging|quiet stream|stale result|late events|failed events"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} in {{ $labels.datname }}: {{ $labels.problem }}."
          description: stream.health has the detail.

      - alert: StreamEventsShed
        expr: increase(stream_stream_shed_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} in {{ $labels.datname }} is shedding events."
          description: Its readers are slower than its producers. stream.views has each view's cpu_time.

      - alert: StreamNotWatched
        expr: >
          absent(stream_database_problems)
          or (max_over_time(stream_database_problems[1h]) unless stream_database_problems)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "stream.health cannot be read{{ with $labels.datname }} in {{ . }}{{ end }}."
          description: The exporter is down, or its log says why its query fails.
