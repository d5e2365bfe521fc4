-- segid_leap: the way on for a restored tag when nobody knows how far the lost history got.

CREATE OR REPLACE FUNCTION segid.leap_tag(tag text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_leap_tag' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.leap_tag IS 'internal: moves a tag to its line, and returns its mark';

-- With no name, this takes each tag that is held, has lost its fence, or could repeat an ID. A tag
-- that is named leaps even if segid has seen no restore, as after a disk snapshot.
CREATE OR REPLACE FUNCTION segid.leap(
	named text, dry_run boolean, OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	step record;
	skipped bigint := 0;
BEGIN
	PERFORM segid.require_administered(named, 'segid_leap');
	PERFORM segid.require_tag(named);
	PERFORM segid.require_fresh_snapshots('segid_leap');
	FOR step IN
		SELECT o.tag, o.mode, t.owner
		FROM segid.overview o JOIN segid.tags t USING (tag)
		WHERE o.tag = named OR named IS NULL AND (
			o.obstacles && '{no_mark,held,fence_unset,fence_lost,upstream_behind}'
			OR o.restored IS NOT NULL AND NOT segid.fence_is_intact(o.tag)
				AND coalesce(segid.leap_state(o.tag), '') NOT IN ('leapt', 'needless'))
		ORDER BY o.tag
	LOOP
		tag := step.tag;
		SELECT p.obstacle, p.past INTO detail, past FROM segid.leap_plan(tag) p;
		IF NOT segid.administers(tag) THEN
			SELECT format('It belongs to %I. Run segid_leap as that role.', step.owner), NULL
			INTO detail, past;
		END IF;
		action := CASE WHEN detail IS NOT NULL THEN 'skipped'
			WHEN dry_run THEN 'would leap' ELSE 'leapt' END;
		detail := coalesce(detail, CASE step.mode
			WHEN 'snowflake' THEN 'Its clock carries it past the lost IDs.'
			WHEN 'upstream' THEN 'Its authority carries it past the lost IDs.' END);
		IF action = 'leapt' THEN
			past := segid.leap_tag(tag);
		END IF;
		skipped := skipped + (action = 'skipped')::integer;
		RETURN NEXT;
	END LOOP;
	FOR tag, action, past, detail IN
		SELECT * FROM segid.on_citus_workers(named,
			format('@extschema@.segid_leap(%L, %L)', named, dry_run))
	LOOP
		skipped := skipped + (action = 'skipped')::integer;
		RETURN NEXT;
	END LOOP;
	PERFORM segid.warn_of_skipped('segid_leap', skipped);
END
$$;
COMMENT ON FUNCTION segid.leap IS 'internal: the body of segid_leap';

-- A wrapper, because PL/pgSQL allows no argument with the name of a result column.
CREATE OR REPLACE FUNCTION @extschema@.segid_leap(
	tag text DEFAULT NULL, dry_run boolean DEFAULT false,
	OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM segid.leap($1 COLLATE "default", $2 IS TRUE)
$$;
COMMENT ON FUNCTION @extschema@.segid_leap(text, boolean) IS
	'moves restored tags past every ID that they can have issued, and ends their holds';
