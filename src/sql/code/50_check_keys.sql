-- Health check: the event trigger that guards prefixes' keys is disabled.

CREATE OR REPLACE FUNCTION segid.check_keys() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT NULL, 'warning',
		format('event trigger %I is not always enabled, so DROP EXTENSION could erase keys',
			evtname),
		format('ALTER EVENT TRIGGER %I ENABLE ALWAYS;', evtname), 'guard_disabled'
	FROM pg_event_trigger WHERE evtfoid = 'segid.guard_drop'::regproc AND evtenabled <> 'A'
$$;
COMMENT ON FUNCTION segid.check_keys IS 'internal: the guard of the keys, if it is disabled';
