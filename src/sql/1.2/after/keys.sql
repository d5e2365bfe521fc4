-- The guard that keeps prefixes' keys from being dropped with the extension.

CREATE EVENT TRIGGER segid_guard_drop ON ddl_command_start
	WHEN TAG IN ('DROP EXTENSION', 'DROP OWNED') EXECUTE FUNCTION segid.guard_drop();
ALTER EVENT TRIGGER segid_guard_drop ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER segid_guard_drop IS
	'refuses to drop the extension without CASCADE while it holds a prefix''s key';
