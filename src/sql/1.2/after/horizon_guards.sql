-- What guards need besides their functions.

-- The health checks run as their caller, and read this. It shows no more than pg_trigger does.
GRANT SELECT ON segid.guarded_columns TO PUBLIC;

CREATE EVENT TRIGGER segid_horizon_before ON ddl_command_start
	WHEN TAG IN ('ALTER SEQUENCE', 'ALTER TABLE')
	EXECUTE FUNCTION segid.guard_event();
ALTER EVENT TRIGGER segid_horizon_before ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER segid_horizon_before IS
	'notes where a guarded sequence stands before it is restarted';

CREATE EVENT TRIGGER segid_horizon_after ON ddl_command_end
	WHEN TAG IN ('ALTER SEQUENCE', 'ALTER TABLE', 'CREATE SCHEMA', 'CREATE TABLE', 'CREATE TRIGGER')
	EXECUTE FUNCTION segid.guard_event();
ALTER EVENT TRIGGER segid_horizon_after ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER segid_horizon_after IS
	'extends a guard to a new child table, and keeps its sequence from going back';
