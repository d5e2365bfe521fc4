-- segid_distribute, and what a Citus worker does with what the coordinator sends.

-- On a worker, creates or updates the tag to match "wanted", which is the coordinator's definition,
-- within this node's range. Then it advances the tag past "past" if it is behind.
CREATE OR REPLACE FUNCTION segid.citus_receive_tag(wanted segid.tags, past bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	own integer := segid.citus_group();
	share record := segid.citus_range(own);
	last bigint := least(wanted.max_value, CASE wanted.mode WHEN 'segment' THEN share.last END);
	name text := wanted.tag;
BEGIN
	PERFORM segid.refuse('object_not_in_prerequisite_state',
		format('tag "%s" has an upstream or stripes on node group %s', name, own), NULL,
		'Leave it as it is, or use a new tag.')
	FROM segid.tags t WHERE t.tag = name AND (t.nodes > 1 OR t.upstream IS NOT NULL);

	-- With no row for this node group, any tag of this name was copied from another node, or was
	-- made before this node joined. Drop it and start again.
	IF NOT EXISTS (SELECT FROM segid.citus_tags c WHERE (c.tag, c.node_group) = (name, own)) THEN
		PERFORM @extschema@.segid_drop(t.tag, false, true) FROM segid.tags t WHERE t.tag = name;
		UPDATE segid.marks m SET fenced = false WHERE m.tag = name;
		INSERT INTO segid.citus_tags VALUES (name, own, true)
		ON CONFLICT (tag) DO UPDATE SET node_group = own, shared = true;
	END IF;

	IF EXISTS (SELECT FROM segid.tags t WHERE t.tag = name) THEN
		NULL;
	ELSIF wanted.mode = 'segment' THEN
		PERFORM @extschema@.segid_create(name, greatest(share.after, past) + 1, wanted.step,
			wanted.max_step, last, NULL::text, NULL::text, false, 1, NULL::text);
	ELSE
		PERFORM @extschema@.segid_create_snowflake(name, wanted.epoch, wanted.node_bits,
			wanted.sequence_bits, wanted.on_clock_rollback, last, NULL::text, NULL::text, false,
			NULL::text);
	END IF;
	UPDATE segid.tags t
	SET (owner, owner_role, step, max_step, max_value, cache, on_clock_rollback, description) = (
		wanted.owner, wanted.owner_role, wanted.step, wanted.max_step, last, wanted.cache,
		wanted.on_clock_rollback, wanted.description)
	WHERE t.tag = name;

	IF name = ANY (segid.tags_to_advance(ARRAY[name], ARRAY[past])) AND past > 0 THEN
		PERFORM segid.require_issuing(name,
			format('cannot advance tag "%s" on node group %s', name, own));
		PERFORM @extschema@.segid_advance(name, past);
	END IF;
END
$$;
COMMENT ON FUNCTION segid.citus_receive_tag IS
	'internal: gives a worker its share of a tag, above past';

-- Runs on each worker when the coordinator calls segid.citus_send. "pasts" maps each node group to
-- its highest stored ID. "mark" is the coordinator's mark, if the tag is being shared for the first
-- time. If both "tag" and "prefix" are null, the name has been dropped.
CREATE OR REPLACE FUNCTION segid.citus_receive(
	name text, tag jsonb, prefix jsonb, roles text[], pasts jsonb, mark bigint
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET segid_citus.receiving = on
SET client_min_messages = warning AS $$
BEGIN
	IF segid.citus_group() > 0 IS NOT TRUE THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state',
			'a Citus worker does not know its node group', NULL,
			'Run start_metadata_sync_to_all_nodes() on the coordinator.');
	ELSIF tag IS NOT NULL THEN
		PERFORM segid.citus_receive_tag(jsonb_populate_record(NULL::segid.tags, tag),
			coalesce((pasts ->> segid.citus_group()::text)::bigint,
				CASE tag ->> 'mode' WHEN 'snowflake' THEN mark END, 0));
	ELSIF prefix IS NOT NULL THEN
		-- The key has come before, from segid.citus_send_key.
		PERFORM @extschema@.segid_create_prefix(name, NULL::bytea, true);
		UPDATE segid.prefixes p
		SET owner = $3 ->> 'owner', owner_role = ($3 ->> 'owner_role')::segid.role
		WHERE p.prefix = name;
	ELSE
		PERFORM @extschema@.segid_drop(name, true, true);
	END IF;
	DELETE FROM segid.grants g WHERE g.tag = name;
	INSERT INTO segid.grants (tag, role, may_reserve)
	SELECT name, r, ($2 -> 'draw_only' ? r) IS NOT TRUE FROM unnest(roles) r;
END
$$;
COMMENT ON FUNCTION segid.citus_receive IS
	'internal: makes a worker''s tag or prefix follow the coordinator''s';

CREATE OR REPLACE FUNCTION segid.citus_forget(name text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT @extschema@.segid_forget(name)
	WHERE EXISTS (SELECT FROM segid.citus_tags c JOIN segid.marks USING (tag)
			WHERE c.tag = name AND c.shared)
		OR EXISTS (SELECT FROM segid.prefix_keys k WHERE k.prefix = name)
$$;
COMMENT ON FUNCTION segid.citus_forget IS
	'internal: segid_forget on a worker, for what the coordinator has sent it';

-- Returns a JSON object that maps each worker's node group to the highest ID stored in its range. A
-- tag's columns can have such IDs after a restore, or from a bigserial that the tag replaced.
CREATE OR REPLACE FUNCTION segid.citus_pasts(tag text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN (
		SELECT coalesce(jsonb_object_agg(groupid, past), '{}')
		FROM (
			SELECT n.groupid, max(id) AS past
			FROM (SELECT DISTINCT groupid FROM pg_dist_node WHERE groupid > 0) n,
				segid.citus_range(n.groupid) r, segid.tags t, segid.columns_of(t.tag) c,
				pg_class k, segid.highest_id(k.oid, c.column_name, r.last) id
			WHERE t.tag = $1 AND t.mode = 'segment' AND c.type_max > r.after AND id > r.after
				AND k.oid = c.table_name AND k.relkind IN ('r', 'p')
				AND (k.oid IN (SELECT segid.citus_tables()) OR segid.may_draw(t.tag, k.relowner))
			GROUP BY n.groupid
		) highest);
END
$$;
COMMENT ON FUNCTION segid.citus_pasts IS 'internal: a tag''s highest stored ID in each group';

CREATE OR REPLACE FUNCTION segid.distribute(
	named text, OUT tag text, OUT action text, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF segid.citus_group() IS DISTINCT FROM 0 THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state',
			'segid_distribute is only for the coordinator of a Citus cluster', NULL,
			'Run it there, after citus_add_node.');
	END IF;
	PERFORM segid.require_fresh_snapshots('segid_distribute');
	FOR tag IN
		SELECT named WHERE named IS NOT NULL
		UNION ALL SELECT t.tag COLLATE "default" FROM segid.tags t WHERE named IS NULL
		UNION ALL SELECT p.prefix COLLATE "default" FROM segid.prefixes p WHERE named IS NULL
		ORDER BY 1
	LOOP
		PERFORM segid.require_tag(tag)
		WHERE NOT EXISTS (SELECT FROM segid.prefixes p WHERE p.prefix = tag);
		detail := CASE WHEN named IS NOT NULL THEN NULL
			WHEN NOT segid.administers(tag) THEN 'It belongs to another role.'
			ELSE segid.citus_obstacle(tag) END;
		action := CASE WHEN detail IS NULL THEN 'distributed' ELSE 'skipped' END;
		PERFORM segid.citus_spread(tag, segid.citus_pasts(tag)) WHERE detail IS NULL;
		RETURN NEXT;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.distribute IS 'internal: the body of segid_distribute';

CREATE OR REPLACE FUNCTION @extschema@.segid_distribute(
	tag text DEFAULT NULL, OUT tag text, OUT action text, OUT detail text
) RETURNS SETOF record
LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
	SELECT * FROM segid.distribute($1 COLLATE "default")
$$;
COMMENT ON FUNCTION @extschema@.segid_distribute(text) IS
	'on a Citus coordinator: gives every node a tag or a prefix, or all, with their grants';
