-- The part of segid_sync that moves served sequences past the values that their columns hold.

CREATE OR REPLACE FUNCTION segid.advance_sequence(sequence regclass, past bigint) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_advance_sequence' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.advance_sequence IS
	'internal: moves a sequence past a value unless it is there already, and says whether it did';

-- With a null name, lists every served sequence that rises. A name may lack its schema, unless it
-- is also that of a tag.
CREATE OR REPLACE FUNCTION segid.sequences_to_sync(name text) RETURNS SETOF regclass
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
	SELECT o.sequence
	FROM pg_class c
	CROSS JOIN LATERAL (
		SELECT * FROM segid.sequence_overview WHERE sequence = c.oid::regclass OFFSET 0) o
	WHERE c.relkind = 'S' AND ($1 IS NULL OR $1 IN (c.relname::text, c.oid::regclass::text))
		AND o.is_served AND o.increment > 0 AND NOT o.cycles
		AND NOT EXISTS (SELECT FROM segid.columns_of($1) WHERE $1 IS NOT NULL)
	ORDER BY o.sequence::text COLLATE "C"
$$;
COMMENT ON FUNCTION segid.sequences_to_sync IS
	'internal: the sequences that segid_sync looks at for a name';

-- When all sequences are synced, those that the caller may not set are left out in silence, since
-- a server has many that are none of the caller's business.
CREATE OR REPLACE FUNCTION segid.sync_sequences(
	only_name text, OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	sequence regclass;
BEGIN
	PERFORM segid.require_fresh_snapshots('segid_sync');
	FOR sequence IN SELECT segid.sequences_to_sync(only_name) LOOP
		CONTINUE WHEN only_name IS NULL
			AND has_sequence_privilege(sequence, 'UPDATE') IS NOT TRUE;
		SELECT sequence::text, 'advanced', NULL, NULL INTO tag, action, past, detail;
		BEGIN
			-- A value above the maximum cannot be repeated, and would hide a lower one that can.
			SELECT max(segid.highest_id(c.relation, c.column_name,
				segid.own_last_value(sequence, s.seqmax))) INTO past
			FROM pg_sequence s, segid.sequence_columns(sequence) c WHERE s.seqrelid = sequence;
			CONTINUE WHEN coalesce(past, 0) = 0 OR NOT segid.advance_sequence(sequence, past);
		EXCEPTION WHEN OTHERS OR assert_failure THEN
			SELECT 'skipped', NULL, format('It cannot be advanced (%s). Mend that, and run '
				'segid_sync again.', SQLERRM) INTO action, past, detail;
			RAISE WARNING 'segid_sync skipped sequence %', sequence USING DETAIL = detail;
		END;
		RETURN NEXT;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.sync_sequences IS 'internal: the rows of segid_sync for sequences';
