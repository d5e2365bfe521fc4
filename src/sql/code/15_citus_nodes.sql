-- What the rest of the SQL asks about Citus. Its catalogs are named only in PL/pgSQL, after a test
-- of segid.citus_group(), so that a server without Citus never looks for them.

CREATE OR REPLACE FUNCTION segid.citus_group() RETURNS integer
	AS 'MODULE_PATHNAME', 'segid_citus_state' LANGUAGE C STABLE;
COMMENT ON FUNCTION segid.citus_group IS
	'internal: this node''s group, 0 for the coordinator; null outside a cluster with workers';

-- Node group g issues the 2^48 IDs above g << 48, which is the range that Citus gives it for a
-- bigserial.
CREATE OR REPLACE FUNCTION segid.citus_range(node_group integer, OUT after bigint, OUT last bigint)
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT node_group::bigint << 48, (node_group::bigint << 48) + ((1::bigint << 48) - 1)
$$;
COMMENT ON FUNCTION segid.citus_range IS 'internal: the IDs that a node group issues';

CREATE OR REPLACE FUNCTION segid.citus_tables() RETURNS SETOF regclass
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF segid.citus_group() IS NOT NULL THEN
		RETURN QUERY SELECT logicalrelid FROM pg_dist_partition;
	END IF;
END
$$;
COMMENT ON FUNCTION segid.citus_tables IS 'internal: the tables whose rows Citus keeps in shards';

-- Runs a query on each worker, as the caller and outside this transaction. Returns one row for each
-- worker, with its rows as a JSON array or its error. Returns none except on a coordinator.
CREATE OR REPLACE FUNCTION segid.citus_ask(
	query text, OUT node text, OUT failure text, OUT answer jsonb
) RETURNS SETOF record
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF segid.citus_group() = 0 AND NOT pg_is_in_recovery() THEN
		RETURN QUERY SELECT format('%s:%s', nodename, nodeport),
			CASE WHEN NOT success THEN result END, CASE WHEN success THEN result::jsonb END
		FROM run_command_on_workers(
			format('SELECT coalesce(jsonb_agg(q), ''[]'') FROM (%s) q', query));
	END IF;
END
$$;
COMMENT ON FUNCTION segid.citus_ask IS
	'internal: on a Citus coordinator, each worker''s rows for a query, or its error';

CREATE OR REPLACE FUNCTION segid.citus_check_single_copy(relation oid) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM segid.refuse('feature_not_supported',
		format('cannot add a column that draws IDs to %s', relation::regclass),
		'Citus keeps copies of its rows, and each would get other IDs.',
		'Call undistribute_table, add the column, and distribute the table again.')
	FROM pg_dist_partition p
	WHERE p.logicalrelid = relation AND (p.repmodel = 't' OR EXISTS (
		SELECT FROM pg_dist_shard s JOIN pg_dist_placement USING (shardid)
		WHERE s.logicalrelid = relation GROUP BY shardid HAVING count(*) > 1));
END
$$;
COMMENT ON FUNCTION segid.citus_check_single_copy IS
	'internal: refuses a table that Citus replicates';

CREATE OR REPLACE FUNCTION segid.require_coordinator(caller text) RETURNS void
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT segid.refuse('object_not_in_prerequisite_state',
		format('%s cannot run on a Citus worker', caller), NULL, 'Run it on the coordinator.')
	WHERE segid.citus_group() > 0
$$;
COMMENT ON FUNCTION segid.require_coordinator IS 'internal: refuses a Citus worker';

CREATE OR REPLACE FUNCTION segid.citus_warn_of_copies(sequences regclass[]) RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	sequence regclass;
BEGIN
	IF segid.citus_group() IS NULL THEN
		RETURN;
	END IF;
	FOR sequence IN
		SELECT objid FROM pg_dist_object
		WHERE classid = 'pg_class'::regclass AND objid = ANY (sequences)
	LOOP
		RAISE WARNING 'each Citus worker has had a copy of sequence %', sequence
			USING DETAIL = 'The workers go on above the IDs that are in the rows.',
				HINT = 'If one has handed out higher IDs, run segid_advance on it.';
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.citus_warn_of_copies IS
	'internal: tells the caller of segid_adopt that the workers'' sequences were not read';
