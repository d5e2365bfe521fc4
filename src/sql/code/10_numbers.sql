-- Scrambled and readable numbers.

CREATE OR REPLACE FUNCTION @extschema@.segid_scramble(
	id bigint, key bytea, digits integer DEFAULT 12, tweak bytea DEFAULT ''
)
	RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION @extschema@.segid_scramble(bigint, bytea, integer, bytea) IS
	'maps an ID one-to-one to an unguessable number of at most that many digits (FF1 with AES)';

CREATE OR REPLACE FUNCTION @extschema@.segid_unscramble(
	id bigint, key bytea, digits integer DEFAULT 12, tweak bytea DEFAULT ''
)
	RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION @extschema@.segid_unscramble(bigint, bytea, integer, bytea) IS
	'reverses segid_scramble, given the same key, digits and tweak';

CREATE OR REPLACE FUNCTION @extschema@.segid_format(
	id bigint, template text, at timestamptz DEFAULT pg_catalog.now(), time_zone text DEFAULT 'UTC'
)
	RETURNS text
	AS 'MODULE_PATHNAME' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION @extschema@.segid_format(bigint, text, timestamptz, text) IS
	'writes an ID into a template such as SO-{YYYYMMDD}-{id:8}';
