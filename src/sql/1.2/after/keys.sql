-- What keeps prefixes' keys from being dropped with the extension, and out of the log.

CREATE EVENT TRIGGER segid_guard_drop ON ddl_command_start
	WHEN TAG IN ('DROP EXTENSION', 'DROP OWNED') EXECUTE FUNCTION segid.guard_drop();
ALTER EVENT TRIGGER segid_guard_drop ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER segid_guard_drop IS
	'refuses to drop the extension without CASCADE while it holds a prefix''s key';

-- This finds keys only after a restore has dropped the extension. See api/drop_guard.c.
SELECT segid.take_keys_back();

-- The library keeps keys out of the log once it is loaded, so these three load it early. See
-- api/key_hiding.c.
CREATE EVENT TRIGGER segid_hide_keys ON ddl_command_start
	WHEN TAG IN ('CREATE SCHEMA', 'CREATE EXTENSION')
	EXECUTE FUNCTION segid.load_library_for_restore();
ALTER EVENT TRIGGER segid_hide_keys ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER segid_hide_keys IS
	'has a restore load the library, which keeps keys out of the log';

CREATE RULE hidden AS ON INSERT TO segid.prefix_keys WHERE segid.load_library() DO INSTEAD NOTHING;
ALTER TABLE segid.prefix_keys ENABLE ALWAYS RULE hidden;
COMMENT ON RULE hidden ON segid.prefix_keys IS
	'never applies; has each INSERT load the library, which keeps keys out of the log';

CREATE INDEX prefix_keys_hidden ON segid.prefix_keys (prefix) WHERE segid.load_library();
COMMENT ON INDEX segid.prefix_keys_hidden IS
	'empty; has each writer load the library, which keeps keys out of the log';
