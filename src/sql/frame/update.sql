-- An update script. make joins it from the files in src/sql/.

-- complain if script is sourced in psql, rather than via ALTER EXTENSION
\echo Use "ALTER EXTENSION segid UPDATE" to load this file. \quit

-- While this script waits for a lock, draws and readers queue behind it, so it gives up early. The
-- wait is shorter than the default deadlock_timeout, so that in a deadlock the script gives way.
-- frame/end.sql puts the setting back for the rest of the caller's transaction.
SELECT pg_catalog.set_config('segid_script.lock_timeout',
	pg_catalog.current_setting('lock_timeout'), true);
SET LOCAL lock_timeout = '500ms';
