-- Finding and locking the columns that segid_adopt and segid_release convert together.
--
-- The steps of both functions take those columns as parallel arrays: "tables", "columns" and
-- "tops", from segid.sharing_columns. "failure" is the message of any error that a step raises.

-- Returns one row about a column, or none if it does not exist. "sequence" and "tag" say where its
-- numbers come from; a default that computes with them counts as neither.
CREATE OR REPLACE FUNCTION segid.describe_column(
	relation regclass, attribute name,
	OUT table_name regclass, OUT column_name name, OUT label text, OUT owner oid,
	OUT partition_of regclass,
	OUT type regtype, OUT not_null boolean, OUT identity "char", OUT expression text,
	OUT sequence regclass, OUT tag text
) RETURNS SETOF record
LANGUAGE plpgsql STABLE ROWS 1 SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off AS $$
DECLARE
	place smallint;
BEGIN
	SELECT c.oid, a.attname, format('%s.%I', relation, a.attname), c.relowner,
		CASE WHEN c.relispartition THEN pg_partition_root(c.oid) END,
		a.atttypid, a.attnotnull, a.attidentity, a.attnum
	INTO table_name, column_name, label, owner, partition_of, type, not_null, identity, place
	FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
	WHERE c.oid = relation AND a.attname = attribute AND a.attnum > 0 AND NOT a.attisdropped;
	IF NOT FOUND THEN
		RETURN;
	END IF;

	SELECT pg_get_expr(d.adbin, d.adrelid),
		(SELECT u.tag FROM segid.tags_in(d.adbin) u WHERE u.direct)
	INTO expression, tag
	FROM pg_attrdef d WHERE d.adrelid = relation AND d.adnum = place;

	-- From PostgreSQL 17 a partition shares its parent's identity, which counts for the parent
	-- only. A default must be nextval itself, with no cast but one to the column's own type.
	SELECT u.sequence INTO sequence FROM segid.sequence_uses(relation) u
	WHERE u.column_name = attribute AND u.direct AND NOT u.served
		AND (u.root = relation OR expression LIKE 'nextval(%::regclass)'
			OR expression LIKE '(nextval(%::regclass))::' || type);

	-- A trigger or the application may call a sequence that the column only owns.
	IF sequence IS NULL AND (expression IS NULL OR tag IS NOT NULL) THEN
		SELECT min(p.objid) INTO sequence FROM pg_depend p
		WHERE (p.refclassid, p.refobjid, p.refobjsubid) = ('pg_class'::regclass, relation, place)
			AND p.deptype = 'a'
			AND (SELECT c.relkind FROM pg_class c
				WHERE c.oid = p.objid AND c.tableoid = p.classid) = 'S';
	END IF;
	RETURN NEXT;
END
$$;
COMMENT ON FUNCTION segid.describe_column IS
	'internal: a column, and the sequence or tag whose numbers it takes unchanged';

-- Finds the columns that must be converted together with one column, since they get their IDs from
-- the same source. "top" marks those with no parent in the result: reading or locking them covers
-- the rest.
CREATE OR REPLACE FUNCTION segid.sharing_columns(
	relation regclass, attribute name, shared_tag text, OUT table_name regclass,
	OUT column_name name, OUT top boolean
) RETURNS SETOF record
LANGUAGE plpgsql STABLE ROWS 10 SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	tables oid[] := ARRAY[relation];
	columns name[] := ARRAY[attribute];
	sequences oid[];
	known integer := 0;
BEGIN
	IF shared_tag IS NOT NULL THEN
		SELECT array_agg(u.table_name::oid), array_agg(u.column_name) INTO tables, columns
		FROM segid.columns_of(shared_tag) u JOIN pg_class c ON c.oid = u.table_name
		WHERE c.relkind IN ('r', 'p')
			AND NOT pg_is_other_temp_schema(c.relnamespace);
	END IF;

	-- Each round adds the columns that use the sequences found so far, and their children. Working
	-- in rounds looks a sequence up once, and not once for each partition. Any mention of the
	-- sequence in a default counts, even in currval, so that the caller can refuse it.
	WHILE cardinality(tables) > known LOOP
		known := cardinality(tables);
		sequences := ARRAY(SELECT DISTINCT f.sequence
			FROM unnest(tables, columns) m (rel, att), segid.describe_column(m.rel, m.att) f);
		WITH RECURSIVE users (rel, place) AS (
			-- OFFSET 0 keeps the planner from starting at the defaults, of which there may be many.
			SELECT d.adrelid, d.adnum::integer
			FROM (SELECT * FROM pg_depend
				WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY (sequences) OFFSET 0) p
			JOIN pg_attrdef d ON (d.tableoid, d.oid) = (p.classid, p.objid)
			UNION
			SELECT p.refobjid, p.refobjsubid FROM pg_depend p
			WHERE p.classid = 'pg_class'::regclass AND p.objid = ANY (sequences) AND p.deptype = 'i'
		), members (rel, att) AS (
			(SELECT * FROM unnest(tables, columns)
			UNION
			SELECT a.attrelid, a.attname FROM users u
			JOIN pg_attribute a ON (a.attrelid, a.attnum) = (u.rel, u.place)
			JOIN pg_class c ON c.oid = u.rel AND c.relkind IN ('r', 'p')
				AND NOT pg_is_other_temp_schema(c.relnamespace))
			UNION
			SELECT i.inhrelid, m.att FROM members m
			JOIN pg_inherits i ON i.inhparent = m.rel
			JOIN pg_class c ON c.oid = i.inhrelid AND NOT pg_is_other_temp_schema(c.relnamespace)
		)
		SELECT array_agg(m.rel), array_agg(m.att) INTO tables, columns FROM members m;
	END LOOP;

	RETURN QUERY
	SELECT m.rel::regclass, m.att,
		(m.rel, m.att) NOT IN (SELECT i.inhrelid, p.att
			FROM unnest(tables, columns) p (rel, att) JOIN pg_inherits i ON i.inhparent = p.rel)
	FROM unnest(tables, columns) m (rel, att)
	ORDER BY m.rel, m.att;
