-- What the counters' tables gain, and what keeps the triggers of numbered tables complete.

CREATE EVENT TRIGGER segid_table_linked ON ddl_command_end
	WHEN TAG IN ('CREATE SCHEMA', 'CREATE TABLE', 'ALTER TABLE')
	EXECUTE FUNCTION segid.table_linked();
COMMENT ON EVENT TRIGGER segid_table_linked IS
	'extends the numbering of a column to a table that is attached or inherits';

CREATE EVENT TRIGGER segid_trigger_created ON ddl_command_end WHEN TAG IN ('CREATE TRIGGER')
	EXECUTE FUNCTION segid.trigger_created();
ALTER EVENT TRIGGER segid_trigger_created ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER segid_trigger_created IS
	'completes the triggers of a numbered column that is restored from a dump of release 1.1';

GRANT SELECT ON segid.numberings TO PUBLIC;

-- A transaction that has drawn a gapless number keeps its lock on the counts, and may go on to read
-- any other table of segid. So wait for those transactions before locking anything else.
--
-- One of them may itself wait for the worker, which cannot raise a count while this request is in
-- the queue. The server does not see that deadlock, so step aside for a moment and try again.
--
-- The numbered tables get new triggers, and are locked first, as their writers do. All the waits of
-- one try share one lock_timeout, so that in a deadlock this script gives way before a writer does.
DO $$
DECLARE
	timeout text := current_setting('lock_timeout');
	numbered regclass[] := ARRAY(
		SELECT DISTINCT n.table_name FROM segid.numberings n JOIN pg_class c ON c.oid = n.table_name
		WHERE c.relkind IN ('r', 'p') AND NOT pg_is_other_temp_schema(c.relnamespace));
	locks text[] := ARRAY(
		SELECT format('LOCK ONLY %s IN SHARE ROW EXCLUSIVE MODE', c.oid::regclass)
		FROM unnest(numbered) top LEFT JOIN pg_partition_tree(top) t ON true
		JOIN pg_class c ON c.oid = coalesce(t.relid, top) AND c.relkind <> 'f'
		ORDER BY top, t.level, c.oid) || 'LOCK segid.counter_numbers'::text;
	command text;
	deadline timestamptz;
BEGIN
	FOR tries_left IN REVERSE 4..0 LOOP
		BEGIN
			deadline := clock_timestamp() + timeout::interval;
			FOREACH command IN ARRAY locks LOOP
				PERFORM set_config('lock_timeout', greatest(1,
					ceil(1000 * extract(epoch FROM deadline - clock_timestamp())))::text, true);
				EXECUTE command;
			END LOOP;
			EXIT;
		EXCEPTION WHEN lock_not_available THEN
			IF tries_left = 0 THEN
				RAISE;
			END IF;
			PERFORM pg_sleep(0.25);
		END;
	END LOOP;
	PERFORM set_config('lock_timeout', timeout, true);
	PERFORM segid.renew_number_triggers(top) FROM unnest(numbered) top;
END
$$;

ALTER TABLE segid.counter_definitions
	ADD COLUMN old_formats text[],
	DROP CONSTRAINT counter_definitions_reset_check,
	ADD CONSTRAINT counter_definitions_reset_check
		CHECK (reset IN ('never', 'hour', 'day', 'week', 'month', 'quarter', 'year'));
COMMENT ON COLUMN segid.counter_definitions.old_formats IS 'earlier formats, whose labels it reads';

-- In the order of NumbersColumn in store/counter_rows.c. In the two numbers, null means zero.
ALTER TABLE segid.counter_numbers
	ADD COLUMN started_after bigint,
	ADD COLUMN corrections bigint,
	ADD COLUMN formats text[];
COMMENT ON COLUMN segid.counter_numbers.started_after IS
	'the numbers up to this one were skipped on purpose, and are no gap';
COMMENT ON COLUMN segid.counter_numbers.corrections IS
	'how often the count was lowered; a subscriber takes a lower count only when this rises';
COMMENT ON COLUMN segid.counter_numbers.formats IS
	'in the row whose period is "dropped": the formats that a dropped counter had';
COMMENT ON TABLE segid.counter_numbers IS
	'how far each scope has counted in each period; a row outlives its counter';

CREATE TRIGGER guard_truncated AFTER TRUNCATE ON segid.counter_numbers
	FOR EACH STATEMENT EXECUTE FUNCTION segid.guard_number();
ALTER TABLE segid.counter_numbers ENABLE ALWAYS TRIGGER guard_truncated;
COMMENT ON TRIGGER guard_truncated ON segid.counter_numbers IS
	'puts the counts back after a TRUNCATE that was replicated';
