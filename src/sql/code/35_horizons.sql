-- The horizon: the ID up to which a statement sees every row that will ever commit.

CREATE OR REPLACE FUNCTION @extschema@.segid_horizon(name text) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_horizon_of_name' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.segid_horizon(text) IS
	'the ID of a tag or a sequence up to which this statement sees every row that will commit';

CREATE OR REPLACE FUNCTION @extschema@.segid_horizon(sequence regclass) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_horizon_of_sequence' LANGUAGE C STABLE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION @extschema@.segid_horizon(regclass) IS
	'the value of a sequence up to which this statement sees every row that will commit';

CREATE OR REPLACE FUNCTION @extschema@.segid_wait(
	name text, past bigint, timeout interval DEFAULT '10 s'
) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_wait_for_name' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_wait(text, bigint, interval) IS
	'sleeps until the horizon of a tag or a sequence is above an ID; null at the timeout';

CREATE OR REPLACE FUNCTION @extschema@.segid_wait(
	sequence regclass, past bigint, timeout interval DEFAULT '10 s'
) RETURNS bigint
	AS 'MODULE_PATHNAME', 'segid_wait_for_sequence' LANGUAGE C VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION @extschema@.segid_wait(regclass, bigint, interval) IS
	'sleeps until the horizon of a sequence is above a value; null at the timeout';

-- Dumps of guarded tables name the next five functions, so their names and arguments must stay.
CREATE OR REPLACE FUNCTION segid.horizon_guard() RETURNS trigger
	AS 'MODULE_PATHNAME', 'segid_horizon_guard' LANGUAGE C;
COMMENT ON FUNCTION segid.horizon_guard IS 'internal: the function of a guard''s triggers';

CREATE OR REPLACE FUNCTION segid.admit_row(tag text, id bigint, relation oid) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_admit_to_tag' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.admit_row(text, bigint, oid) IS
	'internal: holds a tag''s horizon below a new row, or refuses the row; always false';

CREATE OR REPLACE FUNCTION segid.admit_row(sequence regclass, id bigint, relation oid)
RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_admit_to_sequence' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.admit_row(regclass, bigint, oid) IS
	'internal: holds a sequence''s horizon below a new row, or refuses the row; always false';

CREATE OR REPLACE FUNCTION segid.note_removal(tag text, id bigint, relation oid) RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_remove_from_tag' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.note_removal(text, bigint, oid) IS
	'internal: notes a row that may be moving to another partition; always false';

CREATE OR REPLACE FUNCTION segid.note_removal(sequence regclass, id bigint, relation oid)
RETURNS boolean
	AS 'MODULE_PATHNAME', 'segid_remove_from_sequence' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.note_removal(regclass, bigint, oid) IS
	'internal: notes a row that may be moving to another partition; always false';

CREATE OR REPLACE FUNCTION segid.guards_of(
	relation regclass,
	OUT attnum smallint, OUT tag text, OUT sequence regclass, OUT grace_seconds double precision,
	OUT works boolean, OUT trigger oid
) RETURNS SETOF record
	AS 'MODULE_PATHNAME', 'segid_guards_of_table'
	LANGUAGE C STABLE STRICT PARALLEL RESTRICTED ROWS 2;
COMMENT ON FUNCTION segid.guards_of IS 'internal: the row triggers of a table''s guards';

CALL segid.define_view('segid.guarded_columns', $view$
SELECT DISTINCT r.oid::regclass AS table_name, a.attname AS column_name, g.tag COLLATE "C" AS tag,
	g.sequence, g.grace_seconds, g.works
FROM (
	SELECT DISTINCT (SELECT tgrelid FROM pg_catalog.pg_trigger WHERE oid = d.objid)
	FROM pg_catalog.pg_depend d
	WHERE d.refclassid = 'pg_catalog.pg_proc'::regclass
		AND d.refobjid = 'segid.horizon_guard'::regproc
		AND d.classid = 'pg_catalog.pg_trigger'::regclass
) r (oid)
CROSS JOIN LATERAL segid.guards_of(r.oid) g
CROSS JOIN LATERAL (
	SELECT attname FROM pg_catalog.pg_attribute
	WHERE (attrelid, attnum) = (r.oid, g.attnum) OFFSET 0
) a
$view$);
COMMENT ON VIEW segid.guarded_columns IS 'each guarded column, those of partitions too';

