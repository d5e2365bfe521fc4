-- segid_sync: moving tags past the IDs that their columns hold.

-- Reads the columns of each tag, and returns their highest ID as "past". "hidden" names a column
-- with rows whose IDs cannot be read back. "denied" says why a table could not be read. "distrust"
-- says why a person must check "past" before the tag is advanced.
CREATE OR REPLACE FUNCTION segid.highest_stored_ids(
	only_tag text, OUT tag text, OUT past bigint, OUT max_value bigint, OUT hidden text,
	OUT denied text, OUT distrust text, OUT tables regclass[]
) RETURNS SETOF record
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	used record;
	place record;
	reach bigint;
	highest bigint;
BEGIN
	FOR used IN
		WITH uses AS MATERIALIZED (
			SELECT u.*, c.relkind = 'v' AS is_view
			FROM (SELECT * FROM segid.columns WHERE only_tag IS NULL
				UNION ALL SELECT * FROM segid.columns_of(only_tag)) u
			JOIN pg_class c ON c.oid = u.table_name
			WHERE NOT pg_is_other_temp_schema(c.relnamespace)
		), marked AS (
			-- A child's rows are read with its parent's. A view is never read: its rows need not be
			-- the stored ones.
			SELECT u.*, NOT u.is_view
				AND (u.table_name::oid, u.column_name, u.tag, u.type_max IS NULL) NOT IN (
				SELECT i.inhrelid, p.column_name, p.tag, p.type_max IS NULL
				FROM uses p JOIN pg_inherits i ON i.inhparent = p.table_name
				WHERE NOT i.inhdetachpending) AS is_read
			FROM uses u
		)
		SELECT m.tag, CASE WHEN every(m.type_max IS NOT NULL) THEN max(m.type_max) END AS type_max,
			array_agg(m.table_name ORDER BY m.table_name) AS tables,
			CASE WHEN every(m.is_view) THEN min(format('%s.%I', m.table_name, m.column_name)) END
				AS only_views,
			array_agg(m.table_name) FILTER (WHERE m.is_read) AS rels,
				array_agg(m.column_name) FILTER (WHERE m.is_read) AS atts,
			array_agg(m.type_max) FILTER (WHERE m.is_read) AS limits
		FROM marked m GROUP BY m.tag ORDER BY m.tag
	LOOP
		SELECT used.tag, 0, used.type_max, used.only_views, NULL, NULL, used.tables
		INTO tag, past, max_value, hidden, denied, distrust, tables;
		-- Ignore IDs above max_value: the tag cannot repeat them, and they would hide a lower ID
		-- that it can.
		reach := coalesce((SELECT t.max_value FROM segid.tags t WHERE t.tag = used.tag),
			(segid.citus_range(segid.citus_group())).last,
			9223372036854775807);
		BEGIN
			FOR place IN
				SELECT p.*, format('%s.%I', p.rel, p.att) AS label
				FROM unnest(used.rels, used.atts, used.limits) p (rel, att, type_max)
			LOOP
				IF place.type_max IS NULL THEN
					hidden := least(hidden,
						CASE WHEN segid.has_values(place.rel, place.att) THEN place.label END);
					CONTINUE;
				END IF;
				highest := segid.highest_id(place.rel, place.att, reach);
				IF highest > past OR (highest = past AND distrust IS NOT NULL) THEN
					past := highest;
					distrust := format('%s holds %s, but ', place.label, past)
						|| segid.reason_to_distrust(tag, place.rel, past, place.type_max) || '.';
				END IF;
			END LOOP;
		EXCEPTION
			WHEN insufficient_privilege THEN
				denied := format('Its rows cannot all be read (%s). %s', SQLERRM,
					CASE current_setting('is_superuser')
						WHEN 'on' THEN 'Let the table''s owner read it.'
						ELSE 'Run segid_sync as a superuser.' END);
			WHEN OTHERS OR assert_failure THEN
				denied := format('Reading %s failed (%s). Mend that, and run segid_sync again.',
					place.label, SQLERRM);
		END;
		RETURN NEXT;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.highest_stored_ids IS
	'internal: for each tag that a column default names, the largest ID in those columns';

-- Says why segid_sync must skip a tag, or returns null. "item" is a row of the query in segid.sync,
-- and "hold" is the tag's segid.hold.
CREATE OR REPLACE FUNCTION segid.sync_obstacle(
	item record, hold record
) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	tag text := item.tag;
	past bigint := item.past;
	detail text;
