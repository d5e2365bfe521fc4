-- segid_attach and segid_detach. They run as the caller; src/api/attach.c converts each column.

-- Checks the arguments, and finds the tables and sequences to work on. With neither a target nor a
-- schema, that is the whole database.
CREATE OR REPLACE FUNCTION segid.conversion_scope(
	verb text, target regclass, schema text, OUT tables regclass[], OUT sequences regclass[]
)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	kind "char" := (SELECT relkind FROM pg_class WHERE oid = target);
	namespace oid := (SELECT oid FROM pg_namespace WHERE nspname = schema);
BEGIN
	IF target IS NOT NULL AND schema IS NOT NULL THEN
		PERFORM segid.refuse('invalid_parameter_value', 'target and schema cannot both be given',
			NULL, format('Write segid_%s(''sales.orders''), or give only the schema.', verb));
	ELSIF target IS NOT NULL AND kind IN ('r', 'p', 'f', 'v', 'S') IS NOT TRUE THEN
		PERFORM segid.refuse('wrong_object_type', format('cannot %s %s', verb, target),
			'It is neither a table nor a sequence.', 'Name a table or a sequence.');
	END IF;

	IF target IS NULL THEN
		-- A schema is named as it is stored, or else as it is written in SQL.
		IF namespace IS NULL THEN
			namespace := schema::regnamespace;
		END IF;
		SELECT array_agg(oid) FILTER (WHERE relkind IN ('r', 'p', 'f', 'v')),
			array_agg(oid) FILTER (WHERE relkind = 'S')
		INTO tables, sequences
		FROM pg_class
		WHERE relpersistence <> 't' AND (schema IS NULL OR relnamespace = namespace);
	ELSIF kind = 'S' THEN
		tables := ARRAY(SELECT segid.sequence_tables(target));
		sequences := ARRAY[target];
	ELSE
		tables := ARRAY[target];
	END IF;

	tables := ARRAY(
		WITH RECURSIVE tree (relation) AS (
			SELECT unnest(tables)::oid
			UNION
			SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = relation))
			FROM tree
		)
		SELECT relation FROM tree
		WHERE NOT (SELECT pg_is_other_temp_schema(relnamespace) FROM pg_class WHERE oid = relation)
	);
END
$$;
COMMENT ON FUNCTION segid.conversion_scope IS
	'internal: the tables, with their children, and the sequences that a target or a schema names';

-- Lists the columns in the order in which they are converted. Those of the target come first
-- ("inside"), each identity before its partitions. Then come the other columns that share their
-- sequences, and the sequences that no column draws from.
CREATE OR REPLACE FUNCTION segid.conversion_columns(
	verb text, target regclass, schema text,
	OUT table_name regclass, OUT column_name name, OUT sequence regclass, OUT inside boolean,
	OUT pending boolean, OUT identity text, OUT root regclass
) RETURNS SETOF record
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET jit = off AS $$
	WITH scope AS MATERIALIZED (
		SELECT * FROM segid.conversion_scope(verb, target, schema)
	), named AS MATERIALIZED (
		SELECT t, u.* FROM scope, unnest(scope.tables) t, segid.sequence_uses(t) u
		WHERE (target = ANY (scope.sequences) AND u.sequence IS DISTINCT FROM target) IS NOT TRUE
	), sequences (s) AS MATERIALIZED (
		SELECT unnest(sequences) FROM scope UNION SELECT sequence FROM named
	), others AS MATERIALIZED (
		SELECT t, u.*
		FROM (
			SELECT s, t FROM sequences, segid.sequence_tables(s) t
			EXCEPT SELECT sequence, t FROM named
		) o
		JOIN segid.sequence_uses(t) u ON u.sequence = s
	), uses AS MATERIALIZED (
		SELECT *, true AS inside FROM named UNION ALL SELECT *, false FROM others
	)
	SELECT * FROM (
		SELECT t, column_name, min(sequence)::regclass, bool_or(inside) AS inside,
			bool_or(served = (verb = 'detach')), min(identity), min(root)::regclass AS root
		FROM uses GROUP BY t, column_name
		UNION ALL
		SELECT NULL, NULL, s, false, verb = 'attach', NULL, NULL
		FROM (SELECT s FROM sequences EXCEPT SELECT sequence FROM uses) unused
	) c
	ORDER BY NOT inside, coalesce(root, t), column_name, t <> root, t, 3
$$;
COMMENT ON FUNCTION segid.conversion_columns IS
	'internal: what segid_attach or segid_detach reports on; "pending" if it is not yet converted';

