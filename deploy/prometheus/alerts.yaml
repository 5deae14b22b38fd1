# Every process exports the values for the whole store, so the expressions use max to avoid duplicate alerts.
groups:
  - name: wikiflow
    rules:
      - alert: WikiflowDown
        expr: up{job="wikiflow"} == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} or its store does not respond"}
      - alert: WikiflowDiskFull
        expr: max_over_time(wikiflow_disk_full[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot write to its data directory, and rejects submissions and events"}
      - alert: WikiflowRuleBehind
        # This metric ignores events that are scheduled for later, such as delayed jobs, although they are in the backlog.
        expr: max by (rule) (wikiflow_rule_overdue_seconds) > 900 unless on (rule) wikiflow_rule_state{state="paused"}
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The rule {{ $labels.rule }} is {{ $value | humanizeDuration }} behind"}
      - alert: WikiflowTargetDown
        expr: max by (rule) (wikiflow_rule_state{state="waiting"})
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "The rule {{ $labels.rule }} is waiting for its endpoint; wikiflow status shows the cause"}
      - alert: WikiflowEventsParked
        expr: max by (rule) (wikiflow_rule_parked) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The rule {{ $labels.rule }} has parked {{ $value }} events; see wikiflow parked list"}
      - alert: WikiflowSourceSilent
        expr: time() - max by (source) (wikiflow_source_heard_timestamp_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "No events have arrived from {{ $labels.source }} for 15 minutes"}
      - alert: WikiflowSyncsFailing
        expr: delta(max(wikiflow_mirrors{state="failed"})[1h:1m]) > 5
        labels: {severity: warning}
        annotations: {summary: "Syncs keep failing; wikiflow mirrors list shows the causes"}