END
$$;
COMMENT ON FUNCTION segid.sharing_columns IS 'internal: a column with those that share its IDs: '
	'in child tables, through a sequence, or through shared_tag';

-- Locks the tables and sequences of the columns that segid.sharing_columns finds. Tables come
-- first, as in an INSERT, to avoid a deadlock. More columns may join while it waits for a lock, so
-- it repeats until it finds no new one. Citus would refuse the ALTER SEQUENCE that locks a
-- sequence, so its DDL propagation is off.
CREATE OR REPLACE FUNCTION segid.lock_sharing_columns(
	relation regclass, attribute name, shared_tag text, failure text
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET citus.enable_ddl_propagation = off AS $$
DECLARE
	locked regclass[] := '{}';
	wanted record;
BEGIN
	LOOP
		FOR wanted IN
			SELECT o.oid::regclass AS name, o.relkind, o.relowner, bool_or(m.top) AS top
			FROM segid.sharing_columns(relation, attribute, shared_tag) m,
				segid.describe_column(m.table_name, m.column_name) f,
				LATERAL (VALUES (f.table_name), (f.sequence)) v (object)
			JOIN pg_class o ON o.oid = v.object
			WHERE v.object <> ALL (locked)
			GROUP BY o.oid, o.relkind, o.relowner
			ORDER BY o.relkind = 'S', o.oid
		LOOP
			IF NOT pg_has_role(wanted.relowner, 'USAGE') THEN
				PERFORM segid.refuse('insufficient_privilege',
					failure, format('It shares its IDs with %s, which belongs to %s.', wanted.name,
						wanted.relowner::regrole),
					'Run it as a role that has the privileges of both owners.');
			ELSIF wanted.relkind = 'S' THEN
				-- LOCK does not accept a sequence. This command changes nothing, but takes a lock
				-- that blocks nextval. Most others would give it a new file, which
				-- segid.require_no_setback takes for a sign of a restart.
				EXECUTE format('ALTER SEQUENCE %s OWNER TO %s', wanted.name,
					wanted.relowner::regrole);
			ELSIF wanted.top THEN
				EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', wanted.name);
			END IF;
			locked := locked || wanted.name;
		END LOOP;
		EXIT WHEN NOT FOUND;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.lock_sharing_columns IS
	'internal: locks the tables and sequences of the columns that share IDs';

-- Checks that the caller may convert the column, and locks its table. Returns the message for the
-- caller's own errors, such as "cannot adopt column orders.id".
CREATE OR REPLACE FUNCTION segid.lock_column(verb text, relation regclass, attribute name)
RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target pg_class;
	failure text;
BEGIN
	IF relation IS NULL OR attribute IS NULL THEN
		PERFORM segid.refuse('invalid_parameter_value', 'table and column must not be null', NULL,
			format('Call it as segid_%s(''orders'', ''id'').', verb));
	END IF;
	PERFORM segid.require_fresh_snapshots('segid_' || verb);
	failure := format('cannot %s column %s.%I', verb, relation, attribute);

	SELECT * INTO target FROM pg_class c WHERE c.oid = relation;
	IF target.relkind IN ('r', 'p') IS NOT TRUE THEN
		PERFORM segid.refuse('wrong_object_type', failure, format('%s is not a table.', relation),
			'Name an ordinary or a partitioned table.');
	ELSIF NOT pg_has_role(target.relowner, 'USAGE') THEN
		PERFORM segid.refuse('insufficient_privilege', failure,
			format('The table belongs to %s.', target.relowner::regrole), 'Run it as that role.');
	ELSIF relation IN (SELECT segid.citus_tables()) THEN
		PERFORM segid.refuse('feature_not_supported', failure,
			'It is a Citus table, and Citus does not let its default and its sequence change.',
			format('Call undistribute_table, then segid_%s, and distribute it again.', verb));
	END IF;

	EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', relation);
	IF NOT EXISTS (SELECT FROM segid.describe_column(relation, attribute)) THEN
		PERFORM segid.refuse('undefined_column', failure, 'The table has no such column.',
			'Write the column''s name in its exact case, without double quotes.');
	END IF;
	RETURN failure;
END
$$;
COMMENT ON FUNCTION segid.lock_column IS
	'internal: checks the arguments of segid_adopt or segid_release, and locks the table';
