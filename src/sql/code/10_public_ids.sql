-- Public IDs.

-- This also requires EXECUTE on segid_create, so that one grant allows both tags and prefixes.
CREATE OR REPLACE FUNCTION @extschema@.segid_create_prefix(
	prefix text, key bytea DEFAULT NULL, if_not_exists boolean DEFAULT false
) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_create_prefix(text, bytea, boolean) IS
	'creates a prefix for public IDs, with a random key unless it is given one';

CREATE OR REPLACE FUNCTION @extschema@.segid_public(prefix text, id bigint) RETURNS text
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION @extschema@.segid_public(text, bigint) IS
	'an ID as text that hides its size and order, such as ord_7k3m9q2xw4hb5c';

CREATE OR REPLACE FUNCTION @extschema@.segid_parse(prefix text, public_id text) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION @extschema@.segid_parse(text, text) IS
	'reverses segid_public; null for anything that is not an ID with that prefix';
