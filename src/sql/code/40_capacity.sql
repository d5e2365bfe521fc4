-- How many IDs each tag has left.

-- Finds each tag's last usable ID, which is max_value or the limit of its narrowest column, and how
-- much of the range is used. A column's range counts from zero, since an adopted tag starts
-- wherever its sequence had got to.
CREATE OR REPLACE VIEW segid.capacity AS
SELECT o.tag, l.last_id, c.table_name, c.column_name, n.type_max, n.draws,
	greatest(l.last_id - o.reached, 0) / t.nodes AS ids_left,
	CASE WHEN o.reached > l.last_id - t.nodes THEN 1
		WHEN c.type_max IS NOT NULL THEN o.reached::numeric / l.last_id
		ELSE (o.reached - t.start + 1)::numeric / (l.last_id - t.start + 1) END AS used,
	greatest(l.last_id - o.reached, 0) / CASE WHEN t.mode = 'snowflake' THEN
		1000 * (1::bigint << (t.node_bits + t.sequence_bits))
		ELSE nullif(o.rate::numeric, 0) * t.nodes END AS seconds_left
FROM segid.overview o
JOIN segid.tags t USING (tag)
LEFT JOIN (
	-- Take each tag's narrowest column. Prefer a parent's, since an inherited one cannot be
	-- widened.
	SELECT DISTINCT ON (c.tag) c.*
	FROM segid.id_places c
	JOIN pg_catalog.pg_attribute a ON (a.attrelid, a.attname) = (c.table_name, c.column_name)
	WHERE c.type_max < 9223372036854775807
	ORDER BY c.tag, c.type_max, a.attinhcount, NOT c.draws, a.attrelid, a.attnum
) n USING (tag)
LEFT JOIN LATERAL (
	SELECT n.table_name, n.column_name, n.type_max WHERE n.type_max <= t.max_value) c ON true
CROSS JOIN LATERAL (SELECT least(t.max_value, n.type_max) AS last_id) l;
COMMENT ON VIEW segid.capacity IS
	'internal: how far each tag is from max_value, or from the end of the column that is named';
