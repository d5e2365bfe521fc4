-- segid_release: from a tag back to a sequence.

-- Locks every column that draws from the tag, and keeps the mark from rising. The named column
-- gets a sequence above the mark and the data, the others draw from that too, and the tag is
-- dropped. With no style it becomes an identity, unless later partitions would not inherit that.
CREATE OR REPLACE FUNCTION @extschema@.segid_release("table" regclass, "column" name, style text)
RETURNS void
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	failure text := segid.lock_column('release', "table", "column");
	named record;
	member record;
	definition segid.tags;
	standing segid.overview;
	persistence "char" := (SELECT c.relpersistence FROM pg_class c WHERE c.oid = "table");
	durable record;
	tables regclass[];
	columns name[];
	tops boolean[];
	stranger text;
	past bigint;
	mark bigint;
	first_id numeric;
	ceiling bigint;
	sequence regclass;
	sequence_name text;
	lent boolean := false;
	serial boolean := lower(trim(style)) = 'serial';
BEGIN
	IF lower(trim(style)) NOT IN ('identity', 'serial') THEN
		PERFORM segid.refuse('invalid_parameter_value',
			format('style is "%s", and must be "identity" or "serial"', left(style, 40)), NULL,
			'A serial is an owned sequence with a nextval default.');
	END IF;
	SELECT * INTO named FROM segid.describe_column("table", "column");
	IF named.tag IS NULL AND (named.identity <> '' OR named.sequence IS NOT NULL) THEN
		RAISE NOTICE 'column % already draws from a sequence, skipping', named.label;
		RETURN;
	ELSIF named.tag IS NULL THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state',
			failure, 'Its default is not a plain call of segid_next.',
			'segid.columns lists the columns that use a tag.');
	ELSIF segid.integer_max(named.type) IS NULL THEN
		PERFORM segid.refuse('datatype_mismatch',
			failure, format('An identity column cannot be of type %s.', named.type),
			'Change its type to bigint first.');
	ELSIF named.partition_of IS NOT NULL THEN
		PERFORM segid.refuse('wrong_object_type', failure, 'The table is a partition.',
			format('Release the column of %s, which covers its partitions.', named.partition_of));
	END IF;

	PERFORM segid.lock_sharing_columns("table", "column", named.tag, failure);
	SELECT array_agg(m.table_name), array_agg(m.column_name), array_agg(m.top)
	INTO tables, columns, tops FROM segid.sharing_columns("table", "column", named.tag) m;
	SELECT * INTO definition FROM segid.tags t WHERE t.tag = named.tag;
	SELECT * INTO standing FROM segid.overview o WHERE o.tag = named.tag;
	IF standing.max_id IS NULL THEN
		PERFORM segid.refuse('undefined_object', failure,
			format('Tag "%s" or its mark does not exist.', named.tag), 'Run segid_sync() first.');
	ELSIF NOT segid.administers(named.tag) THEN
		PERFORM segid.refuse('insufficient_privilege', failure, format('Tag "%s" belongs to %I.',
			named.tag, definition.owner), 'Run it as the owner of both.');
	ELSIF standing.subscribed OR NOT (standing.single_writer OR standing.mode = 'striped') THEN
		PERFORM segid.refuse('feature_not_supported', failure,
			format('Other servers may issue IDs of tag "%s", and a sequence would run into them.',
				named.tag),
			'Stop them, then drop the default and add an identity that starts above '
				'every server''s mark.');
	ELSIF standing.needs_node THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state', failure,
			format('Tag "%s" is striped, and segid.node gives this server no stripe.', named.tag),
			format('Set segid.node to this server''s number, from 0 to %s.', definition.nodes - 1));
	END IF;
	PERFORM segid.require_issuing(named.tag, failure);

	SELECT min(format('%s.%I', coalesce(u.table_name, m.rel), coalesce(u.column_name, m.att)))
	INTO stranger
	FROM segid.columns_of(named.tag) u
	FULL JOIN unnest(tables, columns) m (rel, att) ON m.rel::oid = u.table_name::oid
		AND m.att = u.column_name
	LEFT JOIN segid.describe_column(m.rel, m.att) f ON true
	WHERE f.tag IS NULL
		AND (u.tag IS NOT NULL OR f.expression IS NOT NULL OR f.sequence IS NOT NULL)
		OR f.tag <> named.tag OR (u.tag IS NOT NULL AND u.type_max IS NULL);
	IF stranger IS NOT NULL THEN
		PERFORM segid.refuse('dependent_objects_still_exist', failure,
			format('%s shares its IDs, and has a default that cannot be converted.', stranger),
			'Change that default first.');
	END IF;

	-- The other columns will depend on the identity's sequence, so its table must be at least as
	-- durable as theirs.
	SELECT m.rel, m.att INTO durable FROM unnest(tables, columns, tops) m (rel, att, top)
	JOIN pg_class c ON c.oid = m.rel
	WHERE m.top AND c.relpersistence NOT IN (persistence, 't') AND persistence <> 'p'
	ORDER BY c.relpersistence <> 'p', c.oid;
	IF FOUND THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state', failure,
			format('The table is %s, and %s would depend on its sequence.',
				CASE persistence WHEN 't' THEN 'temporary' ELSE 'unlogged' END, durable.rel),
			format('Release %s.%I, which converts this column too.', durable.rel, durable.att));
	END IF;

	-- IDs above max_value are in another server's range.
	SELECT max(segid.highest_id_as_owner(m.rel, m.att, definition.max_value)) INTO past
	FROM unnest(tables, columns, tops) m (rel, att, top) WHERE m.top;
	mark := segid.lock_mark(named.tag);
	first_id := greatest(past, mark, definition.start - 1)::numeric + 1;
	IF definition.nodes > 1 THEN
		first_id := first_id + (segid.node_number() - first_id % definition.nodes
			+ definition.nodes) % definition.nodes;
	END IF;
	ceiling := least(segid.integer_max(named.type), definition.max_value);
	IF first_id > ceiling THEN
		PERFORM segid.refuse('sequence_generator_limit_exceeded', failure,
			format('No ID is left: the next one would be above %s.', ceiling),
			'Widen the column, or raise max_value with segid_alter.');
	END IF;

	FOR member IN
		SELECT u.* FROM segid.columns_of(named.tag) u
		WHERE least(u.type_max, definition.max_value) > ceiling LIMIT 1
	LOOP
		RAISE WARNING 'column %.% shares these IDs, and will get none above %', member.table_name,
			quote_ident(member.column_name), ceiling
			USING HINT = format('Widen %s, and raise its MAXVALUE, before they run out.',
				named.label);
	END LOOP;

	FOR member IN SELECT * FROM unnest(tables, columns, tops) m (rel, att, top) WHERE m.top LOOP
		EXECUTE format('ALTER TABLE %s ALTER %I DROP DEFAULT', member.rel, member.att);
	END LOOP;
	IF style IS NULL THEN
		serial := current_setting('server_version_num')::integer < 170000
			AND (SELECT c.relkind FROM pg_class c WHERE c.oid = "table") = 'p';
	END IF;
	IF serial THEN
		SELECT format('%s.%I', c.relnamespace::regnamespace, segid.serial_name("table", "column"))
		INTO sequence_name FROM pg_class c WHERE c.oid = "table";
		EXECUTE format('CREATE SEQUENCE %s AS %s START %s INCREMENT %s MAXVALUE %s', sequence_name,
			named.type, first_id, definition.nodes, ceiling);
		sequence := sequence_name;
		EXECUTE format('ALTER SEQUENCE %s OWNER TO %s', sequence, named.owner::regrole);
		EXECUTE format('ALTER SEQUENCE %s OWNED BY %s', sequence, named.label);
	ELSE
		IF NOT named.not_null THEN
			RAISE NOTICE 'column % is now NOT NULL, as an identity column must be', named.label;
			EXECUTE format('ALTER TABLE %s ALTER %I SET NOT NULL', "table", "column");
		END IF;
		EXECUTE format('ALTER TABLE %s ALTER %I ADD GENERATED BY DEFAULT AS IDENTITY (START %s '
			'INCREMENT %s MAXVALUE %s)', "table", "column", first_id, definition.nodes, ceiling);
		SELECT f.sequence INTO sequence FROM segid.describe_column("table", "column") f;
	END IF;
	IF persistence = 'u' THEN
		-- A crash would take an unlogged sequence back to its start.
		EXECUTE format('ALTER SEQUENCE %s SET LOGGED', sequence);
	END IF;

	-- Each column that is no identity draws from the sequence. From PostgreSQL 17, partitions
	-- inherit an identity.
	FOR member IN
		SELECT f.* FROM unnest(tables, columns) m (rel, att), segid.describe_column(m.rel, m.att) f
		WHERE f.identity = ''
	LOOP
		EXECUTE format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT nextval(%L::regclass)',
			member.table_name, member.column_name, sequence);
		lent := true;
		IF member.partition_of IS NULL AND member.label <> named.label THEN
			RAISE NOTICE 'column % shares these IDs, and now draws from sequence % too',
				member.label, sequence;
		END IF;
	END LOOP;
	FOR member IN
		SELECT coalesce(r.oid::regrole::text, 'PUBLIC') AS role
		FROM (SELECT g.role FROM segid.grants g
			WHERE g.tag = named.tag UNION SELECT definition.owner) d
		LEFT JOIN pg_roles r ON r.rolname = d.role
		WHERE lent AND (r.oid IS NOT NULL OR d.role = 'public')
	LOOP
		EXECUTE format('GRANT USAGE ON SEQUENCE %s TO %s', sequence, member.role);
	END LOOP;

	PERFORM @extschema@.segid_drop(named.tag, false, false);
END
$$;
COMMENT ON FUNCTION @extschema@.segid_release(regclass, name, text) IS
	'turns a column back into an identity or a serial above its tag''s mark, and drops the tag';

CREATE OR REPLACE FUNCTION @extschema@.segid_release("table" regclass, "column" name) RETURNS void
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT @extschema@.segid_release("table", "column", NULL::text)
$$;
COMMENT ON FUNCTION @extschema@.segid_release(regclass, name) IS 'turns a column back into an '
	'identity column that starts above its tag''s mark, and drops the tag';
