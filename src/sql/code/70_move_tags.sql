-- Creating and advancing tags for segid_adopt, segid_release, segid_sync and segid_import. All of
-- it runs as the caller. segid_advance outlives a rollback, so those functions call it only when
-- nothing is left to refuse.

CREATE OR REPLACE FUNCTION segid.lock_mark(tag text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_pin_mark' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.lock_mark IS 'internal: a tag''s mark or fence, which then cannot rise until the transaction ends';

CREATE OR REPLACE FUNCTION segid.raise_locked_mark(tag text, past bigint) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_raise_pinned_mark' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.raise_locked_mark IS 'internal: raises a mark that this transaction has locked; false for any other';

-- segid_advance takes its caller's word, and these functions have nobody's.
-- segid.overview would miss the hold on a frozen tag, and on the mark of a dropped one.
CREATE OR REPLACE FUNCTION segid.hold(tag text, OUT state text, OUT remedy text)
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT h.state, h.remedy
	FROM segid.marks m, segid.mark_lineage(m) l, LATERAL (VALUES
		(1, l.held OR m.upstream_behind, 'is held', 'Release it with segid_advance, past every ID that it may have issued.'),
		(2, segid.fence_is_lost(m.tag), 'is without its fence file',
			'Mend segid.fence_directory. If the file is lost, call segid_advance past every ID that the tag may have issued.')
	) h (rank, applies, state, remedy)
	WHERE m.tag = $1 AND h.applies
	ORDER BY h.rank
$$;
COMMENT ON FUNCTION segid.hold IS 'internal: the doubt about a mark that segid_advance would end; null if there is none';

CREATE OR REPLACE FUNCTION segid.require_issuing(tag text, failure text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	hold record;
BEGIN
	SELECT * INTO hold FROM segid.hold(tag);
	IF hold.state IS NOT NULL THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state', failure, format('Tag "%s" %s, so its mark may be too low.', tag, hold.state), hold.remedy);
	ELSIF EXISTS (SELECT FROM segid.marks m WHERE m.tag = $1 AND m.frozen) THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state', failure, format('Tag "%s" is frozen, so another server may be issuing its IDs.', tag),
			'If none is, run segid_thaw.');
	END IF;
END
$$;
COMMENT ON FUNCTION segid.require_issuing IS 'internal: refuses a held or frozen tag';

CREATE OR REPLACE FUNCTION segid.creation_obstacle() RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT format('Have the database''s owner run GRANT EXECUTE ON FUNCTION %s TO %I.', f::regproc, current_user)
	FROM CAST('@extschema@.segid_create(text, bigint, bigint, bigint, bigint, text, text, boolean, integer, text)' AS regprocedure) f
	WHERE NOT has_function_privilege(f, 'EXECUTE')
$$;
COMMENT ON FUNCTION segid.creation_obstacle IS 'internal: what the current user needs in order to create tags; null if nothing';

CREATE OR REPLACE FUNCTION segid.move_past(tag text, past bigint) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	restored text := (SELECT coalesce(l.change, m.restored) FROM segid.marks m, segid.mark_lineage(m) l WHERE m.tag = $1);
BEGIN
	IF segid.raise_locked_mark(tag, past) THEN
		RETURN NULL;
	END IF;
	PERFORM @extschema@.segid_advance(tag, past);
	RETURN 'This cleared the warning of a ' || restored || '.';
END
$$;
COMMENT ON FUNCTION segid.move_past IS 'internal: advances a tag, and tells if that cleared a warning';

-- A rollback undoes it, since a new mark is private. An old mark is not written: if it is too low, and not
-- held, this returns true, and the caller ends with segid.move_past.
CREATE OR REPLACE FUNCTION segid.create_above(tag text, past bigint, max_value bigint, step bigint DEFAULT NULL, nodes integer DEFAULT 1, description text DEFAULT NULL)
RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	old_mark bigint := (SELECT m.max_id FROM segid.marks m WHERE m.tag = $1);
BEGIN
	-- Starting at 1 lets used_percent count the IDs that were issued before the tag.
	PERFORM @extschema@.segid_create(tag, CASE WHEN past > old_mark THEN past + 1 ELSE 1 END, step, NULL::bigint, max_value,
		NULL::text, description, false, nodes, NULL::text);
	IF old_mark IS NULL THEN
		PERFORM @extschema@.segid_advance(tag, past);
		RETURN false;
	END IF;
	RETURN past > old_mark AND (segid.hold(tag)).state IS NULL;
END
$$;
COMMENT ON FUNCTION segid.create_above IS 'internal: creates a tag whose IDs are above past';

CREATE OR REPLACE FUNCTION segid.hand_over(tag text, owner oid, drawers oid[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF pg_has_role(owner, 'USAGE') OR pg_has_role('pg_database_owner', 'USAGE') THEN
		PERFORM @extschema@.segid_alter(tag, NULL::bigint, NULL::bigint, NULL::bigint, NULL::text, NULL::text, pg_get_userbyid(owner)::text, NULL::text)
		WHERE owner IS NOT NULL;
	END IF;
	PERFORM @extschema@.segid_grant(t.tag, role)
	FROM (SELECT DISTINCT CASE d WHEN 0 THEN 'public' ELSE pg_get_userbyid(d)::text END FROM unnest(drawers) d) r (role)
	JOIN segid.tags t ON t.tag = $1 AND t.owner <> role;
END
$$;
COMMENT ON FUNCTION segid.hand_over IS 'internal: gives a tag to an owner, if one is named and the caller may, and lets roles draw from it';

-- Advancing costs a commit and clears a warning of a restore, so it is spared where it is surely needless.
CREATE OR REPLACE FUNCTION segid.tags_to_advance(tags text[], pasts bigint[]) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	issued_before jsonb := (SELECT jsonb_object_agg(b.tag, b.issued) FROM segid.buffers() b);
	unsure text[];
BEGIN
	-- What a backend holds counts as reached, and may still be issued or given back.
	unsure := ARRAY(SELECT s.tag FROM segid.slices() s JOIN unnest(tags, pasts) w (tag, past) USING (tag) WHERE s.last_id - s.remaining * (
		SELECT t.nodes FROM segid.tags t WHERE t.tag = s.tag) < w.past);
	-- With no buffer to show, the mark counts as reached. But IDs below it may be private, or about to be published.
	unsure := unsure || ARRAY(
		SELECT o.tag FROM segid.overview o JOIN unnest(tags, pasts) w (tag, past) USING (tag)
		WHERE o.max_id IS NULL OR least(o.reached, o.max_id) < w.past OR (w.past > 0 AND (o.priming OR segid.has_private_ids(o.tag))));

	-- A slice that began between those two looks is in neither.
	RETURN unsure || ARRAY(
		SELECT b.tag FROM segid.buffers() b JOIN unnest(tags, pasts) w (tag, past) USING (tag)
		WHERE w.past > 0 AND b.issued <> coalesce((issued_before -> b.tag)::bigint, 0));
END
$$;
COMMENT ON FUNCTION segid.tags_to_advance IS 'internal: those of the tags that may yet issue an ID at or below their past';
