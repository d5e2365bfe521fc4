-- Health check: tags that are running out of IDs.

-- Grades a snowflake tag by the time that it has left, and any other by the share of its range that
-- is used.
CREATE OR REPLACE FUNCTION segid.check_capacity() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH graded AS MATERIALIZED (
		SELECT r.*, t.mode, t.max_value, t.node_bits,
			CASE WHEN t.mode = 'snowflake' THEN
					CASE WHEN seconds_left < 90 * 86400 THEN 'critical'
						WHEN seconds_left < 730 * 86400 THEN 'warning' END
				-- The rate alone decides nothing, or every bulk load would raise an alarm.
				WHEN used >= 0.95 OR used >= 0.75 AND seconds_left < 86400 THEN 'critical'
				WHEN used >= 0.75 OR used >= 0.5 AND seconds_left < 30 * 86400 THEN 'warning'
			END AS severity
		FROM segid.capacity r JOIN segid.tags t USING (tag)
	)
	SELECT tag, severity,
		CASE WHEN ids_left = 0 THEN 'it has no IDs left'
			WHEN mode = 'snowflake' THEN
				format('its epoch has %s left', segid.roughly(seconds_left))
			ELSE format('it is %s%% used, with %s IDs left%s', trunc(100 * used), ids_left,
				' (' || segid.roughly(seconds_left) || ' at the current rate)') END
		|| CASE WHEN table_name IS NULL THEN format(': max_value is %s', last_id)
			ELSE format(': %s.%I holds at most %s', table_name, column_name, last_id) END,
		CASE WHEN table_name IS NOT NULL THEN
				concat_ws(' ', segid.without_guard(table_name, column_name,
					format('ALTER TABLE %s ALTER %I TYPE bigint%s;', table_name, column_name,
						-- Changing the type loses a default that came from a domain, so set it
						-- again.
						(SELECT format(', ALTER %I SET DEFAULT %s(%L)', attname,
							'@extschema@.segid_next', tag)
						FROM pg_attribute
						WHERE (attrelid, attname) = (table_name, column_name) AND NOT atthasdef
							AND draws))),
					CASE WHEN max_value = last_id THEN segid.advice_call('segid_alter', tag,
						'max_value => 9223372036854775807') END,
					'-- locks and rewrites the table')
			WHEN max_value < 9223372036854775807 THEN
				segid.advice_call('segid_alter', tag,
					'max_value => ' || coalesce(type_max, 9223372036854775807))
				|| ' -- only if no other server has the range above, '
					'and all that reads these IDs can hold larger ones'
			-- The IDs that the epoch has left would last a segment tag for a long time, so advise
			-- one. A snowflake tag with a new epoch would repeat old IDs.
			WHEN mode = 'snowflake' AND ids_left > 0 THEN
				format('SELECT %s(:''new_tag'', start => :above_every_id, nodes => %s); '
					'%s -- point its users at the new tag in between',
					'@extschema@.segid_create', 1 << node_bits,
						segid.advice_call('segid_drop', tag))
			ELSE segid.advice_call('segid_drop', tag)
				|| ' -- once its users have a wider kind of key, such as uuid'
		END,
		CASE mode WHEN 'snowflake' THEN 'epoch_ending' ELSE 'running_out' END
	FROM graded
	WHERE severity IS NOT NULL
$$;
COMMENT ON FUNCTION segid.check_capacity IS
	'internal: tags that near max_value, the end of a column''s type or the end of their epoch';

-- Finds tags that stop short of what their columns can store. segid_adopt gives a tag the limit of
-- its column's type, and widening the column later does not raise that limit.
CREATE OR REPLACE FUNCTION segid.check_limits() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT t.tag, 'warning',
		format('it stops at %s, though its columns hold up to %s', t.max_value, min(p.type_max)),
		segid.advice_call('segid_alter', t.tag, 'max_value => ' || min(p.type_max))
			|| ' -- unless another server has the range above',
		'narrower_than_column'
	FROM segid.tags t JOIN segid.id_places p USING (tag)
	WHERE t.max_value IN (segid.integer_max('smallint'), segid.integer_max('integer'))
	GROUP BY t.tag
	HAVING min(p.type_max) > t.max_value
$$;
COMMENT ON FUNCTION segid.check_limits IS 'internal: tags that are narrower than their columns';
