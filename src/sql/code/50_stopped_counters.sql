-- Counters that are frozen, or have been through a restore: the health check, and their part of
-- segid_resume.

CREATE OR REPLACE FUNCTION segid.counter_standing(
	counter text, OUT frozen boolean, OUT restored text, OUT held boolean, OUT subscribed boolean
)
	AS 'MODULE_PATHNAME', 'segid_counter_standing' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.counter_standing IS 'internal: what may keep a counter from counting';

CREATE OR REPLACE FUNCTION segid.resume_counter(counter text) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_resume_counter' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.resume_counter IS 'internal: ends a counter''s hold and its freeze';

CREATE OR REPLACE FUNCTION segid.counter_arriving() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_counter_arriving' LANGUAGE C;
COMMENT ON FUNCTION segid.counter_arriving IS 'internal: notes where a definition comes from';

CREATE OR REPLACE FUNCTION segid.this_lineage() RETURNS text
	AS 'MODULE_PATHNAME', 'segid_this_lineage' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION segid.this_lineage IS 'internal: the lineage of a counter that is created here';

-- Returns one row for each code. A subscriber's counters always come from another server.
CREATE OR REPLACE FUNCTION segid.check_stopped_counters() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH grouped AS (
		SELECT CASE WHEN s.frozen THEN 'frozen' WHEN s.held THEN 'held' ELSE 'restored' END AS code,
			count(*) AS counters, min(d.counter) AS counter, max(s.restored) AS event
		FROM segid.counter_definitions d, segid.counter_standing(d.counter) s
		WHERE s.frozen OR s.restored IS NOT NULL AND NOT s.subscribed
		GROUP BY 1
	)
	SELECT CASE counters WHEN 1 THEN counter END,
		CASE code WHEN 'held' THEN 'critical' ELSE 'warning' END,
		CASE counters WHEN 1 THEN ''
			ELSE format('%s counters, such as "%s", have this: ', counters, counter) END
		|| CASE code
			WHEN 'frozen' THEN 'the counter is frozen, and gives no number'
			WHEN 'held' THEN format('the counter is held after a %s, and gives no number', event)
			ELSE format('the counter goes on after a %s, '
				'and gives again any number that was lost with its row', event) END,
		CASE code WHEN 'restored' THEN 'SELECT * FROM @extschema@.segid_resume();'
			ELSE segid.advice_call('segid_resume', counter, 'nothing_lost => true') END
		|| CASE code WHEN 'frozen' THEN ' -- only if no other server has taken it over'
			ELSE ' -- first move it past any such number with segid_advance_counter' END,
		code
	FROM grouped
$$;
COMMENT ON FUNCTION segid.check_stopped_counters IS
	'internal: counters that are frozen, held or restored';

-- A counter that goes on only has its report cleared. One that has stopped needs nothing_lost,
-- since a past or a margin cannot speak for each of its scopes.
CREATE OR REPLACE FUNCTION segid.resume_counters(
	named text, nothing_lost boolean, dry_run boolean,
	OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	item record;
BEGIN
	FOR item IN
		SELECT d.counter, d.owner, s.*, s.frozen OR s.restored IS NOT NULL AS needed
		FROM segid.counter_definitions d, segid.counter_standing(d.counter) s
		WHERE d.counter = named OR named IS NULL AND (s.frozen OR s.restored IS NOT NULL)
		ORDER BY d.counter
	LOOP
		tag := item.counter;
		detail := CASE WHEN NOT segid.administers(tag) THEN
				format('It belongs to %I. Run segid_resume as that role.', item.owner)
			WHEN item.subscribed AND NOT item.frozen THEN
				'The publisher may still count with it. Run segid_freeze() there, '
				'and wait for that to arrive.'
			WHEN item.frozen AND NOT nothing_lost THEN
				'It is frozen. If no other server counts with it, pass nothing_lost => true.'
			WHEN item.frozen AND item.restored IS NULL AND named IS NULL THEN
				'It was frozen on this server, so another may have taken it over. If not, name it.'
			WHEN item.frozen AND item.restored = 'recovery' AND named IS NULL THEN
				'It was frozen before the failover, so another server may have taken it over. '
				'If not, name it.'
			WHEN item.held AND NOT nothing_lost THEN
				'Move it past any numbers that were lost with segid_advance_counter. '
				'Then name it, with nothing_lost => true.'
			END;
		action := CASE WHEN detail IS NOT NULL THEN 'skipped' WHEN NOT item.needed THEN 'unchanged'
			WHEN dry_run THEN 'would resume' ELSE 'resumed' END;
		PERFORM segid.resume_counter(tag) WHERE action = 'resumed';
		RETURN NEXT;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.resume_counters IS 'internal: the rows of segid_resume for counters';
