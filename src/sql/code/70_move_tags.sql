-- Creating and advancing tags for segid_adopt, segid_release, segid_sync and segid_import. All of
-- it runs as the caller. A rollback does not undo segid_advance, so those functions call it only
-- after all their checks have passed.

CREATE OR REPLACE FUNCTION segid.lock_mark(tag text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_pin_mark' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.lock_mark IS
	'internal: a tag''s mark or fence, which then cannot rise until the transaction ends';

CREATE OR REPLACE FUNCTION segid.raise_locked_mark(tag text, past bigint) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_raise_pinned_mark' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.raise_locked_mark IS
	'internal: raises a mark that this transaction has locked; false for any other';

-- Tells whether a tag is stopped because its mark may be too low, and what the user should do then.
-- Adoption, sync and import leave such a tag alone. This reads the mark itself, because
-- segid.overview would miss the hold on a frozen tag, and on the mark of a dropped one.
CREATE OR REPLACE FUNCTION segid.hold(tag text, OUT state text, OUT remedy text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT h.state, h.remedy
	FROM segid.marks m, segid.mark_lineage(m) l, LATERAL (VALUES
		(1, l.held OR m.upstream_behind, 'is held',
			'Release it with segid_resume.'),
		(2, segid.fence_is_lost(m.tag), 'is without its fence file',
			'Mend segid.fence_directory. If the file is lost, '
				'call segid_resume with a past above every ID that the tag may have issued.')
	) h (rank, applies, state, remedy)
	WHERE m.tag = $1 AND h.applies
	ORDER BY h.rank
$$;
COMMENT ON FUNCTION segid.hold IS
	'internal: why a mark may be too low, and the remedy; null if it is sound';

CREATE OR REPLACE FUNCTION segid.require_issuing(tag text, failure text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	hold record;
BEGIN
	SELECT * INTO hold FROM segid.hold(tag);
	IF hold.state IS NOT NULL THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state', failure,
			format('Tag "%s" %s, so its mark may be too low.', tag, hold.state), hold.remedy);
	ELSIF EXISTS (SELECT FROM segid.marks m WHERE m.tag = $1 AND m.frozen) THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state', failure,
			format('Tag "%s" is frozen, so another server may be issuing its IDs.', tag),
			'If none is, call segid_resume with the tag and nothing_lost => true.');
	END IF;
END
$$;
COMMENT ON FUNCTION segid.require_issuing IS 'internal: refuses a held or frozen tag';

-- Returns null if the current user may create tags, and otherwise a hint on how to get that right.
CREATE OR REPLACE FUNCTION segid.creation_obstacle() RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT format('Have the database''s owner run GRANT EXECUTE ON FUNCTION %s TO %I.', f::regproc,
		current_user)
	FROM CAST('@extschema@.segid_create(text, bigint, bigint, bigint, bigint, text, text, boolean, '
		'integer, text)' AS regprocedure) f
	WHERE NOT has_function_privilege(f, 'EXECUTE')
$$;
COMMENT ON FUNCTION segid.creation_obstacle IS
	'internal: what the current user needs in order to create tags; null if nothing';

-- Advances a tag past an ID. If that made it leap after a restore, the result is a sentence that
-- tells the user so. Otherwise the result is null.
CREATE OR REPLACE FUNCTION segid.move_past(tag text, past bigint) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	was_due boolean := segid.leap_state(tag) IN ('due', 'overdue');
BEGIN
	IF segid.raise_locked_mark(tag, past) THEN
		RETURN NULL;
	END IF;
	PERFORM @extschema@.segid_advance(tag, past);
	RETURN CASE WHEN was_due AND segid.leap_state(tag) = 'leapt' THEN
		'It first leapt past the IDs that a restore or a failover may have lost.' END;
END
$$;
COMMENT ON FUNCTION segid.move_past IS 'internal: advances a tag, and tells if it leapt';

-- Returns the highest ID that the columns of a tag which segid_create is about to make hold
-- already. Anyone can make a table that names a tag, so a suspect ID is an error. So is a table
-- with rows that cannot be read, unless the caller has chosen a start.
CREATE OR REPLACE FUNCTION segid.highest_id_of_new_tag(tag text, start bigint, max_value bigint)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	place record;
	highest bigint := 0;
	id bigint;
	distrust text;
BEGIN
	IF current_setting('segid_create.data_was_read', true) = tag OR segid.citus_group() > 0 THEN
		RETURN 0;
	END IF;
	max_value := least(max_value, (segid.citus_range(segid.citus_group())).last);
	FOR place IN
		SELECT u.table_name, u.column_name, u.type_max
		FROM segid.columns_of($1) u JOIN pg_class c ON c.oid = u.table_name
		WHERE u.type_max IS NOT NULL AND c.relkind IN ('r', 'p')
			AND NOT pg_is_other_temp_schema(c.relnamespace)
			AND NOT (c.relispartition AND pg_partition_root(c.oid) IN (
				SELECT p.table_name FROM segid.columns_of($1) p))
	LOOP
		BEGIN
			id := segid.highest_id(place.table_name, place.column_name, max_value);
		EXCEPTION WHEN insufficient_privilege THEN
			CONTINUE WHEN start > 1 OR 0 = ALL (SELECT pg_relation_size(place.table_name)
				UNION ALL SELECT pg_relation_size(relid) FROM pg_partition_tree(place.table_name));
			PERFORM segid.refuse('insufficient_privilege', format('cannot create tag "%s"', tag),
				format('It must start above the IDs in %s.%I, which cannot all be read (%s).',
					place.table_name, place.column_name, SQLERRM),
				'Create it as a role that can read them, or pass a start above them.');
		END;
		CONTINUE WHEN id < start;
		distrust := CASE WHEN id = max_value THEN 'no ID is left above it'
			ELSE segid.reason_to_distrust(tag, place.table_name, id, place.type_max) END;
		PERFORM segid.refuse('invalid_parameter_value', format('cannot create tag "%s"', tag),
			format('%s.%I holds %s, but %s.', place.table_name, place.column_name, id, distrust),
			'If that ID is real, pass a start and a max_value above it. '
				'If not, remove the row or the default.')
		WHERE distrust IS NOT NULL;
		highest := greatest(highest, id);
	END LOOP;
	RETURN highest;
END
$$;
COMMENT ON FUNCTION segid.highest_id_of_new_tag IS
	'internal: the highest ID in the columns whose defaults name a new tag';

-- Creates a tag that starts above "past", in a way that a rollback undoes: a new mark belongs to
-- this transaction until it commits. But a dropped tag of this name may have left its mark, and
-- raising that could not be undone. If such a mark is too low, and is not held, this returns true,
-- and the caller must call segid.move_past as its last step.
CREATE OR REPLACE FUNCTION segid.create_above(
	tag text, past bigint, max_value bigint, step bigint DEFAULT NULL, nodes integer DEFAULT 1,
	description text DEFAULT NULL
) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	old_mark bigint := (SELECT m.max_id FROM segid.marks m WHERE m.tag = $1);
BEGIN
	-- The caller has read the columns, so segid_create need not.
	PERFORM set_config('segid_create.data_was_read', tag, true);
	-- Starting at 1 lets used_percent count the IDs that were issued before the tag.
	PERFORM @extschema@.segid_create(tag, CASE WHEN past > old_mark THEN past + 1 ELSE 1 END, step,
		NULL::bigint, max_value,
		NULL::text, description, false, nodes, NULL::text);
	PERFORM set_config('segid_create.data_was_read', '', true);
	IF old_mark IS NULL THEN
		PERFORM @extschema@.segid_advance(tag, past);
		RETURN false;
	END IF;
	RETURN past > old_mark AND (segid.hold(tag)).state IS NULL;
END
$$;
COMMENT ON FUNCTION segid.create_above IS 'internal: creates a tag whose IDs are above past';

-- Gives a tag the owner and the users of the table or sequence that it was made for. "drawers" are
-- the roles that may draw but not reserve, with 0 for PUBLIC. The owner stays as it is if "owner"
-- is null, or if the caller may not give the tag to that role.
CREATE OR REPLACE FUNCTION segid.hand_over(tag text, owner oid, drawers oid[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF segid.may_become(owner) OR pg_has_role('pg_database_owner', 'USAGE') THEN
		PERFORM @extschema@.segid_alter(tag, NULL::bigint, NULL::bigint, NULL::bigint, NULL::text,
			NULL::text, pg_get_userbyid(owner)::text, NULL::text)
		WHERE owner IS NOT NULL;
	END IF;
	PERFORM segid.grant_draw(t.tag, role)
	FROM (SELECT DISTINCT CASE d WHEN 0 THEN 'public' ELSE pg_get_userbyid(d)::text END
		FROM unnest(drawers) d) r (role)
	JOIN segid.tags t ON t.tag = $1 AND segid.owner_of(t.tag) <> role;
END
$$;
COMMENT ON FUNCTION segid.hand_over IS 'internal: gives a tag to an owner, '
	'if one is named and the caller may, and lets roles draw from it';

-- Picks the tags that may still issue an ID at or below their entry in "pasts". Advancing costs a
-- commit, so a tag is left out if it is certainly beyond that ID.
CREATE OR REPLACE FUNCTION segid.tags_to_advance(tags text[], pasts bigint[]) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	issued_before jsonb := (
		SELECT jsonb_object_agg(w, (segid.buffer_of(w)).issued) FROM unnest(tags) w);
	unsure text[];
BEGIN
	-- A backend takes IDs from the buffer a slice at a time. segid.overview counts a whole slice as
	-- reached, but the backend may have yet to issue some of it.
	unsure := ARRAY(SELECT w.tag FROM unnest(tags, pasts) w (tag, past), segid.slices_of(w.tag) s
		WHERE s.last_id - s.remaining * (SELECT t.nodes FROM segid.tags t WHERE t.tag = w.tag)
			< w.past);
	-- Without a buffer, segid.overview counts the mark as reached. But this transaction may have
	-- unused IDs below the mark, or the worker may be about to put some in the buffer.
	unsure := unsure || ARRAY(
		SELECT o.tag FROM segid.overview o JOIN unnest(tags, pasts) w (tag, past) USING (tag)
		WHERE o.max_id IS NULL OR least(o.reached, o.max_id) < w.past
			OR (w.past > 0 AND (o.priming OR segid.has_private_ids(o.tag))));

	-- Both queries miss a slice that was taken between them, so add any tag that has issued since.
	-- Add one whose count row security hides, too.
	RETURN unsure || ARRAY(
		SELECT w.tag FROM unnest(tags, pasts) w (tag, past), segid.buffer_of(w.tag) b
		WHERE w.past > 0 AND b.tag IS NOT NULL
			AND b.issued IS DISTINCT FROM coalesce((issued_before ->> w.tag)::bigint, 0));
END
$$;
COMMENT ON FUNCTION segid.tags_to_advance IS
	'internal: those of the tags that may yet issue an ID at or below a given one';
