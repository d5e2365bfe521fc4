-- What the library tells SQL about leaps. src/store/leap.c and obstacle.c have the rules.

CREATE OR REPLACE FUNCTION segid.after_restore(tag text) RETURNS text
	AS 'MODULE_PATHNAME', 'segid_tag_after_restore' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.after_restore IS 'internal: what a restore would do to a tag';

CREATE OR REPLACE FUNCTION segid.cannot_leap(tag text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_tag_cannot_leap' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.cannot_leap IS
	'internal: whether a restore would stop a tag that has no fence and no hold';

CREATE OR REPLACE FUNCTION segid.notice_stop(tag text) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_tag_notice_stop' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.notice_stop IS 'internal: tells the user if a tag cannot leap';

CREATE OR REPLACE FUNCTION segid.leap_state(tag text) RETURNS text
	AS 'MODULE_PATHNAME', 'segid_tag_leap_state' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.leap_state IS
	'internal: whether a tag''s leap is due, overdue, leapt or needless; else null';

CREATE OR REPLACE FUNCTION segid.leap_plan(tag text, OUT obstacle text, OUT past bigint)
	AS 'MODULE_PATHNAME', 'segid_tag_leap_plan' LANGUAGE C VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.leap_plan IS
	'internal: why segid_leap must skip a tag, or else where it would go';

CREATE OR REPLACE FUNCTION segid.this_directory() RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_this_directory' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION segid.this_directory IS
	'internal: a number that a copy of the data directory does not share';

CREATE OR REPLACE FUNCTION segid.may_be_behind(lineage text) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_may_be_behind' LANGUAGE C STABLE PARALLEL SAFE;
COMMENT ON FUNCTION segid.may_be_behind IS
	'internal: whether a row has been through an event after which tags leap';

CREATE OR REPLACE FUNCTION segid.subscription_changes() RETURNS event_trigger
	AS 'MODULE_PATHNAME', 'segid_subscription_changes' LANGUAGE C;
COMMENT ON FUNCTION segid.subscription_changes IS
	'internal: makes the tags that fill subscribed tables leap before they next draw';
