-- What segid_resume, segid_leap and the other functions that go through all tags have in common.

-- Refuses a standby, and a name that the caller does not administer. "named" may be null.
CREATE OR REPLACE FUNCTION segid.require_administered(named text, caller text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF pg_is_in_recovery() THEN
		PERFORM segid.refuse('read_only_sql_transaction',
			format('cannot execute %s() on a standby', caller), NULL, 'Promote it first.');
	ELSIF named IS NOT NULL AND NOT EXISTS (SELECT FROM segid.tags t WHERE t.tag = named
		UNION ALL SELECT FROM segid.counter_definitions d WHERE d.counter = named)
	THEN
		PERFORM segid.require_tag(named);
	ELSIF named IS NOT NULL AND NOT segid.administers(named) THEN
		PERFORM segid.refuse('insufficient_privilege', format('must be owner of tag "%s"', named),
			NULL, 'The database''s owner and superusers may administer it too.');
	END IF;
END
$$;
COMMENT ON FUNCTION segid.require_administered IS
	'internal: checks that this is a primary, and that the caller may change what is named';

-- Makes the same call on each Citus worker, unless it names a tag that only the coordinator has.
CREATE OR REPLACE FUNCTION segid.on_citus_workers(
	named text, call text, OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
	SELECT r.tag, coalesce(r.action, 'skipped'), r.past,
		concat_ws(' ', format('On node %s.', n.node), r.detail, n.failure)
	FROM segid.citus_ask('SELECT * FROM ' || call) n
	LEFT JOIN jsonb_to_recordset(n.answer) r (tag text, action text, past bigint, detail text)
		ON true
	WHERE (r.tag IS NOT NULL OR n.failure IS NOT NULL)
		AND (named IS NULL OR named IN (SELECT c.tag FROM segid.citus_tags c))
$$;
COMMENT ON FUNCTION segid.on_citus_workers IS 'internal: the workers'' rows for a call';

CREATE OR REPLACE FUNCTION segid.warn_of_skipped(caller text, skipped bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF skipped > 0 THEN
		RAISE WARNING '% skipped % %', caller, skipped,
			CASE skipped WHEN 1 THEN 'tag' ELSE 'tags' END
			USING HINT = 'The column "detail" says what each needs.';
	END IF;
END
$$;
COMMENT ON FUNCTION segid.warn_of_skipped IS 'internal: tells a caller who ignores the rows';