BEGIN
	detail := CASE
		WHEN item.denied IS NOT NULL THEN item.denied
		WHEN NOT item.missing AND hold.state IS NOT NULL THEN
			format('It %s. %s', hold.state, hold.remedy)
		WHEN item.no_mark AND item.hidden IS NOT NULL THEN
			format('The IDs in %s cannot be read back. %s past every ID that it has issued.',
				item.hidden,
				CASE WHEN item.missing THEN 'Use segid_create, with a start'
					ELSE 'Use segid_advance,' END)
		WHEN NOT (item.missing OR item.behind) THEN NULL
		WHEN item.missing AND past >= item.ceiling THEN
			format('The data reaches %s, and no ID is left. Widen the column.', past)
		WHEN item.missing AND item.shape <> 'segment' THEN
			format('It was "%s". Create it as it was.', item.shape)
		WHEN item.missing THEN 'You may not create tags. ' || segid.creation_obstacle()
		WHEN NOT segid.administers(tag) THEN
			format('It belongs to %I. Run segid_sync as that role.', segid.owner_of(tag))
		WHEN item.on_clock_rollback = 'wait' AND past > coalesce(item.max_id, 0) THEN (
			SELECT format('The data has an ID from the future, '
				'and the tag would stop until then. Correct ID %s.', past)
			FROM @extschema@.segid_decode(tag, past) d
			WHERE d.issued_at > clock_timestamp() + interval '1 s')
		END;
	IF detail IS NULL AND (item.missing OR item.behind) THEN
		detail := item.distrust
			|| format(' If that ID is real, use %s. If not, remove the row or the default.',
			CASE WHEN item.missing THEN 'segid_create, with a start above it'
				ELSE 'segid_advance' END);
	END IF;
	RETURN detail;
END
$$;
COMMENT ON FUNCTION segid.sync_obstacle IS
	'internal: why segid_sync may not create or advance a tag, or null';

