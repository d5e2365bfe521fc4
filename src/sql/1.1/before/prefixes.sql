-- The prefixes of public IDs. src/store reads these columns by position.

CREATE TABLE segid.prefixes (
	prefix text COLLATE "C" PRIMARY KEY CHECK (prefix ~ '^[a-z]([a-z0-9_]{0,30}[a-z0-9])?$'),
	owner name NOT NULL
);
COMMENT ON TABLE segid.prefixes IS
	'the prefixes of public IDs; change them with segid_create_prefix and segid_drop';

CREATE TABLE segid.prefix_keys (
	prefix text COLLATE "C" PRIMARY KEY,
	key bytea NOT NULL CHECK (octet_length(key) IN (16, 24, 32))
);
COMMENT ON TABLE segid.prefix_keys IS
	'each prefix''s key; it outlives the prefix and never changes';

SELECT pg_catalog.pg_extension_config_dump('segid.prefixes', '');
SELECT pg_catalog.pg_extension_config_dump('segid.prefix_keys', '');
