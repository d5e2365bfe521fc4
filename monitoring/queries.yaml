# Queries for postgres_exporter: pass this file as --extend.query-path.
# They give the same metrics as segid_metrics(), each named <key>_<column>.

segid:
  query: >-
    SELECT segid.label(current_database()) AS datname, segid.label(tag) AS tag,
      ids_issued_total, ids_wasted_total, claims_total, claim_failures_total,
      waits_total, wait_seconds_total, timeouts_total, claim_median_seconds, claim_p99_seconds,
      mark, step_ids, buffered_ids, ids_left, used_ratio
    FROM segid.tag_metrics()
  metrics:
    - datname: {usage: LABEL}
    - tag: {usage: LABEL}
    - ids_issued_total: {usage: COUNTER, description: "IDs returned to callers."}
    - ids_wasted_total: {usage: COUNTER, description: "IDs claimed and then skipped."}
    - claims_total: {usage: COUNTER, description: "Segments claimed."}
    - claim_failures_total: {usage: COUNTER, description: "Attempts to claim that failed."}
    - waits_total: {usage: COUNTER, description: "Calls that waited for a claim."}
    - wait_seconds_total: {usage: COUNTER, description: "Time that calls waited for claims."}
    - timeouts_total: {usage: COUNTER, description: "Calls that failed after segid.claim_timeout."}
    - claim_median_seconds: {usage: GAUGE, description: "Median duration of the latest claims."}
    - claim_p99_seconds: {usage: GAUGE, description: "Duration of the slowest of the last 32 claims."}
    - mark: {usage: GAUGE, description: "The last ID claimed."}
    - step_ids: {usage: GAUGE, description: "Size of the latest segment."}
    - buffered_ids: {usage: GAUGE, description: "IDs that can be issued without another claim."}
    - ids_left: {usage: GAUGE, description: "IDs left below max_value and the narrowest column type."}
    - used_ratio: {usage: GAUGE, description: "Share of that range which is used, from 0 to 1."}

segid_tag:
  query: >-
    SELECT segid.label(current_database()) AS datname, segid.label(tag) AS tag, mode, state, 1 AS info
    FROM segid.tag_metrics()
  metrics:
    - datname: {usage: LABEL}
    - tag: {usage: LABEL}
    - mode: {usage: LABEL}
    - state: {usage: LABEL}
    - info: {usage: GAUGE, description: "Always 1, with the mode and state of the tag."}

segid_health:
  query: >-
    SELECT segid.label(current_database()) AS datname, segid.label(coalesce(tag, '')) AS tag, code, severity,
      count(*) AS problems
    FROM segid.health GROUP BY 2, 3, 4
  metrics:
    - datname: {usage: LABEL}
    - tag: {usage: LABEL}
    - code: {usage: LABEL}
    - severity: {usage: LABEL}
    - problems: {usage: GAUGE, description: "Rows in segid.health."}

segid_database:
  query: >-
    SELECT segid.label(current_database()) AS datname, extversion AS version, 1 AS info
    FROM pg_catalog.pg_extension WHERE extname = 'segid'
  metrics:
    - datname: {usage: LABEL}
    - version: {usage: LABEL}
    - info: {usage: GAUGE, description: "Always 1, with the version of the extension."}

segid_sequence:
  query: >-
    SELECT segid.label(current_database()) AS datname, segid.label(format('%I.%I', nspname, relname)) AS sequence,
      CASE WHEN NOT cycles AND used IS NOT NULL THEN round(least(1, greatest(used, 0)), 9) END AS used_ratio,
      CASE WHEN served > 0 OR issued > 0 THEN issued END AS issued_total,
      CASE WHEN served > 0 OR issued > 0 THEN waits END AS waits_total,
      CASE WHEN served > 0 OR issued > 0 THEN foreign_draws END AS foreign_draws_total
    FROM segid.sequence_overview
    JOIN pg_catalog.pg_class c ON c.oid = sequence JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
  metrics:
    - datname: {usage: LABEL}
    - sequence: {usage: LABEL}
    - used_ratio: {usage: GAUGE, description: "Share of the range that is used, from 0 to 1."}
    - issued_total: {usage: COUNTER, description: "Values that segid_nextval has returned."}
    - waits_total: {usage: COUNTER, description: "Calls that waited for a WAL flush."}
    - foreign_draws_total: {usage: COUNTER, description: "Times that something else moved the sequence."}

segid_horizon:
  query: >-
    SELECT segid.label(current_database()) AS datname, segid.label(name) AS name, held_seconds
    FROM segid.polled_horizons()
  metrics:
    - datname: {usage: LABEL}
    - name: {usage: LABEL}
    - held_seconds: {usage: GAUGE, description: "How long a transaction has held a polled horizon back."}

segid_counter:
  query: >-
    SELECT segid.label(current_database()) AS datname, segid.label(counter) AS counter, scopes, issued_total, used_ratio
    FROM segid.counter_metrics()
  metrics:
    - datname: {usage: LABEL}
    - counter: {usage: LABEL}
    - scopes: {usage: GAUGE, description: "Scopes that have a count."}
    - issued_total: {usage: COUNTER, description: "Numbers issued or claimed, in all scopes and periods."}
    - used_ratio: {usage: GAUGE, description: "The highest count, as a share of the narrowest integer column."}

segid_counter_kind:
  query: >-
    SELECT segid.label(current_database()) AS datname, segid.label(counter) AS counter, gapless::text, reset, 1 AS info
    FROM segid.counter_definitions
  metrics:
    - datname: {usage: LABEL}
    - counter: {usage: LABEL}
    - gapless: {usage: LABEL}
    - reset: {usage: LABEL}
    - info: {usage: GAUGE, description: "Always 1, with the kind of the counter."}
