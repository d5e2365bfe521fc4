-- Tags and prefixes in a Citus cluster. Each node has an ordinary tag with a range or a node number
-- of its own, so a draw involves no other node. The coordinator sends the definition to the workers
-- after each change, in the same distributed transaction.

CREATE OR REPLACE FUNCTION segid.citus_run(command text) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_citus_run' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.citus_run IS 'internal: runs a command on the other nodes';

CREATE OR REPLACE FUNCTION segid.citus_send_key(prefix text) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_citus_send_key' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.citus_send_key IS 'internal: gives the other nodes a prefix''s key';

-- A worker's part in running those commands for an ordinary role: see api/citus_commands.c.
CREATE OR REPLACE FUNCTION segid.citus_request(digest bytea) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_citus_request' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.citus_request IS 'internal: asks to run a command of the coordinator';

CREATE OR REPLACE FUNCTION segid.citus_approve(digest bytea) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_citus_approve' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.citus_approve IS
	'internal: lets the transaction that has asked for it run a command once';

CREATE OR REPLACE FUNCTION segid.citus_run_approved(command text, secret bytea) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_citus_run_approved' LANGUAGE C VOLATILE STRICT SECURITY DEFINER
	SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION segid.citus_run_approved IS
	'internal: runs a command that a superuser has approved';

CREATE OR REPLACE FUNCTION segid.citus_run_here(command text, secret bytea) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_citus_run_here' LANGUAGE C VOLATILE STRICT
	SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION segid.citus_run_here IS 'internal: runs a superuser''s own command';

CREATE OR REPLACE FUNCTION segid.citus_spread(name text, pasts text) RETURNS void
	AS 'MODULE_PATHNAME', 'segid_citus_spread' LANGUAGE C VOLATILE STRICT;
COMMENT ON FUNCTION segid.citus_spread IS
	'internal: sends a tag or a prefix that the caller administers to the other nodes';

