# Prometheus alert rules. "promtool test rules alerts_test.yaml" tests them.

groups:
  - name: segid
    rules:
      - alert: SegidCritical
        expr: segid_health_problems{severity="critical"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.code }} in {{ $labels.datname }}{{ with $labels.tag }}, tag {{ . }}{{ end }}: see segid.health'

      - alert: SegidWarning
        expr: segid_health_problems{severity="warning"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.code }} in {{ $labels.datname }}{{ with $labels.tag }}, tag {{ . }}{{ end }}: see segid.health'

      - alert: SegidTimeouts
        expr: increase(segid_timeouts_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: 'Calls got no ID from tag {{ $labels.tag }}: their errors give the cause'

      # Failures that come and go never stay in segid.health for long.
      - alert: SegidClaimsFailing
        expr: increase(segid_claim_failures_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Claims for tag {{ $labels.tag }} keep failing: see last_error in segid.stats'

      # An idle tag's median is of old claims.
      - alert: SegidClaimsSlow
        expr: segid_claim_median_seconds > 1 and increase(segid_claims_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Claims for tag {{ $labels.tag }} take over a second: check the disk, the standby and the authority'

      - alert: SegidCallersWaiting
        expr: rate(segid_wait_seconds_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'Calls wait for the claims of tag {{ $labels.tag }}: raise its max_step'

      # A day's trend gives earlier notice than segid.health, which knows only the recent rate.
      - alert: SegidRunningOut
        expr: predict_linear(segid_used_ratio[1d], 30 * 86400) >= 1 and segid_used_ratio offset 1d > 0.1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'Tag {{ $labels.tag }} will run out of IDs within 30 days: widen its columns and raise max_value'

      - alert: SegidSequenceRunningOut
        expr: predict_linear(segid_sequence_used_ratio[1d], 30 * 86400) >= 1 and segid_sequence_used_ratio offset 1d > 0.1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'Sequence {{ $labels.sequence }} will run out within 30 days: widen it and its columns'

      - alert: SegidHorizonStuck
        expr: segid_horizon_held_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: 'Pollers of {{ $labels.name }} get no new rows: end the transaction that segid.horizons names'

      - alert: SegidMetricsMissing
        expr: max by (instance, datname) (max_over_time(segid_database_info[1d])) unless on (instance, datname) segid_database_info
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The segid metrics of {{ $labels.datname }} have stopped: check the exporter'
