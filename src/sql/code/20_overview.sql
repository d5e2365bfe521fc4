-- The state of each tag, which the views, the health checks and the metrics read.

CREATE OR REPLACE VIEW segid.overview AS
SELECT t.tag,
	CASE WHEN t.mode = 'snowflake' THEN 'snowflake'
		WHEN t.upstream IS NOT NULL THEN 'upstream'
		WHEN t.nodes > 1 THEN 'striped'
		ELSE 'segment' END AS mode,
	CASE WHEN m.tag IS NULL THEN 'no mark'
		WHEN m.frozen THEN 'frozen'
		WHEN m.upstream_behind OR l.held THEN 'held'
		WHEN pg_is_in_recovery() THEN 'standby'
		WHEN s.subscribed THEN 'subscribed'
		WHEN s.needs_node OR s.rival IS NOT NULL THEN 'no node'
		WHEN p.reached > t.max_value - t.nodes AND (t.nodes = 1 OR coalesce(b.current_remaining + b.next_remaining, 0) = 0)
			THEN 'exhausted'
		WHEN c.clock_behind THEN 'clock behind'
		WHEN b.failing THEN 'failing'
		WHEN b.current_remaining + b.next_remaining > 0 OR b.current_last > p.reached THEN 'ready'
		ELSE 'idle' END AS state,
	m.max_id, p.reached, t.start, t.max_value, t.step, b.current_step,
	CASE WHEN t.mode = 'segment' THEN least(coalesce(b.current_remaining + b.next_remaining, 0), greatest(t.max_value - p.reached, 0)) END
		AS remaining,
	b.next_last IS NOT NULL AS next_ready,
	coalesce(b.rate, 0) AS rate, b.priming,
	coalesce(l.change, m.restored) AS restored,
	m.upstream_behind, w.node_count, w.single_writer, s.subscribed, s.needs_node, s.rival, a.seconds_ahead
FROM segid.tags t
LEFT JOIN segid.marks m USING (tag)
LEFT JOIN segid.buffers() b USING (tag)
LEFT JOIN LATERAL segid.mark_lineage(m) l ON true
CROSS JOIN LATERAL (
	SELECT coalesce(1 << t.node_bits, t.nodes) AS node_count, coalesce(1 << t.node_bits, t.nodes) = 1 AND t.upstream IS NULL AS single_writer
) w
CROSS JOIN LATERAL (
	SELECT w.single_writer AND (SELECT segid.subscribed()) AS subscribed,
		w.node_count > 1 AND t.upstream IS NULL AND (segid.node_number() < w.node_count) IS NOT TRUE AS needs_node,
		-- Reading the table here also makes the wait for its lock obey lock_timeout.
		CASE WHEN t.node_bits > 0 AND EXISTS (SELECT FROM segid.nodes) THEN segid.node_rival(t.tag) END AS rival
) s
-- How far the tag has got in ID space. A snowflake tag moves with the clock.
CROSS JOIN LATERAL (
	SELECT greatest(coalesce(b.last_taken, m.max_id), t.start - 1,
		CASE WHEN t.mode = 'snowflake' THEN least(t.max_value,
			floor(greatest(extract(epoch FROM statement_timestamp() - t.epoch), 0) * 1000) * (1::bigint << (t.node_bits + t.sequence_bits)))::bigint
		END) AS reached
) p
CROSS JOIN LATERAL (
	SELECT (p.reached >> (t.node_bits + t.sequence_bits)) / 1000.0 - extract(epoch FROM clock_timestamp() - t.epoch) AS seconds_ahead
) a
-- A draw waits out a lease of 3 s and the tolerance.
CROSS JOIN LATERAL (
	SELECT CASE WHEN t.on_clock_rollback = 'wait' THEN
		a.seconds_ahead > 3 + extract(epoch FROM current_setting('segid.clock_tolerance')::interval) END AS clock_behind
) c;
COMMENT ON VIEW segid.overview IS 'internal: each tag''s definition, mark and buffer side by side';
