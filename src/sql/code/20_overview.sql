-- Each tag's definition, mark and buffer, which the views, the health checks and the metrics read.
-- Whether a tag can issue is decided in C: see src/store/obstacle.h.

CREATE OR REPLACE VIEW segid.overview AS
SELECT t.tag,
	CASE WHEN t.mode = 'snowflake' THEN 'snowflake'
		WHEN t.upstream IS NOT NULL THEN 'upstream'
		WHEN t.nodes > 1 THEN 'striped'
		ELSE 'segment' END AS mode,
	segid.state(t.tag) COLLATE "default" AS state,
	m.max_id, p.reached, t.start, t.max_value, t.step, b.current_step,
	CASE WHEN t.mode = 'segment' AND h.shown THEN least(
		coalesce(b.current_remaining + b.next_remaining, 0), greatest(t.max_value - p.reached, 0))
	END AS remaining,
	b.next_last IS NOT NULL AS next_ready,
	coalesce(b.rate, 0) AS rate, b.priming,
	coalesce(l.change, m.restored) AS restored,
	m.upstream_behind, w.node_count,
	w.node_count = 1 AND t.upstream IS NULL AS single_writer,
	'subscribed' = ANY (segid.obstacles(t.tag)) AS subscribed,
	'no_node' = ANY (segid.obstacles(t.tag)) AS needs_node,
	-- segid.node_rival reads segid.nodes. Naming the table here too makes the wait for its lock
	-- obey lock_timeout.
	CASE WHEN EXISTS (SELECT FROM segid.nodes) THEN segid.node_rival(t.tag) END AS rival,
	(p.reached >> (t.node_bits + t.sequence_bits)) / 1000.0
		- extract(epoch FROM statement_timestamp() - t.epoch) AS seconds_ahead,
	segid.obstacles(t.tag) AS obstacles,
	CASE WHEN m.shape IS NOT NULL AND h.shown THEN coalesce(b.last_taken, m.max_id) END
		AS last_issued,
	h.shown
FROM segid.tags t
LEFT JOIN segid.marks m USING (tag)
CROSS JOIN LATERAL segid.buffer_of(t.tag) b
-- A buffer lacks its exact position if row security hides that from the caller.
CROSS JOIN LATERAL (SELECT b.tag IS NULL OR b.issued IS NOT NULL AS shown) h
CROSS JOIN LATERAL segid.mark_lineage(m) l
CROSS JOIN LATERAL (SELECT coalesce(1 << t.node_bits, t.nodes) AS node_count) w
-- "reached" is the highest ID that the tag may have issued. For a snowflake tag it rises with the
-- clock, even if nothing is drawn.
CROSS JOIN LATERAL (
	SELECT greatest(coalesce(b.last_taken, m.max_id), t.start - 1,
		CASE WHEN t.mode = 'snowflake' THEN least(t.max_value,
			floor(greatest(extract(epoch FROM statement_timestamp() - t.epoch), 0) * 1000)
				* (1::bigint << (t.node_bits + t.sequence_bits)))::bigint
		END) AS reached
) p;
COMMENT ON VIEW segid.overview IS 'internal: each tag''s definition, mark and buffer side by side';
