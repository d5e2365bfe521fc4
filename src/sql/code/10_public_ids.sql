-- Public IDs.

-- This also requires EXECUTE on segid_create, so that one grant allows both tags and prefixes.
CREATE OR REPLACE FUNCTION @extschema@.segid_create_prefix(
	prefix text, key bytea DEFAULT NULL, if_not_exists boolean DEFAULT false
) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_create_prefix(text, bytea, boolean) IS
	'creates a prefix for public IDs, with a random key unless it is given one';

CREATE OR REPLACE FUNCTION segid.public_support(internal) RETURNS internal
	AS 'MODULE_PATHNAME', 'segid_public_support' LANGUAGE C STRICT;
COMMENT ON FUNCTION segid.public_support IS 'internal: lets a search by public ID use an index';

CREATE OR REPLACE FUNCTION @extschema@.segid_public(prefix text, id bigint) RETURNS text
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 20
	SUPPORT segid.public_support;
COMMENT ON FUNCTION @extschema@.segid_public(text, bigint) IS
	'an ID as text that hides its size and order, such as ord_7k3m9q2xw4hb5c';

CREATE OR REPLACE FUNCTION @extschema@.segid_parse(prefix text, public_id text) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION @extschema@.segid_parse(text, text) IS
	'reverses segid_public; null for anything that is not an ID with that prefix';

-- The planner puts these two in place of a comparison with segid_public: see api/public_lookup.c.
CREATE OR REPLACE FUNCTION segid.public_inverse(prefix text, public_id text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_public_inverse' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION segid.public_inverse IS
	'internal: the ID for which segid_public gives exactly this text, or null';

CREATE OR REPLACE FUNCTION segid.public_inverses(prefix text, public_ids text[]) RETURNS bigint[]
	AS 'MODULE_PATHNAME', 'segid_public_inverses' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION segid.public_inverses IS
	'internal: the IDs for which segid_public gives exactly one of these texts';
