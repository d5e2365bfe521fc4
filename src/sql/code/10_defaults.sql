-- Questions about column defaults and their types.

CREATE OR REPLACE FUNCTION segid.columns_of(
	wanted text, OUT tag text, OUT table_name regclass, OUT column_name name, OUT type_max bigint
) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'segid_list_columns' LANGUAGE C STABLE STRICT PARALLEL SAFE ROWS 1;
COMMENT ON FUNCTION segid.columns_of IS
	'internal: one tag''s rows of segid.columns, without reading every default';

CREATE OR REPLACE FUNCTION segid.type_max(type oid, modifier integer) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_largest_id' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION segid.type_max IS
	'internal: the largest ID that a type or domain holds; null unless it is a kind of number';

CREATE OR REPLACE FUNCTION segid.serial_name(relation regclass, attribute name) RETURNS text
	AS 'MODULE_PATHNAME', 'segid_serial_name' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.serial_name IS
	'internal: the name that the server would give the sequence of a serial column';
