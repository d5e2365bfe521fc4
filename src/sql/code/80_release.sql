-- segid_release, which moves a column from a tag back to a sequence. The function itself is at the
-- end of the file, after its steps. 70_move_columns.sql explains the arguments that they share.

-- Refuses a tag that a sequence on this server cannot replace. Otherwise returns its definition.
CREATE OR REPLACE FUNCTION segid.require_releasable_tag(
	released text, failure text
) RETURNS segid.tags
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	definition segid.tags;
	status segid.overview;
BEGIN
	SELECT * INTO definition FROM segid.tags t WHERE t.tag = released;
	SELECT * INTO status FROM segid.overview o WHERE o.tag = released;
	IF status.max_id IS NULL THEN
		PERFORM segid.refuse('undefined_object', failure,
			format('Tag "%s" or its mark does not exist.', released), 'Run segid_sync() first.');
	ELSIF NOT segid.administers(released) THEN
		PERFORM segid.refuse('insufficient_privilege', failure, format('Tag "%s" belongs to %I.',
			released, segid.owner_of(released)), 'Run it as the owner of both.');
	ELSIF status.subscribed OR NOT (status.single_writer OR status.mode = 'striped') THEN
		PERFORM segid.refuse('feature_not_supported', failure,
			format('Other servers may issue IDs of tag "%s", and a sequence would run into them.',
				released),
			'Stop them, then drop the default and add an identity that starts above '
				'every server''s mark.');
	ELSIF status.needs_node THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state', failure,
			format('Tag "%s" is striped, and segid.node gives this server no stripe.', released),
			format('Set segid.node to this server''s number, from 0 to %s.', definition.nodes - 1));
	END IF;
	PERFORM segid.require_issuing(released, failure);
	RETURN definition;
END
$$;
COMMENT ON FUNCTION segid.require_releasable_tag IS
	'internal: refuses a tag that segid_release may not drop, or returns it';

