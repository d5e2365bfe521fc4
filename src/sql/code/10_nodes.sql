-- Giving out snowflake node numbers. This runs on the authority, the database that the other
-- servers name as their tag's upstream.

-- The default of segid.nodes.lineage. Rows that are loaded into an empty table get none, since they
-- may come from a dump of a version that lacked the column.
CREATE OR REPLACE FUNCTION segid.nodes_lineage() RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN (SELECT segid.this_lineage() FROM segid.nodes LIMIT 1);
END
$$;
COMMENT ON FUNCTION segid.nodes_lineage IS 'internal: the lineage for a row of segid.nodes';

-- Gives a server's name the lowest free node number, or the one that it has already, and records
-- which database issues the tag under that name. It runs as its owner: the right to call it is the
-- only check. Servers of other releases call it, so its arguments and result must not change.
CREATE OR REPLACE FUNCTION @extschema@.segid_register_node(
	name text, node_bits integer DEFAULT 10, tag text DEFAULT NULL, holder text DEFAULT NULL
) RETURNS integer
LANGUAGE plpgsql VOLATILE SECURITY DEFINER PARALLEL UNSAFE
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	wanted ALIAS FOR $1;
	known segid.nodes;
	own segid.tags;
	own_node integer;
	complaint text;
BEGIN
	SELECT format('%s is %s bytes long, and must be 1 to 255', argument, bytes) INTO complaint
	FROM (VALUES ('name', coalesce(octet_length(wanted), 0)), ('tag', octet_length(tag)),
		('holder', octet_length(holder))) a (argument, bytes)
	WHERE bytes NOT BETWEEN 1 AND 255;
	IF FOUND THEN
		RAISE EXCEPTION USING ERRCODE = 'invalid_parameter_value', MESSAGE = complaint;
	END IF;
	IF node_bits BETWEEN 1 AND 16 IS NOT TRUE THEN
		RAISE EXCEPTION 'node_bits is %, and must be from 1 to 16', node_bits
			USING ERRCODE = 'invalid_parameter_value';
	END IF;

	LOCK TABLE segid.nodes IN SHARE ROW EXCLUSIVE MODE;

	-- This database may issue the tag too, and its own node number must not be given away.
	SELECT * INTO own FROM segid.tags t WHERE t.tag = $3 AND t.node_bits > 0;
	IF own.upstream IS NOT NULL THEN
		RAISE EXCEPTION 'tag "%" gets its node number from server "%" here, '
			'so this database cannot give one', tag, own.upstream
			USING ERRCODE = 'object_not_in_prerequisite_state',
				HINT = 'Give all servers that one authority.';
	END IF;
	own_node := CASE WHEN own.tag IS NOT NULL THEN segid.node_number() END;

	SELECT * INTO known FROM segid.nodes n WHERE n.name = wanted;
	IF NOT FOUND THEN
		-- A server keeps its number without asking again, so a lost row's would be given twice.
		IF EXISTS (SELECT FROM segid.nodes n WHERE segid.may_be_behind(n.lineage)) THEN
			RAISE EXCEPTION 'cannot give "%" a node number, '
				'since segid.nodes may have lost rows in a restore or a failover', wanted
				USING ERRCODE = 'object_not_in_prerequisite_state',
					HINT = 'Insert the name and the node of each running server that it lacks. '
						'Then run UPDATE segid.nodes SET lineage = DEFAULT.';
		END IF;
		INSERT INTO segid.nodes (name, node, lineage)
		SELECT wanted, min(c.node), segid.this_lineage()
		FROM (SELECT 0 UNION ALL SELECT own_node + 1
			UNION ALL SELECT n.node + 1 FROM segid.nodes n) c (node)
		WHERE c.node IS DISTINCT FROM own_node AND NOT EXISTS (
			SELECT FROM segid.nodes n WHERE n.node = c.node)
		RETURNING * INTO known;
	END IF;

	IF known.node >= 1 << node_bits THEN
		RAISE EXCEPTION 'no node number of % bits is left for "%"', node_bits, wanted
			USING ERRCODE = 'sequence_generator_limit_exceeded',
				HINT = 'Delete the rows of retired servers from segid.nodes.';
	END IF;
	IF known.node = own_node THEN
		RAISE EXCEPTION 'node number % belongs to "%", and is also this database''s segid.node',
			known.node, wanted
			USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Set segid.node to what '
				'segid_register_node returns for a name of the authority''s own.';
	END IF;
	IF known.holders ->> tag <> holder THEN
		RAISE EXCEPTION 'another database issues tag "%" under the name "%"', tag, wanted
			USING ERRCODE = 'object_not_in_prerequisite_state',
				HINT = format('Give each server its own cluster_name. If the other is gone for '
					'good, run UPDATE segid.nodes SET holders = ''{}'' WHERE name = %L.', wanted);
	END IF;

	-- Write even when nothing changes. An earlier registration may not have reached the synchronous
	-- standby yet, and a commit that wrote no WAL would not wait for it.
	UPDATE segid.nodes n
	SET holders = CASE WHEN tag IS NULL OR holder IS NULL THEN n.holders
		ELSE n.holders || jsonb_build_object(tag, holder) END
	WHERE n.name = wanted;
	RETURN known.node;
END
$$;
COMMENT ON FUNCTION @extschema@.segid_register_node(text, integer, text, text) IS
	'on an authority: the snowflake node number for a server''s name, the same each time';
