-- segid_freeze() and segid_thaw(): every tag and counter at once, for a cutover.

-- Tags come first, since a counter's freeze waits for open transactions.
CREATE OR REPLACE FUNCTION segid.freeze_all(
	frozen boolean, OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	caller text := CASE WHEN frozen THEN 'segid_freeze' ELSE 'segid_thaw' END;
	item record;
	skipped bigint := 0;
BEGIN
	PERFORM segid.require_administered(NULL, caller);
	PERFORM segid.require_fresh_snapshots(caller);
	FOR item IN
		SELECT 1 AS turn, t.tag AS name, t.owner FROM segid.tags t
		UNION ALL SELECT 2, d.counter, d.owner FROM segid.counter_definitions d
		ORDER BY turn, name
	LOOP
		SELECT item.name, CASE WHEN frozen THEN 'frozen' ELSE 'thawed' END, NULL, NULL
		INTO tag, action, past, detail;
		IF NOT segid.administers(tag) THEN
			action := 'skipped';
			detail := format('It belongs to %I. Run %s as that role.', item.owner, caller);
			skipped := skipped + 1;
		ELSIF frozen THEN
			past := @extschema@.segid_freeze(tag);
		ELSE
			PERFORM @extschema@.segid_thaw(tag);
		END IF;
		RETURN NEXT;
	END LOOP;
	PERFORM segid.warn_of_skipped(caller, skipped);
END
$$;
COMMENT ON FUNCTION segid.freeze_all IS 'internal: the body of segid_freeze() and segid_thaw()';

CREATE OR REPLACE FUNCTION @extschema@.segid_freeze(
	OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM segid.freeze_all(true)
$$;
COMMENT ON FUNCTION @extschema@.segid_freeze() IS
	'stops every tag and counter, and returns each tag''s mark as past';

CREATE OR REPLACE FUNCTION @extschema@.segid_thaw(
	OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM segid.freeze_all(false)
$$;
COMMENT ON FUNCTION @extschema@.segid_thaw() IS 'lets every frozen tag and counter go on';
