-- What keeps prefixes' keys from being dropped with the extension, and out of the log.

CREATE EVENT TRIGGER segid_guard_drop ON ddl_command_start
	WHEN TAG IN ('DROP EXTENSION', 'DROP OWNED') EXECUTE FUNCTION segid.guard_drop();
ALTER EVENT TRIGGER segid_guard_drop ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER segid_guard_drop IS
	'refuses to drop the extension without CASCADE while it holds a prefix''s key';

-- This writes rows only in a restore with --clean. See api/drop_guard.c.
SELECT segid.put_back_keys();

CREATE INDEX prefix_keys_hidden ON segid.prefix_keys (prefix) WHERE segid.load_library();
COMMENT ON INDEX segid.prefix_keys_hidden IS
	'empty; has each writer load the library, which keeps keys out of the log';