-- Reports the counters and prefixes that are missing. They are not created: nothing tells a
-- counter's options, and a prefix with a new key would give other public IDs.
CREATE OR REPLACE FUNCTION segid.sync_missing_names(
	only_name text, OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	missing record;
BEGIN
	FOR missing IN
		SELECT m.name, m.kind, min(m.place) AS place
		FROM (SELECT * FROM segid.missing_names()
			UNION ALL
			SELECT n.counter, 'counter', format('column %s.%I', n.table_name, n.column_name)
			FROM segid.numbered_columns n
			WHERE n.counter NOT IN (SELECT d.counter FROM segid.counter_definitions d)) m
		WHERE m.name = only_name OR only_name IS NULL
		GROUP BY m.name, m.kind ORDER BY m.name COLLATE "C"
	LOOP
		SELECT missing.name, 'skipped', format('The %s does not exist, and %s uses it. %s',
			missing.kind, missing.place, CASE missing.kind
				WHEN 'prefix' THEN 'Create it with segid_create_prefix and its old key.'
				ELSE 'Create it with segid_create_counter, and advance it past the numbers in use.'
			END)
		INTO tag, action, detail;
		RAISE WARNING 'segid_sync skipped % "%"', missing.kind, tag USING DETAIL = detail;
		RETURN NEXT;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.sync_missing_names IS
	'internal: the rows of segid_sync for counters and prefixes that do not exist';

-- Decides for each tag whether to create, advance or skip it. Tags are advanced only at the end,
-- since a rollback does not undo that.
CREATE OR REPLACE FUNCTION segid.sync(
	only_tag text, OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	item record;
	tags text[] := '{}';
	pasts bigint[] := '{}';
	actions text[] := '{}';
	details text[] := '{}';
	hold record;
	behind boolean;
	is_known boolean;
BEGIN
	PERFORM segid.require_fresh_snapshots('segid_sync');
	PERFORM segid.require_coordinator('segid_sync');
	-- The data is read before the tags, so that IDs drawn meanwhile do not make a tag look behind.
	FOR item IN
		WITH found AS MATERIALIZED (SELECT * FROM segid.highest_stored_ids(only_tag)),
			behind AS MATERIALIZED (SELECT DISTINCT unnest(segid.tags_to_advance(array_agg(f.tag),
				array_agg(f.past))) AS tag FROM found f)
		SELECT f.*, t.tag IS NULL AS missing, m.tag IS NULL AS no_mark, b.tag IS NOT NULL AS behind,
			m.shape, m.max_id, t.on_clock_rollback,
			t.mode = 'segment' AND (t.nodes > 1 OR t.upstream IS NOT NULL) AS shared,
			coalesce(f.max_value, 9223372036854775807) AS ceiling
		FROM found f
		LEFT JOIN behind b USING (tag)
		LEFT JOIN segid.tags t USING (tag)
		LEFT JOIN segid.marks m USING (tag)
		ORDER BY f.tag COLLATE "C"
	LOOP
		SELECT item.tag, 'skipped', CASE WHEN item.denied IS NULL THEN item.past END
		INTO tag, action, past;
		SELECT h.* INTO hold FROM segid.hold(tag) h;
		detail := segid.sync_obstacle(item, hold);

		IF detail IS NULL AND item.missing THEN
			BEGIN
				behind := segid.create_above(tag, past, item.max_value);
				-- If the tables have different owners, the caller keeps the tag.
				PERFORM segid.hand_over(tag, (SELECT min(c.relowner) FROM pg_class c
					WHERE c.oid = ANY (item.tables) HAVING count(DISTINCT c.relowner) = 1),
					ARRAY(SELECT segid.writers(r) FROM unnest(item.tables) r));
				action := 'created';
				IF behind THEN
					SELECT tags || tag, pasts || past, actions || action, details || detail
					INTO tags, pasts, actions, details;
				ELSE
					detail := 'Its old mark ' || hold.state || '. ' || hold.remedy;
					RETURN NEXT;
				END IF;
				CONTINUE;
			EXCEPTION
				WHEN invalid_parameter_value THEN
					detail :=
						format('It cannot be created: %s. Correct the column''s default.', SQLERRM);
				WHEN duplicate_object THEN
					-- Another transaction has just created it, perhaps from less data.
					RETURN QUERY SELECT * FROM segid.sync(item.tag);
					CONTINUE;
			END;
		END IF;

		IF detail IS NOT NULL THEN
			RAISE WARNING 'segid_sync skipped tag "%"', tag USING DETAIL = detail;
			RETURN NEXT;
		ELSIF item.behind THEN
			tags := tags || tag;
			pasts := pasts || past;
			actions := actions || 'advanced'::text;
			details := details || nullif(concat_ws(' ',
				CASE WHEN item.no_mark THEN 'It had no mark.' END,
				CASE WHEN item.shared THEN 'Other servers may still issue these IDs: '
					'advance it there too, on any authority first.' END,
				'The IDs in ' || item.hidden || ' cannot be read back.'), '');
		ELSIF item.hidden IS NOT NULL THEN
			SELECT 'unchecked', NULL, format('The IDs in %s cannot be read back.', item.hidden)
			INTO action, past, detail;
			RETURN NEXT;
		END IF;
	END LOOP;
	is_known := FOUND;
	RETURN QUERY SELECT * FROM segid.sync_missing_names(only_tag);
	IF only_tag IS NOT NULL AND NOT (is_known OR FOUND) THEN
		PERFORM segid.refuse('undefined_object', format('no column default names tag "%s"',
			only_tag), NULL, 'segid.columns lists the tags that are in use.');
	END IF;

	FOR tag, past, action, detail IN SELECT * FROM unnest(tags, pasts, actions, details) LOOP
		detail := nullif(concat_ws(' ', detail, segid.move_past(tag, past)), '');
		RETURN NEXT;
	END LOOP;
	IF segid.citus_group() = 0 THEN
		PERFORM segid.citus_spread(c.tag, segid.citus_pasts(c.tag)) FROM segid.citus_tags c
		WHERE (c.tag = only_tag OR only_tag IS NULL) AND segid.administers(c.tag);
	END IF;
END
$$;
COMMENT ON FUNCTION segid.sync IS 'internal: the body of segid_sync';

-- A wrapper, because PL/pgSQL allows no argument with the name of a result column.
CREATE OR REPLACE FUNCTION @extschema@.segid_sync(
	tag text DEFAULT NULL, OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM segid.sync($1 COLLATE "default")
	WHERE ($1 IS NULL OR NOT EXISTS (SELECT FROM segid.sequences_to_sync($1 COLLATE "default")))
		AND NOT EXISTS (SELECT FROM segid.counter_definitions WHERE counter = $1 COLLATE "C")
	UNION ALL
	SELECT * FROM segid.sync_sequences($1 COLLATE "default")
	UNION ALL
	SELECT * FROM segid.sync_counters($1 COLLATE "default")
$$;
COMMENT ON FUNCTION @extschema@.segid_sync(text) IS 'creates the tags that column defaults name, '
	'advances each past its columns'' data, and returns what it did';
