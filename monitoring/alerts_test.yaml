# Each alert fires for the tag "bad", and for no look-alike beside it.

rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'segid_health_problems{datname="shop",tag="bad",code="held",severity="critical"}', values: 1x40}
      - {series: 'segid_health_problems{datname="shop",tag="brief",code="held",severity="critical"}', values: _x3 1 1 stale}
      - {series: 'segid_health_problems{datname="shop",code="guard_disabled",severity="warning"}', values: 1x40}
    alert_rule_test:
      - alertname: SegidCritical
        eval_time: 4m
        exp_alerts:
          - exp_labels: {datname: shop, tag: bad, code: held, severity: critical}
            exp_annotations: {summary: 'held in shop, tag bad: see segid.health'}
      - {alertname: SegidWarning, eval_time: 29m}
      - alertname: SegidWarning
        eval_time: 31m
        exp_alerts:
          - exp_labels: {datname: shop, code: guard_disabled, severity: warning}
            exp_annotations: {summary: 'guard_disabled in shop: see segid.health'}

  - interval: 1m
    input_series:
      - {series: 'segid_timeouts_total{tag="bad"}', values: 0x18 1x10}
      - {series: 'segid_timeouts_total{tag="restarted"}', values: 7x18 0x10}
      - {series: 'segid_claim_failures_total{tag="bad"}', values: 0+1x30}
      - {series: 'segid_claim_failures_total{tag="once"}', values: 0x14 9x15}
      - {series: 'segid_claim_median_seconds{tag="bad"}', values: 2x30}
      - {series: 'segid_claims_total{tag="bad"}', values: 0+1x30}
      - {series: 'segid_claim_median_seconds{tag="idle"}', values: 2x30}
      - {series: 'segid_claims_total{tag="idle"}', values: 1x30}
      - {series: 'segid_claim_median_seconds{tag="quick"}', values: 0.01x30}
      - {series: 'segid_claims_total{tag="quick"}', values: 0+1x30}
      - {series: 'segid_wait_seconds_total{tag="bad"}', values: 0+30x30}
      - {series: 'segid_wait_seconds_total{tag="quick"}', values: 0+1x30}
    alert_rule_test:
      - alertname: SegidTimeouts
        eval_time: 20m
        exp_alerts:
          - exp_labels: {tag: bad, severity: critical}
            exp_annotations: {summary: 'Calls got no ID from tag bad: their errors give the cause'}
      - {alertname: SegidTimeouts, eval_time: 26m}
      - alertname: SegidClaimsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {tag: bad, severity: warning}
            exp_annotations: {summary: 'Claims for tag bad keep failing: see last_error in segid.stats'}
      - alertname: SegidClaimsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {tag: bad, severity: warning}
            exp_annotations: {summary: 'Claims for tag bad take over a second: check the disk, the standby and the authority'}
      - alertname: SegidCallersWaiting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {tag: bad, severity: warning}
            exp_annotations: {summary: 'Calls wait for the claims of tag bad: raise its max_step'}

  - interval: 5m
    input_series:
      - {series: 'segid_used_ratio{tag="bad"}', values: 0.3+0.0001x320}
      - {series: 'segid_used_ratio{tag="slow"}', values: 0.3+0.00001x320}
      - {series: 'segid_used_ratio{tag="being loaded"}', values: 0+0.0005x320}
    alert_rule_test:
      - alertname: SegidRunningOut
        eval_time: 26h
        exp_alerts:
          - exp_labels: {tag: bad, severity: warning}
            exp_annotations: {summary: 'Tag bad will run out of IDs within 30 days: widen its columns and raise max_value'}

  - interval: 1m
    input_series:
      - {series: 'segid_database_info{instance="a",datname="bad",version="1.0"}', values: 1x5 stale}
      - {series: 'segid_database_info{instance="a",datname="upgraded",version="1.0"}', values: 1x5 stale}
      - {series: 'segid_database_info{instance="a",datname="upgraded",version="1.1"}', values: _x6 1x30}
    alert_rule_test:
      - alertname: SegidMetricsMissing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, datname: bad, severity: warning}
            exp_annotations: {summary: 'The segid metrics of bad have stopped: check the exporter'}

  - interval: 5m
    input_series:
      - {series: 'segid_sequence_used_ratio{sequence="bad"}', values: 0.3+0.0001x320}
      - {series: 'segid_sequence_used_ratio{sequence="slow"}', values: 0.3+0.00001x320}
      - {series: 'segid_horizon_held_seconds{name="bad"}', values: 0+300x5}
      - {series: 'segid_horizon_held_seconds{name="moving"}', values: 2x5}
    alert_rule_test:
      - alertname: SegidSequenceRunningOut
        eval_time: 26h
        exp_alerts:
          - exp_labels: {sequence: bad, severity: warning}
            exp_annotations: {summary: 'Sequence bad will run out within 30 days: widen it and its columns'}
      - alertname: SegidHorizonStuck
        eval_time: 10m
        exp_alerts:
          - exp_labels: {name: bad, severity: warning}
            exp_annotations: {summary: 'Pollers of bad get no new rows: end the transaction that segid.horizons names'}
