-- The type with which a row refers to a role. api/roles.c says how it differs from regrole.

CREATE TYPE segid.role;
CREATE FUNCTION segid.role_in(cstring) RETURNS segid.role
	AS 'MODULE_PATHNAME', 'segid_role_in' LANGUAGE C STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION segid.role_out(segid.role) RETURNS cstring
	AS 'MODULE_PATHNAME', 'segid_role_out' LANGUAGE C STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION segid.role_recv(internal) RETURNS segid.role
	AS 'MODULE_PATHNAME', 'segid_role_recv' LANGUAGE C STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION segid.role_send(segid.role) RETURNS bytea
	AS 'MODULE_PATHNAME', 'segid_role_send' LANGUAGE C STABLE STRICT PARALLEL SAFE;
CREATE TYPE segid.role (
	INPUT = segid.role_in, OUTPUT = segid.role_out, RECEIVE = segid.role_recv,
	SEND = segid.role_send, LIKE = bytea
);

COMMENT ON TYPE segid.role IS 'a role, shown by its present name; empty if it was dropped';
COMMENT ON FUNCTION segid.role_in IS 'internal: reads a segid.role from text';
COMMENT ON FUNCTION segid.role_out IS 'internal: writes a segid.role as text';
COMMENT ON FUNCTION segid.role_recv IS 'internal: reads a segid.role in binary format';
COMMENT ON FUNCTION segid.role_send IS 'internal: writes a segid.role in binary format';

-- The stored bytes are compared, so that whole rows still work in DISTINCT and EXCEPT.
DO $$
DECLARE
	name text;
	operator text;
	commutator text;
BEGIN
	FOR name, operator, commutator IN
		VALUES ('lt', '<', '>'), ('le', '<=', '>='), ('eq', '=', '='), ('ge', '>=', '<='),
			('gt', '>', '<'), ('cmp', NULL, NULL)
	LOOP
		EXECUTE format('CREATE FUNCTION segid.role_%s(segid.role, segid.role) RETURNS %s AS %L '
			'LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE', name,
			CASE WHEN operator IS NULL THEN 'integer' ELSE 'boolean' END, 'bytea' || name);
		EXECUTE format('COMMENT ON FUNCTION segid.role_%s IS %L', name,
			'internal: compares two values of segid.role');
		CONTINUE WHEN operator IS NULL;
		EXECUTE format('CREATE OPERATOR segid.%s (FUNCTION = segid.role_%s, '
			'LEFTARG = segid.role, RIGHTARG = segid.role, COMMUTATOR = OPERATOR(segid.%s), '
			'RESTRICT = %4$ssel, JOIN = %4$sjoinsel%5$s)', operator, name, commutator,
			CASE name WHEN 'eq' THEN name ELSE 'scalar' || name END,
			CASE name WHEN 'eq' THEN ', MERGES' END);
		EXECUTE format('COMMENT ON OPERATOR segid.%s (segid.role, segid.role) IS %L', operator,
			'internal: compares two values of segid.role');
	END LOOP;
END
$$;
CREATE OPERATOR CLASS segid.role_ops DEFAULT FOR TYPE segid.role USING btree AS
	OPERATOR 1 segid.<, OPERATOR 2 segid.<=, OPERATOR 3 segid.=, OPERATOR 4 segid.>=,
	OPERATOR 5 segid.>, FUNCTION 1 segid.role_cmp(segid.role, segid.role);
COMMENT ON OPERATOR CLASS segid.role_ops USING btree IS 'internal: sorts values of segid.role';
COMMENT ON OPERATOR FAMILY segid.role_ops USING btree IS 'internal: sorts values of segid.role';
