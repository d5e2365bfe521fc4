-- Which columns draw from which tags.

CALL segid.define_view('segid.columns', $view$
WITH RECURSIVE users AS (
	SELECT classid, objid FROM pg_catalog.pg_depend
	WHERE refclassid = 'pg_catalog.pg_proc'::regclass
		AND refobjid = '@extschema@.segid_next(text)'::regprocedure
), defaults AS (
	SELECT a.attrelid, a.attnum, a.attname, a.atttypid, a.atttypmod, d.adbin AS expression
	FROM pg_catalog.pg_attrdef d
	JOIN pg_catalog.pg_attribute a ON (a.attrelid, a.attnum) = (d.adrelid, d.adnum)
	WHERE d.oid IN (SELECT objid FROM users WHERE classid = 'pg_catalog.pg_attrdef'::regclass)
	UNION ALL
	SELECT a.attrelid, a.attnum, a.attname, a.atttypid, a.atttypmod, y.typdefaultbin
	FROM pg_catalog.pg_type y
	JOIN pg_catalog.pg_attribute a ON a.atttypid = y.oid AND NOT a.atthasdef
	JOIN pg_catalog.pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p', 'f')
	WHERE y.oid IN (SELECT objid FROM users WHERE classid = 'pg_catalog.pg_type'::regclass)
), typed AS (
	-- Looks through domains to the base type.
	SELECT attrelid, attname, expression, atttypid AS type, atttypmod AS typmod FROM defaults
	UNION ALL
	SELECT attrelid, attname, expression, y.typbasetype, y.typtypmod
	FROM typed JOIN pg_catalog.pg_type y ON y.oid = typed.type AND y.typtype = 'd'
)
SELECT u.tag COLLATE "C" AS tag, typed.attrelid::regclass AS table_name,
	typed.attname AS column_name,
	CASE WHEN NOT u.direct THEN NULL
		WHEN typed.type <> 'numeric'::regtype THEN segid.integer_max(typed.type)
		WHEN typed.typmod < 0 THEN 9223372036854775807
		ELSE least(9223372036854775807,
			trunc(10::numeric ^ greatest(((typed.typmod - 4) >> 16)
				- ((((typed.typmod - 4) & 2047) # 1024) - 1024), 0)) - 1)::bigint
	END AS type_max
FROM typed
JOIN pg_catalog.pg_type y ON y.oid = typed.type AND y.typtype <> 'd'
CROSS JOIN LATERAL segid.tags_in(typed.expression) u
ORDER BY 1, typed.attrelid::regclass::text, 3
$view$);
COMMENT ON VIEW segid.columns IS 'one row per column whose default draws from a tag; '
	'type_max is null unless it stores the ID as a number';

-- Adds the children of each table, since a row that gets a parent's default may be stored in a
-- child that has none.
CREATE OR REPLACE VIEW segid.column_tables AS
WITH RECURSIVE tree AS (
	SELECT tag, table_name::oid AS relation, column_name, type_max FROM segid.columns
	UNION
	SELECT tag, i.inhrelid, column_name, type_max
	FROM tree JOIN pg_catalog.pg_inherits i ON i.inhparent = tree.relation
)
SELECT * FROM tree;
COMMENT ON VIEW segid.column_tables IS
	'internal: segid.columns, with every partition and child table';

-- Adds the columns that hold copies of the IDs, through any chain of foreign keys.
CREATE OR REPLACE VIEW segid.id_places AS
WITH RECURSIVE places AS (
	SELECT tag, table_name::oid AS relation, column_name, type_max, true AS draws
	FROM segid.columns WHERE type_max IS NOT NULL
	UNION
	SELECT p.tag, k.relation, k.column_name, k.type_max, false
	FROM places p
	JOIN (
		SELECT c.confrelid AS target, t.attname AS target_column, c.conrelid AS relation,
			a.attname AS column_name, segid.type_max(a.atttypid, a.atttypmod) AS type_max
		FROM pg_catalog.pg_constraint c
		CROSS JOIN LATERAL unnest(c.conkey, c.confkey) pair (place, target_place)
		JOIN pg_catalog.pg_attribute a ON (a.attrelid, a.attnum) = (c.conrelid, pair.place)
		JOIN pg_catalog.pg_attribute t ON (t.attrelid, t.attnum) = (c.confrelid, pair.target_place)
		WHERE c.contype = 'f'
	) k ON (k.target, k.target_column) = (p.relation, p.column_name)
)
SELECT tag, relation::regclass AS table_name, column_name, type_max, draws FROM places;
COMMENT ON VIEW segid.id_places IS 'internal: every column that must hold a tag''s IDs';
