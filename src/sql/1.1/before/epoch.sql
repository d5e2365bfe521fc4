-- An epoch in milliseconds since 1970. An overload that took a plain bigint would make a call with
-- a quoted date ambiguous. This type counts as a date, among which timestamptz is preferred.

CREATE TYPE segid.epoch_ms;
CREATE FUNCTION segid.epoch_ms_in(cstring) RETURNS segid.epoch_ms
	AS 'int8in' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION segid.epoch_ms_out(segid.epoch_ms) RETURNS cstring
	AS 'int8out' LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE;
CREATE TYPE segid.epoch_ms (
	INPUT = segid.epoch_ms_in, OUTPUT = segid.epoch_ms_out, LIKE = bigint, CATEGORY = 'D');
CREATE CAST (bigint AS segid.epoch_ms) WITHOUT FUNCTION AS IMPLICIT;

COMMENT ON TYPE segid.epoch_ms IS 'internal: lets segid_create_snowflake take a bigint epoch';
COMMENT ON FUNCTION segid.epoch_ms_in IS 'internal: reads segid.epoch_ms';
COMMENT ON FUNCTION segid.epoch_ms_out IS 'internal: writes segid.epoch_ms';
COMMENT ON CAST (bigint AS segid.epoch_ms) IS 'internal: takes a bigint as milliseconds';