CREATE OR REPLACE FUNCTION segid.citus_obstacle(tag text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	last_group integer := (SELECT coalesce(max(groupid), 0) FROM pg_dist_node);
	own_last bigint := (segid.citus_range(0)).last;
BEGIN
	RETURN (
		SELECT CASE WHEN t.nodes > 1 OR t.upstream IS NOT NULL THEN
				'It shares its IDs between servers in another way.'
			WHEN t.node_bits = 0 OR last_group >= 1 << t.node_bits THEN
				format('Its node_bits have no room for node group %s.', greatest(last_group, 1))
			WHEN t.mode = 'snowflake' THEN NULL
			WHEN l.max_value <= (segid.citus_range(greatest(last_group, 1))).after THEN
				format('Its max_value, %s, is too small to give each node 2^48 IDs.', l.max_value)
			WHEN greatest(m.max_id, t.start) > own_last THEN
				'It has got beyond the coordinator''s share, which ends below 2^48.'
			END
		FROM segid.tags t
		LEFT JOIN segid.marks m USING (tag)
		LEFT JOIN segid.citus_tags c USING (tag),
		LATERAL (SELECT CASE WHEN c.shared AND t.max_value = own_last THEN c.max_value
			ELSE t.max_value END) l (max_value)
		WHERE t.tag = $1);
END
$$;
COMMENT ON FUNCTION segid.citus_obstacle IS
	'internal: why a tag cannot be split between the nodes, or null';

-- Limits the coordinator's own tag to its range, and keeps the full max_value in segid.citus_tags.
-- When a tag is first shared, its mark is locked and returned. The mark then cannot leave the range
-- before the commit, and the workers of a snowflake tag can start above it.
CREATE OR REPLACE FUNCTION segid.citus_take_share(tag text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	own_last bigint := (segid.citus_range(0)).last;
	mark bigint;
BEGIN
	IF NOT EXISTS (SELECT FROM segid.citus_tags c WHERE c.tag = $1) THEN
		mark := segid.lock_mark(tag);
	END IF;
	PERFORM segid.refuse('feature_not_supported',
		format('cannot distribute tag "%s"', tag), reason,
		'Keep it on the coordinator. On each worker, create a user mapping for a foreign server '
		'that leads here, and a tag of this name with that server as its upstream.')
	FROM segid.citus_obstacle(tag) reason WHERE reason IS NOT NULL;

	INSERT INTO segid.citus_tags AS c
	SELECT t.tag, 0, true, t.max_value FROM segid.tags t WHERE t.tag = $1
	ON CONFLICT ON CONSTRAINT citus_tags_pkey DO UPDATE SET max_value = excluded.max_value
	WHERE excluded.max_value NOT IN (own_last, c.max_value);
	UPDATE segid.tags t SET max_value = own_last
	WHERE t.tag = $1 AND t.mode = 'segment' AND t.max_value > own_last;
	RETURN mark;
END
$$;
COMMENT ON FUNCTION segid.citus_take_share IS
	'internal: records a tag as shared, and returns its mark if it was not before';

-- Whether Citus would still switch this transaction to one connection for each node, which it will
-- not once it has run a statement on several shards in parallel. It has no function that tells. But
-- it checks this before it lets an extension be updated, so try an update that cannot succeed.
CREATE OR REPLACE FUNCTION segid.citus_may_be_sequential() RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET citus.enable_ddl_propagation = on AS $$
BEGIN
	IF EXISTS (
		SELECT FROM pg_locks l JOIN pg_dist_partition p ON p.logicalrelid = l.relation
		WHERE l.pid = pg_backend_pid())
	THEN
		ALTER EXTENSION segid UPDATE TO 'no such version';
	END IF;
	RETURN true;
EXCEPTION
	WHEN invalid_parameter_value THEN RETURN true;
	WHEN OTHERS THEN RETURN false;
END
$$;
COMMENT ON FUNCTION segid.citus_may_be_sequential IS
	'internal: whether the transaction has run nothing on several shards in parallel';

-- What is sent to a worker is visible only over that connection until the commit. So have Citus use
-- one connection for each node from here on, as it does after creating a type. When it is too late
-- for that, Citus would refuse other commands in that mode, so only have it open no more of them.
CREATE OR REPLACE FUNCTION segid.citus_keep_connections() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF current_setting('citus.multi_shard_modify_mode') = 'sequential' THEN
		RETURN;
	ELSIF segid.citus_may_be_sequential() THEN
		SET LOCAL citus.multi_shard_modify_mode = 'sequential';
	ELSE
		SET LOCAL citus.max_adaptive_executor_pool_size = 1;
	END IF;
END
$$;
COMMENT ON FUNCTION segid.citus_keep_connections IS
	'internal: lets the rest of the transaction see what was sent to the workers';

-- Has every worker call segid.citus_receive with the tag or prefix as it is now. Citus's own log of
-- commands is off, since one of them has a prefix's key.
CREATE OR REPLACE FUNCTION segid.citus_send(name text, pasts jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET citus.log_remote_commands = off AS $$
DECLARE
	mark bigint := (SELECT segid.citus_take_share(t.tag) FROM segid.tags t WHERE t.tag = name);
	prefix jsonb := (
		SELECT to_jsonb(p)
		FROM segid.prefixes p JOIN segid.prefix_keys k USING (prefix) WHERE p.prefix = name);
BEGIN
	PERFORM segid.citus_keep_connections();
	PERFORM segid.citus_send_key(name) WHERE prefix IS NOT NULL;
	PERFORM segid.citus_run(format('SELECT segid.citus_receive(%L, %L, %L, %L, %L, %L)', name,
		(SELECT to_jsonb(t) || jsonb_build_object('max_value', c.max_value, 'draw_only',
				ARRAY(SELECT g.role FROM segid.grantees(name) g WHERE NOT g.may_reserve))
			FROM segid.tags t JOIN segid.citus_tags c USING (tag) WHERE t.tag = name),
		prefix, ARRAY(SELECT g.role::text FROM segid.grantees(name) g), pasts, mark));
END
$$;
COMMENT ON FUNCTION segid.citus_send IS
	'internal: gives the other nodes a tag or a prefix as it now is, or drops it there';

-- On a worker, refuses to create or change what must come from the coordinator. A worker may only
-- create a striped or an upstream tag, since those share IDs between servers in their own way.
CREATE OR REPLACE FUNCTION segid.citus_worker_event(name text, event text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF event = 'create' AND EXISTS (
		SELECT FROM segid.tags t WHERE t.tag = name AND (t.nodes > 1 OR t.upstream IS NOT NULL))
	THEN
		-- A row in segid.citus_tags changes the name of the tag's fence file, so a mark that
		-- already has a file gets no row.
		INSERT INTO segid.citus_tags SELECT m.tag, segid.citus_group(), false
		FROM segid.marks m WHERE m.tag = name AND NOT m.fenced
		ON CONFLICT (tag) DO UPDATE SET node_group = excluded.node_group, shared = false;
	ELSIF event = 'create' OR event = 'change' AND (
		EXISTS (SELECT FROM segid.citus_tags c WHERE c.tag = name AND c.shared)
		OR EXISTS (SELECT FROM segid.prefix_keys k WHERE k.prefix = name))
	THEN
		PERFORM segid.refuse('object_not_in_prerequisite_state',
			format('cannot %s "%s" on a Citus worker', event, name),
			'Another node could issue the same IDs.',
			'Do it on the coordinator. If it is there already, run segid_distribute() there.');
	END IF;
END
$$;
COMMENT ON FUNCTION segid.citus_worker_event IS 'internal: segid.citus_event on a worker';

-- The library calls this as the extension's owner, on any server with Citus, after it has checked
-- the caller's rights. The events are create, change, distribute, check advance, advance, freeze,
-- thaw and forget.
CREATE OR REPLACE FUNCTION segid.citus_event(
	name text, event text, value text, by_superuser boolean
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	mode text := (SELECT t.mode FROM segid.tags t WHERE t.tag = name);
	shared boolean := EXISTS (SELECT FROM segid.citus_tags c WHERE c.tag = name AND c.shared);
	is_prefix boolean := mode IS NULL
		AND EXISTS (SELECT FROM segid.prefix_keys k WHERE k.prefix = name);
	obstacle text;
BEGIN
	IF event = 'forget' THEN
		DELETE FROM segid.citus_tags c WHERE c.tag = name;
	END IF;
	IF by_superuser AND current_setting('segid_citus.receiving', true) = 'on' THEN
		RETURN;
	ELSIF segid.citus_group() > 0 THEN
		PERFORM segid.citus_worker_event(name, event);
	ELSIF segid.citus_group() IS NULL AND NOT shared THEN
		RETURN;
	ELSIF event = 'create' AND mode IS NOT NULL AND NOT shared THEN
		obstacle := segid.citus_obstacle(name);
		IF obstacle IS NULL THEN
			PERFORM segid.citus_send(name, '{}');
		ELSE
			RAISE NOTICE 'tag "%" is only on the coordinator', name USING DETAIL = obstacle;
		END IF;
	ELSIF event = 'distribute' OR event IN ('create', 'change') AND (shared OR is_prefix) THEN
		PERFORM segid.citus_send(name, coalesce(value, '{}')::jsonb);
	ELSIF event = 'forget' THEN
		PERFORM segid.citus_run(format('SELECT segid.citus_forget(%L)', name));
	ELSIF event = 'check advance' AND shared AND mode = 'segment'
		AND value::bigint > (segid.citus_range(0)).last
	THEN
		PERFORM segid.refuse('invalid_parameter_value',
			format('past is %s, which is in the range of node group %s', value,
				value::bigint >> 48),
			'Each node of the cluster issues a range of its own.', 'Advance the tag on that node.');
	ELSIF shared AND (event IN ('freeze', 'thaw') OR event = 'advance' AND mode = 'snowflake') THEN
		PERFORM segid.citus_run(format('SELECT @extschema@.%I(tag%s) FROM segid.tags '
			'WHERE tag = %L', 'segid_' || event, ', ' || value::bigint, name));
	END IF;
END
$$;
COMMENT ON FUNCTION segid.citus_event IS 'internal: carries a change to the nodes of a cluster';
