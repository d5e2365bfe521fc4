-- segid_guard and segid_unguard. They run as the caller. store/guards.c reads the triggers back.

CREATE OR REPLACE FUNCTION segid.source_named(name text) RETURNS regclass
	AS 'MODULE_PATHNAME', 'segid_source_named' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.source_named IS 'internal: the sequence of that name, or null for a tag';

CREATE OR REPLACE FUNCTION segid.guard_changed(guarded regclass, newcomer regclass) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_guard_changed' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.guard_changed IS
	'internal: tells shared memory of a table''s guards, and of a sequence that gets its first';

CREATE OR REPLACE FUNCTION segid.guard_event() RETURNS event_trigger
	AS 'MODULE_PATHNAME', 'segid_guard_event' LANGUAGE C;
COMMENT ON FUNCTION segid.guard_event IS
	'internal: notices a new child of a guarded table, and a restart of its sequence';

-- Locks a table of the caller's, with its partitions and children, and lists those that need
-- triggers of their own. A partition gets copies of its table's.
CREATE OR REPLACE FUNCTION segid.lock_for_guard(relation regclass, attribute name)
RETURNS SETOF regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM segid.require_fresh_snapshots('a change of a guard');
	PERFORM segid.lock_for_numbering(relation, attribute);
	RETURN QUERY
	WITH RECURSIVE tree (member) AS (
		SELECT relation::oid
		UNION
		SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = member
		WHERE (SELECT relkind FROM pg_class WHERE oid = relation) = 'r'
			AND (SELECT relkind FROM pg_class WHERE oid = inhrelid) = 'r'
	)
	SELECT member::regclass FROM tree;
END
$$;
COMMENT ON FUNCTION segid.lock_for_guard IS 'internal: keeps writers out of the caller''s table';

-- Returns the one source that a column's default, identity or present guard names.
CREATE OR REPLACE FUNCTION segid.source_of_column(
	relation regclass, attribute name, OUT tag text, OUT sequence regclass
)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	WITH drawn (tag, sequence) AS (
		SELECT c.tag, NULL::regclass FROM segid.columns c
		WHERE (c.table_name, c.column_name) = (relation, attribute) AND c.type_max IS NOT NULL
		UNION
		SELECT NULL, u.sequence FROM segid.sequence_uses(relation) u
		WHERE u.column_name = attribute AND u.direct AND u.sequence IS NOT NULL
	)
	SELECT * INTO tag, sequence FROM drawn
	UNION ALL
	SELECT g.tag, g.sequence FROM segid.guarded_columns g
	WHERE (g.table_name, g.column_name) = (relation, attribute) AND NOT EXISTS (TABLE drawn);
END
$$;
COMMENT ON FUNCTION segid.source_of_column IS 'internal: the tag or the sequence of a column';

-- Raises an error with the first reason why a column cannot be guarded for this source.
CREATE OR REPLACE FUNCTION segid.require_guardable(
	target pg_attribute, tag text, sequence regclass, grace interval
) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	owner oid := (SELECT relowner FROM pg_class WHERE oid = target.attrelid);
BEGIN
	PERFORM segid.refuse(code, format('cannot guard column "%s" of table %s: %s',
		target.attname, target.attrelid::regclass, reason), NULL, hint)
	FROM (
		SELECT * FROM (VALUES
			((grace BETWEEN '0' AND '1 day') IS NOT TRUE,
				'invalid_parameter_value', 'grace must be between 0 and 1 day',
				'Give the longest time that a writer takes to store an ID.'),
			(segid.type_max(target.atttypid, -1) IS NULL,
				'datatype_mismatch', 'it does not hold integers',
				'Name the column that stores the ID as a number.'),
			(target.attgenerated = 'v',
				'feature_not_supported', 'it is a virtual column',
				'Name the column that it is made from.'),
			(tag IS NULL AND sequence IS NULL,
				'invalid_parameter_value', 'its default does not tell where its IDs come from',
				'Give the tag or the sequence as name.'),
			(tag IS NOT NULL AND NOT EXISTS (
				SELECT FROM segid.tags t WHERE t.tag = require_guardable.tag),
				'undefined_object', format('there is no tag or sequence "%s"', tag),
				'Check the name, and the search path for a sequence.'),
			(EXISTS (SELECT FROM pg_sequence
				WHERE seqrelid = sequence AND (seqcycle OR seqincrement < 0)),
				'object_not_in_prerequisite_state', 'its sequence descends or cycles',
				'Change it with ALTER SEQUENCE.'),
			(EXISTS (SELECT FROM pg_class WHERE oid = sequence AND relpersistence = 'u'),
				'object_not_in_prerequisite_state',
				'its sequence is unlogged, so a crash would set it back',
				'Change it with ALTER SEQUENCE ... SET LOGGED.'),
			(NOT has_sequence_privilege(owner, sequence, 'SELECT, USAGE, UPDATE'),
				'insufficient_privilege', 'its owner has no right on the sequence',
				'Grant that role USAGE on the sequence.')
		) checks (failed, code, reason, hint)
		WHERE failed LIMIT 1
	) first_failure;

	-- A guard delays every consumer of the tag by its grace.
	IF NOT segid.may_draw(tag, owner)
		AND NOT segid.may_draw(tag, quote_ident(current_user)::regrole) THEN
		RAISE EXCEPTION 'permission denied for tag "%"', tag
			USING ERRCODE = 'insufficient_privilege', HINT = 'Its owner can call segid_grant.';
	END IF;