-- Refuses unless every column that shares the IDs can draw from a sequence of the named table.
CREATE OR REPLACE FUNCTION segid.require_releasable_columns(
	relation regclass, released text, tables regclass[], columns name[], tops boolean[],
	failure text
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	persistence "char" := (SELECT c.relpersistence FROM pg_class c WHERE c.oid = relation);
	stranger text;
	durable record;
BEGIN
	-- Look for a column that uses the tag and cannot be converted, such as a view's, and for one
	-- that is to be converted and takes its value from something other than the tag.
	SELECT min(format('%s.%I', coalesce(u.table_name, m.rel), coalesce(u.column_name, m.att)))
	INTO stranger
	FROM segid.columns_of(released) u
	FULL JOIN unnest(tables, columns) m (rel, att) ON m.rel::oid = u.table_name::oid
		AND m.att = u.column_name
	LEFT JOIN segid.describe_column(m.rel, m.att) f ON true
	WHERE f.tag IS NULL
		AND (u.tag IS NOT NULL OR f.expression IS NOT NULL OR f.sequence IS NOT NULL)
		OR f.tag <> released OR (u.tag IS NOT NULL AND u.type_max IS NULL);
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
END
$$;
COMMENT ON FUNCTION segid.require_releasable_columns IS
	'internal: refuses columns that segid_release cannot convert together';

-- Locks the tag's mark, and returns the first ID above both the mark and the data. For a striped
-- tag it is the first such ID in this server's stripe. "ceiling" is the new sequence's limit.
CREATE OR REPLACE FUNCTION segid.first_released_id(
	definition segid.tags, tables regclass[], columns name[], tops boolean[], ceiling bigint,
	failure text
) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	past bigint;
	mark bigint;
	first_id numeric;
BEGIN
	-- IDs above max_value are in another server's range.
	past := segid.highest_shared_id(tables, columns, tops, definition.max_value);
	mark := segid.lock_mark(definition.tag);
	first_id := greatest(past, mark, definition.start - 1)::numeric + 1;
	IF definition.nodes > 1 THEN
		first_id := first_id + (segid.node_number() - first_id % definition.nodes
			+ definition.nodes) % definition.nodes;
	END IF;
	IF first_id > ceiling THEN
		PERFORM segid.refuse('sequence_generator_limit_exceeded', failure,
			format('No ID is left: the next one would be above %s.', ceiling),
			'Widen the column, or raise max_value with segid_alter.');
	END IF;
	RETURN first_id;
END
$$;
COMMENT ON FUNCTION segid.first_released_id IS
	'internal: where the sequence that replaces a tag must start';

-- Makes a column that has no default an identity, or creates a sequence that it owns if "style" is
-- serial. Returns the sequence. With no style it makes an identity, except for a partitioned table
-- before PostgreSQL 17, whose later partitions would not inherit one.
CREATE OR REPLACE FUNCTION segid.add_sequence(
	relation regclass, attribute name, style text, first_id bigint, increment integer,
	ceiling bigint
) RETURNS regclass
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	named record;
	serial boolean := lower(trim(style)) = 'serial';
	sequence regclass;
	sequence_name text;
BEGIN
	SELECT * INTO named FROM segid.describe_column(relation, attribute);
	IF style IS NULL THEN
		serial := current_setting('server_version_num')::integer < 170000
			AND (SELECT c.relkind FROM pg_class c WHERE c.oid = relation) = 'p';
	END IF;
	IF serial THEN
		SELECT format('%s.%I', c.relnamespace::regnamespace, segid.serial_name(relation, attribute))
		INTO sequence_name FROM pg_class c WHERE c.oid = relation;
		EXECUTE format('CREATE SEQUENCE %s AS %s START %s INCREMENT %s MAXVALUE %s', sequence_name,
			named.type, first_id, increment, ceiling);
		sequence := sequence_name;
		EXECUTE format('ALTER SEQUENCE %s OWNER TO %s', sequence, named.owner::regrole);
		EXECUTE format('ALTER SEQUENCE %s OWNED BY %s', sequence, named.label);
	ELSE
		IF NOT named.not_null THEN
			RAISE NOTICE 'column % is now NOT NULL, as an identity column must be', named.label;
			EXECUTE format('ALTER TABLE %s ALTER %I SET NOT NULL', relation, attribute);
		END IF;
		EXECUTE format('ALTER TABLE %s ALTER %I ADD GENERATED BY DEFAULT AS IDENTITY (START %s '
			'INCREMENT %s MAXVALUE %s)', relation, attribute, first_id, increment, ceiling);
		SELECT f.sequence INTO sequence FROM segid.describe_column(relation, attribute) f;
	END IF;
	IF (SELECT c.relpersistence FROM pg_class c WHERE c.oid = relation) = 'u' THEN
		-- A crash would take an unlogged sequence back to its start.
		EXECUTE format('ALTER SEQUENCE %s SET LOGGED', sequence);
	END IF;
	RETURN sequence;
END
$$;
COMMENT ON FUNCTION segid.add_sequence IS
	'internal: gives a released column its identity or its serial''s sequence';

-- Makes nextval the default of each column that is not an identity. Unlike an identity, nextval
-- needs a right on the sequence, so the roles that could draw from the tag are given one. "label"
-- names the column that owns the sequence.
CREATE OR REPLACE FUNCTION segid.share_sequence(
	sequence regclass, label text, definition segid.tags, tables regclass[], columns name[]
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	member record;
	has_default boolean := false;
BEGIN
	-- From PostgreSQL 17 partitions inherit an identity, so this leaves them out.
	FOR member IN
		SELECT f.* FROM unnest(tables, columns) m (rel, att), segid.describe_column(m.rel, m.att) f
		WHERE f.identity = ''
	LOOP
		EXECUTE format('ALTER TABLE ONLY %s ALTER %I SET DEFAULT nextval(%L::regclass)',
			member.table_name, member.column_name, sequence);
		has_default := true;
		IF member.partition_of IS NULL AND member.label <> label THEN
			RAISE NOTICE 'column % shares these IDs, and now draws from sequence % too',
				member.label, sequence;
		END IF;
	END LOOP;
	FOR member IN
		SELECT g.role FROM segid.grantees(definition.tag) g WHERE has_default
		UNION
		SELECT owner FROM segid.role_name(definition.owner, definition.owner_role) owner
		WHERE has_default AND owner IS NOT NULL
	LOOP
		EXECUTE format('GRANT USAGE ON SEQUENCE %s TO %I', sequence, member.role);
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.share_sequence IS
	'internal: makes released columns draw from one sequence, and grants its use';

-- Locks every column that draws from the tag, and keeps the mark from rising. The named column
-- gets a sequence above the mark and the data, the others draw from that too, and the tag is
-- dropped.
CREATE OR REPLACE FUNCTION @extschema@.segid_release("table" regclass, "column" name, style text)
RETURNS void
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	failure text := segid.lock_column('release', "table", "column");
	named record;
	member record;
	definition segid.tags;
	tables regclass[];
	columns name[];
	tops boolean[];
	first_id bigint;
	ceiling bigint;
	sequence regclass;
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
	definition := segid.require_releasable_tag(named.tag, failure);
	PERFORM segid.require_releasable_columns("table", named.tag, tables, columns, tops, failure);

	ceiling := least(segid.integer_max(named.type), definition.max_value);
	first_id := segid.first_released_id(definition, tables, columns, tops, ceiling, failure);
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
	sequence := segid.add_sequence("table", "column", style, first_id, definition.nodes, ceiling);
	PERFORM segid.share_sequence(sequence, named.label, definition, tables, columns);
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