-- A trigger's WHEN clause keeps its column's type from changing. One transaction lets no row slip
-- in while the guard is off.
CREATE OR REPLACE FUNCTION segid.without_guard(relation regclass, attribute name, command text)
RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT coalesce((
		SELECT format('BEGIN; SELECT %1$s_unguard(%2$L, %3$L); %4$s '
				'SELECT %1$s_guard(%2$L, %3$L, %5$L, %6$L); COMMIT;',
			'@extschema@.segid', coalesce(pg_partition_root(relation), relation), attribute,
			command, coalesce(tag, sequence::text), grace_seconds || ' s')
		FROM segid.guarded_columns WHERE (table_name, column_name) = (relation, attribute)
		LIMIT 1), command)
$$;
COMMENT ON FUNCTION segid.without_guard IS
	'internal: the text of a command, with the calls that take a column''s guard off meanwhile';

CREATE OR REPLACE FUNCTION segid.horizon_safety(
	tag text, sequence regclass, OUT guarded boolean, OUT refusal text
)
	AS 'MODULE_PATHNAME', 'segid_horizon_safety' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.horizon_safety IS
	'internal: whether every column of a source is guarded, and if not, why that is needed';

CREATE OR REPLACE FUNCTION segid.horizon_state(
	tag text, sequence regclass,
	OUT horizon bigint, OUT last_issued bigint, OUT pid integer, OUT since timestamptz,
	OUT old_prepared boolean, OUT polled boolean
)
	AS 'MODULE_PATHNAME', 'segid_horizon_state' LANGUAGE C VOLATILE PARALLEL RESTRICTED;
COMMENT ON FUNCTION segid.horizon_state IS
	'internal: the horizon of a tag or of a sequence, and who delays it; null if it has none';

-- A sequence is listed if segid serves it, has drawn from it, or guards it. A time with no process
-- is that of a prepared transaction, or of one that may have called nextval unseen.
CREATE OR REPLACE VIEW segid.horizon_overview AS
SELECT n.name, h.horizon, h.last_issued,
	coalesce(h.pid, CASE WHEN h.since IS NOT NULL AND n.sequence IS NOT NULL THEN (
		SELECT l.pid FROM pg_catalog.pg_locks l LEFT JOIN pg_catalog.pg_stat_activity a USING (pid)
		WHERE l.relation = n.sequence AND l.mode = 'RowExclusiveLock'
			AND l.database = (
				SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())
			AND (a.xact_start > h.since) IS NOT TRUE
		ORDER BY l.pid IS NOT NULL, a.xact_start LIMIT 1) END) AS pid,
	h.polled,
	clock_timestamp() - CASE WHEN h.old_prepared
		THEN (SELECT min(prepared) FROM pg_catalog.pg_prepared_xacts) ELSE h.since END AS held_for,
	n.tag, n.sequence
FROM (
	SELECT tag, tag, NULL::regclass FROM segid.tags
	UNION ALL
	SELECT sequence::text, NULL, sequence FROM segid.sequence_overview
	WHERE is_served OR served > 0 OR issued > 0
		OR sequence IN (SELECT sequence FROM segid.guarded_columns)
) n (name, tag, sequence)
CROSS JOIN LATERAL segid.horizon_state(n.tag, n.sequence) h
WHERE h.polled IS NOT NULL;
COMMENT ON VIEW segid.horizon_overview IS 'internal: segid.horizons, and which are in use';

CALL segid.define_view('segid.horizons', $view$
SELECT name, horizon, last_issued, pid, date_trunc('milliseconds', held_for) AS held_for,
	coalesce((segid.horizon_safety(tag, sequence)).guarded, false) AS guarded
FROM segid.horizon_overview
ORDER BY name
$view$);
COMMENT ON VIEW segid.horizons IS
	'one row per tag, and served or guarded sequence: its horizon, and what holds it back';
