-- Raising errors from SQL.

-- Raises an error from a query or an expression, where RAISE cannot be written. Unlike RAISE, it
-- accepts a null detail.
CREATE OR REPLACE FUNCTION segid.refuse(code text, message text, detail text, hint text)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF detail IS NULL THEN
		RAISE EXCEPTION USING ERRCODE = code, MESSAGE = message, HINT = hint;
	END IF;
	RAISE EXCEPTION USING ERRCODE = code, MESSAGE = message, DETAIL = detail, HINT = hint;
END
$$;
COMMENT ON FUNCTION segid.refuse IS 'internal: raises an error';

CREATE OR REPLACE FUNCTION segid.require_fresh_snapshots(caller text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT segid.refuse('invalid_transaction_state',
		format('%s cannot run in a %s transaction', caller, upper(level)),
		'It would miss the rows that were committed after the transaction began.',
			'Run it after BEGIN ISOLATION LEVEL READ COMMITTED.')
	FROM current_setting('transaction_isolation') level
	WHERE level IN ('repeatable read', 'serializable')
$$;
COMMENT ON FUNCTION segid.require_fresh_snapshots IS
	'internal: refuses an isolation level that hides committed rows';
