-- segid_resume: the one step after a restore, a failover or a cutover.

CREATE OR REPLACE FUNCTION segid.resume_from_fence(tag text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_resume_from_fence' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.resume_from_fence IS
	'internal: releases a tag if its fence is intact, and returns its mark';

CREATE OR REPLACE FUNCTION segid.vouch(tag text, past bigint) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_vouch' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.vouch IS 'internal: releases a tag that has issued no ID above past';

CREATE OR REPLACE FUNCTION segid.acknowledge(tag text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_acknowledge' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.acknowledge IS
	'internal: clears the report of a restore that needs no other step, and returns the mark';

-- Decides what to do with each tag that needs it, or with the named one. It changes nothing.
-- "obstacle" says why a tag must be left as it is. "needed" is true if the tag is to be advanced,
-- "by_fence" if its fence file tells how far, and "lacks_file" if it has yet to get such a file.
-- "past" is null for a tag that is past the lost IDs already, and only needs its report cleared.
CREATE OR REPLACE FUNCTION segid.resume_plan(
	named text, given_past bigint, margin bigint, nothing_lost boolean,
	OUT tag text, OUT obstacle text, OUT past bigint, OUT by_fence boolean, OUT frozen boolean,
	OUT needed boolean, OUT lacks_file boolean
) RETURNS SETOF record
LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp SET jit = off
SET enable_nestloop = off AS $$
	WITH tags AS MATERIALIZED (
		SELECT o.tag, o.mode, o.max_id, o.obstacles, o.restored, t.nodes,
			o.restored IS NOT NULL
				OR o.obstacles && '{no_mark,frozen,upstream_behind,fence_lost}' AS needed,
			NOT m.fenced AND NOT o.subscribed AND current_setting('segid.fence_directory') <> ''
				AS lacks_file,
			CASE WHEN o.restored IS NOT NULL THEN segid.leap_state(o.tag) END AS leap_state
		FROM segid.overview o JOIN segid.tags t USING (tag) LEFT JOIN segid.marks m USING (tag)
		WHERE o.tag = named OR named IS NULL
	), touched AS MATERIALIZED (
		SELECT t.*, t.obstacles && '{frozen}' AS frozen, s.is_safe,
			given_past IS NULL AND segid.fence_is_intact(t.tag) AS by_fence,
			num_nonnulls(given_past, margin, nullif(nothing_lost, false)) > 0 AS has_value,
			-- Snowflake and upstream tags need no margin: their IDs come from a clock or an
			-- authority, which the restore did not take back.
			CASE WHEN t.mode IN ('segment', 'striped') AND (t.needed AND NOT s.is_safe
				OR named IS NOT NULL) THEN margin::numeric * t.nodes END AS jump
		FROM tags t, LATERAL (SELECT (t.leap_state IN ('leapt', 'needless')) IS TRUE
			AND NOT t.obstacles && '{frozen,upstream_behind,held,fence_unset,fence_lost,subscribed}'
			AND (named IS NULL OR num_nonnulls(given_past, margin) = 0)) s (is_safe)
		WHERE t.needed OR t.lacks_file OR named IS NOT NULL
	), stored AS MATERIALIZED (
		-- Only for a plain segment tag is every stored ID known to be this server's.
		SELECT s.tag, s.past AS id, s.distrust FROM segid.highest_stored_ids(named) s
		WHERE EXISTS (SELECT FROM touched WHERE has_value AND NOT (by_fence OR is_safe)
			AND mode = 'segment')
	)
	SELECT t.tag,
		CASE WHEN NOT segid.administers(t.tag) THEN
				format('It belongs to %I. Run segid_resume as that role.', segid.owner_of(t.tag))
			WHEN NOT t.frozen AND (t.obstacles && '{subscribed}' OR named IS NULL
				AND (SELECT bool_or(obstacles && '{subscribed}' AND NOT frozen) FROM touched)) THEN
				'The publisher may still issue it. Freeze the tags there, '
				'and wait for that to arrive.'
			WHEN t.is_safe THEN NULL
			WHEN t.frozen AND NOT nothing_lost THEN
				'It is frozen. If no other server issues it, pass nothing_lost => true.'
			WHEN t.frozen AND t.restored IS NULL AND named IS NULL THEN
				'It was frozen on this server, so another may have taken it over. If not, name it.'
			-- A cutover freezes every tag, so a mix of frozen and unfrozen ones was not a cutover.
			WHEN t.frozen AND NOT t.obstacles && '{subscribed}' AND named IS NULL
				AND (SELECT bool_or(NOT frozen AND restored IS NOT NULL) FROM touched) THEN
				'It arrived frozen and other tags did not, so another server may have taken it '
				'over. If not, name it.'
			WHEN NOT t.frozen AND t.restored = 'restore' AND t.mode = 'segment' AND named IS NULL
				AND NOT t.by_fence AND nothing_lost
				AND (SELECT bool_or(frozen AND restored IS NOT NULL) FROM touched) THEN
				'Other tags arrived frozen and it did not, so the old server may still issue it. '
				'Freeze it there, and pass the result as past. If that server is gone, name it.'
			WHEN t.obstacles && '{no_mark}' AND given_past IS NULL THEN
				'It has no mark. Name it, with a past above every ID that it has issued.'
			WHEN t.obstacles && '{upstream_behind}' AND given_past IS NULL THEN
				'Its authority is behind. Resume it there and then here, '
				'with a past above every shard''s mark.'
			WHEN t.by_fence OR NOT (t.needed OR t.has_value) THEN NULL
			WHEN t.obstacles && '{fence_unset}' AND (named IS NULL OR NOT t.has_value) THEN
				'It had a fence. Set segid.fence_directory to that folder, and reconnect. '
				'On a copy, or if the fence is lost, run segid_leap(), '
				'or name the tag, with a past or a margin.'
			WHEN NOT t.has_value AND t.leap_state IN ('due', 'overdue')
				AND NOT t.obstacles && '{held,fence_lost}' THEN
				'It will leap at its next draw, and needs no step. To avoid the leap, pass a '
				'margin or a past, or nothing_lost => true if no ID was issued after the copy.'
			WHEN NOT t.has_value THEN
				'It has no intact fence. Pass a margin or a past that covers every ID issued '
				'after the copy was made, or nothing_lost => true if there was none.'
			WHEN t.leap_state = 'overdue' AND named IS NULL THEN
				'It has been through an earlier restore or failover too, and may have lost IDs '
				'then. Name it, with a value that covers both.'
			WHEN s.id > vouched.id AND margin IS NULL THEN
				format('A column holds ID %s, so IDs were issued above %s. '
					'Pass a higher past, or a margin.', s.id, vouched.id)
			WHEN s.id > greatest(t.max_id, given_past) AND s.distrust IS NOT NULL THEN
				s.distrust || ' If that ID is real, name the tag, with a past above it.'
			WHEN t.jump > (c.last_id - b.base) / 10 THEN
				format('The margin is over a tenth of the %s IDs that it has left. '
					'Name it, with a smaller margin or a past.',
					greatest(c.last_id - b.base, 0) / t.nodes)
		END,
		CASE WHEN t.by_fence THEN t.max_id WHEN t.is_safe THEN NULL
			ELSE least(b.base + coalesce(t.jump, 0), 9223372036854775807)::bigint END,
		t.by_fence, t.frozen, t.needed OR given_past IS NOT NULL OR t.jump IS NOT NULL, t.lacks_file
	FROM touched t
	LEFT JOIN stored s ON s.tag = t.tag AND t.mode = 'segment'
	JOIN segid.capacity c ON c.tag = t.tag
	CROSS JOIN LATERAL (SELECT greatest(t.max_id, given_past, s.id) AS base) b
	-- A past that the rows contradict says nothing of the lost IDs, even if the mark is above both.
	CROSS JOIN LATERAL (SELECT CASE WHEN t.needed AND given_past IS NOT NULL AND NOT nothing_lost
		THEN given_past ELSE greatest(t.max_id, given_past) END) vouched (id)
	ORDER BY t.tag
$$;
COMMENT ON FUNCTION segid.resume_plan IS 'internal: what segid_resume would do with each tag';

-- Refuses a call of segid_resume that is wrong as a whole, before any tag is looked at.
CREATE OR REPLACE FUNCTION segid.require_resume_arguments(
	named text, given_past bigint, margin bigint
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF given_past IS NOT NULL AND named IS NULL THEN
		PERFORM segid.refuse('invalid_parameter_value', 'past needs a tag', NULL,
			'Name the tag, or pass a margin for all tags.');
	ELSIF given_past < 1 OR margin < 1 THEN
		PERFORM segid.refuse('invalid_parameter_value',
			format('%s is %s, and must be above 0',
				CASE WHEN margin < 1 THEN 'margin' ELSE 'past' END, least(given_past, margin)),
			NULL, 'If no ID was issued after the copy was made, pass nothing_lost => true.');
	END IF;
	PERFORM segid.require_administered(named, 'segid_resume');
	IF num_nonnulls(given_past, margin) > 0
		AND EXISTS (SELECT FROM segid.counter_definitions d WHERE d.counter = named)
	THEN
		PERFORM segid.refuse('invalid_parameter_value', 'a counter takes no past and no margin',
			'It has a count for each scope and period.',
			'Move those with segid_advance_counter, and then pass nothing_lost => true.');
	ELSIF given_past > (SELECT t.max_value FROM segid.tags t WHERE t.tag = named) THEN
		PERFORM segid.refuse('invalid_parameter_value',
			format('past is %s, which is above the tag''s max_value', given_past), NULL,
			'Check the value. If it is right, raise max_value with segid_alter.');
	END IF;
END
$$;
COMMENT ON FUNCTION segid.require_resume_arguments IS
	'internal: checks the arguments of segid_resume, and that this is a primary';

-- Carries out segid.resume_plan, here and on any Citus workers. The whole plan is made before the
-- first mark is raised, since a rollback does not lower a mark again.
CREATE OR REPLACE FUNCTION segid.resume(
	named text, given_past bigint, margin bigint, nothing_lost boolean, dry_run boolean,
	OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	step record;
	skipped bigint := 0;
BEGIN
	PERFORM segid.require_resume_arguments(named, given_past, margin);
	PERFORM segid.require_fresh_snapshots('segid_resume');
	-- Loads the library, which defines the setting that the plan reads.
	PERFORM segid.node_number();

	FOR step IN SELECT * FROM segid.resume_plan(named, given_past, margin, nothing_lost) LOOP
		tag := step.tag;
		past := CASE WHEN step.obstacle IS NULL THEN step.past END;
		action := CASE WHEN step.obstacle IS NOT NULL THEN 'skipped'
			WHEN step.needed THEN CASE WHEN dry_run THEN 'would resume' ELSE 'resumed' END
			WHEN step.lacks_file THEN CASE WHEN dry_run THEN 'would fence' ELSE 'fenced' END
			ELSE 'unchanged' END;
		detail := coalesce(step.obstacle, CASE WHEN step.needed THEN nullif(concat_ws(' ',
			CASE WHEN step.by_fence THEN 'Its fence is intact.' END,
			CASE WHEN step.past IS NULL THEN 'It is past every ID that was lost.' END,
			CASE WHEN step.frozen THEN 'It was frozen.' END), '') END);
		skipped := skipped + (action = 'skipped')::integer;
		IF action = 'resumed' THEN
			IF step.by_fence THEN
				past := segid.resume_from_fence(tag);
			ELSIF step.past IS NULL THEN
				past := segid.acknowledge(tag);
				PERFORM @extschema@.segid_advance(tag, 0) WHERE step.lacks_file;
			ELSE
				PERFORM segid.vouch(tag, past);
			END IF;
			PERFORM @extschema@.segid_thaw(tag) WHERE step.frozen;
		ELSIF action = 'fenced' THEN
			PERFORM @extschema@.segid_advance(tag, 0);
		END IF;
		RETURN NEXT;
	END LOOP;
	-- Resume the counters and the Citus workers too. A past lies in one node's range, so it is for
	-- this node alone.
	FOR tag, action, past, detail IN
		SELECT * FROM segid.resume_counters(named, nothing_lost, dry_run)
		UNION ALL
		SELECT * FROM segid.on_citus_workers(named, format(
			'@extschema@.segid_resume(%L, NULL, %L, %L, %L)', named, margin, nothing_lost, dry_run))
		WHERE given_past IS NULL
	LOOP
		skipped := skipped + (action = 'skipped')::integer;
		RETURN NEXT;
	END LOOP;
	PERFORM segid.warn_of_skipped('segid_resume', skipped);
END
$$;
COMMENT ON FUNCTION segid.resume IS 'internal: the body of segid_resume';

-- A wrapper, because PL/pgSQL allows no argument with the name of a result column.
CREATE OR REPLACE FUNCTION @extschema@.segid_resume(
	tag text DEFAULT NULL, past bigint DEFAULT NULL, margin bigint DEFAULT NULL,
	nothing_lost boolean DEFAULT false, dry_run boolean DEFAULT false,
	OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM segid.resume($1 COLLATE "default", $2, $3, $4 IS TRUE, $5 IS TRUE)
$$;
COMMENT ON FUNCTION @extschema@.segid_resume(text, bigint, bigint, boolean, boolean) IS
	'lets tags and counters go on after a restore, a failover or a cutover; '
	'always safe with no argument';