-- Says why a row "c" of segid.conversion_columns is skipped, or returns null. The C functions that
-- convert a column may still find a reason of their own, once they have locked its table.
CREATE OR REPLACE FUNCTION segid.conversion_obstacle(
	c record, verb text, identities boolean
) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN CASE
		WHEN NOT c.pending THEN NULL
		WHEN c.table_name IS NULL THEN
			'no default is bound to it: turn on segid.serve_sequences to serve its callers'
		WHEN NOT c.inside THEN
			format('it shares the sequence, but is outside the target: %s the sequence', verb)
		WHEN verb <> 'attach' THEN NULL
		WHEN c.sequence IS NULL THEN
			'the default finds its sequence only when it runs: turn on segid.serve_sequences'
		WHEN (SELECT seqcycle OR seqincrement < 0 FROM pg_sequence WHERE seqrelid = c.sequence)
			THEN 'the sequence cycles or descends, so the server''s nextval would serve it'
		WHEN c.root IS NOT NULL AND c.identity = 'always' THEN
			'a default cannot refuse values as GENERATED ALWAYS does: turn on segid.serve_sequences'
		WHEN c.root IS NOT NULL AND NOT identities THEN
			'it is an identity column: pass identity => true to make it a serial'
		END;
END
$$;
COMMENT ON FUNCTION segid.conversion_obstacle IS
	'internal: why segid_attach or segid_detach skips a column, or null';

-- Converts each column, and returns a row about it. "verb" is attach or detach. An identity is
-- converted together with its partitions, whose rows follow and repeat its outcome.
CREATE OR REPLACE FUNCTION segid.convert_columns(
	verb text, target regclass, schema text, identities boolean, dry_run boolean,
	OUT table_name regclass, OUT column_name name, OUT sequence regclass, OUT action text,
	OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	attach CONSTANT boolean := verb = 'attach';
	c record;
	obstacle text;
	last_root regclass;
	last_column name;
	root_obstacle text;
BEGIN
	IF identities IS NULL OR dry_run IS NULL THEN
		PERFORM segid.refuse('invalid_parameter_value', 'identity and dry_run must not be null',
			NULL, 'Give true or false, or leave the argument out.');
	END IF;

	FOR c IN SELECT * FROM segid.conversion_columns(verb, target, schema) LOOP
		CONTINUE WHEN NOT c.pending AND NOT (c.inside AND attach);
		SELECT c.table_name, c.column_name, c.sequence, NULL
		INTO table_name, column_name, sequence, detail;

		obstacle := segid.conversion_obstacle(c, verb, identities);
		IF obstacle IS NOT NULL OR NOT c.pending THEN
			NULL;
		ELSIF c.root IS NULL THEN
			obstacle := segid.convert_default(c.table_name, c.column_name, attach, dry_run);
			IF c.identity IS NOT NULL THEN
				detail := 'the column does not own the sequence, so it becomes no identity column';
			END IF;
		ELSE
			IF c.root = c.table_name THEN
				root_obstacle := segid.convert_identity(c.root, c.column_name, attach, dry_run);
				last_root := c.root;
				last_column := c.column_name;
			END IF;
			obstacle := CASE WHEN (c.root, c.column_name) = (last_root, last_column)
				THEN root_obstacle
				ELSE format('the identity is that of %s: %s that table', c.root, verb) END;
			detail := format('%s GENERATED %s AS IDENTITY',
				CASE WHEN attach THEN 'a serial in place of' ELSE 'again' END, upper(c.identity));
		END IF;

		action := CASE WHEN obstacle IS NOT NULL THEN 'skipped'
			WHEN c.pending THEN verb || 'ed' ELSE 'unchanged' END;
		detail := coalesce(obstacle, detail);
		RETURN NEXT;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.convert_columns IS 'internal: segid_attach and segid_detach';

CREATE OR REPLACE FUNCTION @extschema@.segid_attach(
	target regclass DEFAULT NULL, schema text DEFAULT NULL, identity boolean DEFAULT false,
	dry_run boolean DEFAULT false,
	OUT table_name regclass, OUT column_name name, OUT sequence regclass, OUT action text,
	OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM segid.convert_columns('attach', target, schema, identity, dry_run)
$$;
COMMENT ON FUNCTION @extschema@.segid_attach(regclass, text, boolean, boolean) IS
	'makes the nextval defaults of a table, a sequence, a schema or a database call segid_nextval';

CREATE OR REPLACE FUNCTION @extschema@.segid_detach(
	target regclass DEFAULT NULL, schema text DEFAULT NULL, dry_run boolean DEFAULT false,
	OUT table_name regclass, OUT column_name name, OUT sequence regclass, OUT action text,
	OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM segid.convert_columns('detach', target, schema, true, dry_run)
$$;
COMMENT ON FUNCTION @extschema@.segid_detach(regclass, text, boolean) IS 'undoes segid_attach';
