# Alerts about the devices and the server. There are none for failing tests, which concern only
# their projects.
groups:
  - name: ci-farm
    rules:
      - alert: CiFarmDown
        expr: up{job="ci-farm"} == 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "The server does not answer, or refuses Prometheus's token."}

      - alert: CiFarmDiskLow
        expr: ci_farm_disk_free_bytes < ci_farm_disk_floor_bytes + 5 * 1024 ^ 3
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Less than 5 GiB above min_free; free space, or set retention."}

      - alert: CiFarmQueueNearlyFull
        expr: ci_farm_queue_fill_ratio > 0.8
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The queue nears max_open_jobs or max_open_size."}

      - alert: CiFarmJobsWaitLong
        expr: ci_farm_longest_wait_seconds > 2 * 3600
        labels: {severity: warning}
        annotations:
          summary: "A job of {{ $labels.project }} has waited two hours; 'ci-farm queue' says why."

      - alert: CiFarmDevicesOutOfService
        expr: ci_farm_devices{state=~"offline|missing|quarantined", type!="host"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of {{ $labels.model }} {{ $labels.state }}; see 'ci-farm devices'."

      - alert: CiFarmLabFaults
        expr: |
          sum without (verdict) (increase(ci_farm_attempts_total{verdict="infra"}[1h])) >= 5
          > 0.1 * sum without (verdict) (increase(ci_farm_attempts_total[1h]))
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the attempts on {{ $labels.model }} had infrastructure errors."

      - alert: CiFarmSlowCommits
        expr: histogram_quantile(0.9, rate(ci_farm_commit_duration_seconds_bucket[10m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Over 10% of database commits take over 1 s; check the disk."}

      - alert: CiFarmServerErrors
        expr: increase(ci_farm_http_replies_total{code=~"500|507"}[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "The server answers {{ $labels.code }}; its replies name the cause."}

      - alert: CiFarmStatusesStuck
        expr: ci_farm_outbox_letters > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "Statuses or announcements do not arrive; see 'ci-farm project show'."}
