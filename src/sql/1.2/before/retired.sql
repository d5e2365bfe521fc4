-- Placeholders for the internal functions and views that a release had and this version lacks.
--
-- After a GRANT or REVOKE on all that is in schema segid, a dump names each function and view, and
-- its restore fails at any that is missing. So each keeps its name and argument types. Nothing
-- calls a placeholder. test/t/upgrade/dumped_rights.pl names any that is missing here.

DO $$
DECLARE
	signature text;
BEGIN
	FOREACH signature IN ARRAY ARRAY[
		'check_room()',
		'column_facts(regclass, name)',
		'currval_callers()',
		'doubt(text, regclass, bigint, bigint)',
		'family(regclass, name, text)',
		'lock_family(regclass, name, text, text)',
		'not_past(text[], bigint[])',
		'pin_mark(text)',
		'raise_pinned_mark(text, bigint)',
		'shape_conflicts(text)',
		'survey(text)']
	LOOP
		EXECUTE format('CREATE FUNCTION segid.%s RETURNS void LANGUAGE plpgsql '
			'SET search_path = pg_catalog, pg_temp AS %L', signature,
			$body$BEGIN
				RAISE feature_not_supported USING
					MESSAGE = 'this internal function of segid no longer exists',
					HINT = 'Use the functions that the manual describes.';
			END$body$);
		EXECUTE format('COMMENT ON FUNCTION segid.%s IS %L', signature,
			'internal: retired; lets an older dump restore its rights');
	END LOOP;
END
$$;

CREATE VIEW segid.room AS SELECT WHERE false;
COMMENT ON VIEW segid.room IS 'internal: retired; lets an older dump restore its rights';