END
$$;
COMMENT ON FUNCTION segid.require_guardable IS 'internal: refuses a guard that could not work';

-- Drops the triggers of a column's guard, and returns whether there were any.
CREATE OR REPLACE FUNCTION segid.drop_guard_triggers(relation regclass, attribute name)
RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	trigger_name name;
BEGIN
	FOR trigger_name IN
		WITH own AS (
			SELECT t.tgname FROM segid.guards_of(relation) g JOIN pg_trigger t ON t.oid = g.trigger
			WHERE g.attnum = (segid.require_column(relation, attribute)).attnum
		)
		SELECT tgname FROM pg_trigger
		WHERE tgrelid = relation AND tgfoid = 'segid.horizon_guard'::regproc AND tgname IN (
			SELECT regexp_replace(tgname, '_[a-z]+$', suffix)
			FROM own, unnest(ARRAY[E'\\&', '_start', '_truncate']) suffix)
	LOOP
		EXECUTE format('DROP TRIGGER %I ON %s', trigger_name, relation);
	END LOOP;
	RETURN FOUND;
END
$$;
COMMENT ON FUNCTION segid.drop_guard_triggers IS 'internal: removes one table''s guard of a column';

-- The UPDATE trigger names no column, since another trigger may change one that the statement does
-- not. The DELETE trigger tells a row that moves between partitions from a new one.
CREATE OR REPLACE FUNCTION segid.add_guard_triggers(
	relation regclass, attribute name, tag text, sequence regclass, grace interval
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	source text :=
		coalesce(quote_literal(tag) || '::text', quote_nullable(sequence) || '::regclass');
	admit text := format('segid.admit_row(%s, NEW.%I::bigint, NEW.tableoid)', source, attribute);
	prefix text := 'segid_guard_' || (
		SELECT coalesce(max(substring(tgname FROM '^segid_guard_(\d{1,9})')::integer), 0) + 1
		FROM pg_trigger WHERE tgrelid = relation);
	command text;
BEGIN
	FOR command IN
		SELECT format('CREATE TRIGGER %I %s ON %s FOR EACH %s '
			'EXECUTE FUNCTION segid.horizon_guard(%L)', prefix || suffix, event, relation,
			coalesce('ROW WHEN (' || condition || ')', 'STATEMENT'),
			trim_scale(extract(epoch FROM grace)))
		FROM (VALUES
			(true, '_insert', 'AFTER INSERT', admit),
			(true, '_update', 'AFTER UPDATE',
				format('OLD.%I IS DISTINCT FROM NEW.%1$I AND %s', attribute, admit)),
			((SELECT relkind = 'p' FROM pg_class WHERE oid = relation), '_move', 'AFTER DELETE',
				format('segid.note_removal(%s, OLD.%I::bigint, OLD.tableoid)', source, attribute)),
			(tag IS NULL, '_start', 'BEFORE INSERT OR TRUNCATE', NULL),
			(tag IS NULL, '_truncate', 'AFTER TRUNCATE', NULL)
		) triggers (needed, suffix, event, condition)
		WHERE needed
	LOOP
		EXECUTE command;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.add_guard_triggers IS 'internal: makes one table''s guard of a column';

CREATE OR REPLACE FUNCTION segid.guard_column(
	relation regclass, attribute name, tag text, sequence regclass, grace interval
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	members regclass[] := ARRAY(SELECT segid.lock_for_guard(relation, attribute));
	member regclass;
	newcomer regclass;
BEGIN
	IF sequence IS NOT NULL THEN
		tag := NULL;
	ELSIF tag IS NULL THEN
		SELECT s.tag, s.sequence INTO tag, sequence
		FROM segid.source_of_column(relation, attribute) s;
	END IF;
	PERFORM segid.require_guardable(segid.require_column(relation, attribute),
		tag, sequence, grace);
	IF sequence IS NOT NULL AND NOT EXISTS (
		SELECT FROM pg_depend d JOIN pg_trigger t ON (t.tableoid, t.oid) = (d.classid, d.objid)
		WHERE (d.refclassid, d.refobjid) = ('pg_class'::regclass, sequence)
			AND t.tgfoid = 'segid.horizon_guard'::regproc
	) THEN
		newcomer := sequence;
	END IF;
	FOREACH member IN ARRAY members LOOP
		PERFORM segid.drop_guard_triggers(member, attribute);

		-- A table that was guarded before it became a partition has triggers of the same names.
		PERFORM segid.drop_guard_triggers(relid, attribute)
		FROM pg_partition_tree(member) WHERE level > 0;
		PERFORM segid.add_guard_triggers(member, attribute, tag, sequence, grace);
	END LOOP;
	PERFORM segid.guard_changed(relation, newcomer);
END
$$;
COMMENT ON FUNCTION segid.guard_column IS 'internal: segid_guard, once its name is looked up';

-- Called by an event trigger when a table has become an inheritance child of a guarded one. A
-- foreign table gets no triggers, since they would not see its rows.
CREATE OR REPLACE FUNCTION segid.guard_child(parent regclass, child regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
	PERFORM segid.add_guard_triggers(heir, column_name, tag, sequence,
		make_interval(secs => grace_seconds))
	FROM (
		SELECT DISTINCT a.attname AS column_name, g.tag, g.sequence, g.grace_seconds, heir
		FROM segid.guards_of(parent) g
		JOIN pg_attribute a ON (a.attrelid, a.attnum) = (parent, g.attnum)
		CROSS JOIN segid.heirs(child) heir
		WHERE (SELECT relkind FROM pg_class WHERE oid = heir) = 'r' AND NOT EXISTS (
			SELECT FROM segid.guards_of(heir) own
			WHERE own.attnum = (segid.require_column(heir, a.attname)).attnum
				AND (own.tag, own.sequence) IS NOT DISTINCT FROM (g.tag, g.sequence))
	) missing;
END
$$;
COMMENT ON FUNCTION segid.guard_child IS 'internal: extends a table''s guards to a new child';

-- It has no search path of its own, so that it finds a sequence where the caller would.
CREATE OR REPLACE FUNCTION @extschema@.segid_guard(
	"table" regclass, "column" name, name text DEFAULT NULL, grace interval DEFAULT '10 s'
) RETURNS void
LANGUAGE sql VOLATILE PARALLEL UNSAFE
BEGIN ATOMIC
	SELECT segid.guard_column($1, $2, $3, segid.source_named($3), $4);
END;
COMMENT ON FUNCTION @extschema@.segid_guard(regclass, name, text, interval) IS
	'makes the horizon safe for a column''s rows, wherever their IDs come from';

CREATE OR REPLACE FUNCTION @extschema@.segid_unguard("table" regclass, "column" name)
RETURNS void
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	members regclass[] := ARRAY(SELECT segid.lock_for_guard("table", "column"));
BEGIN
	PERFORM segid.guard_changed("table", NULL) FROM segid.guards_of("table") g
	WHERE g.attnum = (segid.require_column("table", "column")).attnum;
	IF NOT FOUND THEN
		RAISE EXCEPTION 'column "%" of table % has no guard', "column", "table"
			USING ERRCODE = 'object_not_in_prerequisite_state';
	END IF;
	PERFORM segid.drop_guard_triggers(member, "column") FROM unnest(members) member;
END
$$;
COMMENT ON FUNCTION @extschema@.segid_unguard(regclass, name) IS 'undoes segid_guard';
