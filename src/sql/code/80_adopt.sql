-- segid_adopt, which moves a column from a sequence to a tag. The function itself is at the end of
-- the file, after its steps. 70_move_columns.sql explains the arguments that they share.

-- Refuses a sequence that a tag cannot replace. Otherwise returns the last number that it has
-- issued, and its limit. "members" are the tables whose defaults are about to be replaced.
CREATE OR REPLACE FUNCTION segid.retiring_sequence(
	sequence regclass, nodes integer, members regclass[], failure text, OUT reached bigint,
	OUT max_value bigint
)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	options pg_sequence;
	last_value bigint;
	called boolean;
	dependent text;
BEGIN
	SELECT * INTO options FROM pg_sequence s WHERE s.seqrelid = sequence;
	EXECUTE format('SELECT last_value, is_called FROM %s', sequence) INTO last_value, called;
	IF options.seqincrement < 0 OR options.seqcycle THEN
		PERFORM segid.refuse('feature_not_supported', failure,
			format('Sequence %s %s, and a tag only counts upward.', sequence,
				CASE WHEN options.seqcycle THEN 'cycles' ELSE 'descends' END),
			'Keep the sequence. Or make it count upward with NO CYCLE, and use setval to put it '
				'above every ID that it has ever issued.');
	ELSIF options.seqincrement > 1 AND (options.seqincrement, last_value % options.seqincrement)
		IS DISTINCT FROM (nodes::bigint, segid.node_number()::bigint)
	THEN
		PERFORM segid.refuse('feature_not_supported', failure,
			format('Sequence %s counts by %s, so other servers or clients may be using the numbers '
				'in between.', sequence, options.seqincrement),
			format('For one of several servers, set segid.node to %s and name a tag created with '
				'nodes => %s. Otherwise set INCREMENT BY 1 first.',
				last_value % options.seqincrement, options.seqincrement));
	END IF;

	SELECT min(pg_describe_object(p.classid, p.objid, p.objsubid)) INTO dependent
	FROM pg_depend p
	WHERE (p.refclassid, p.refobjid, p.deptype) = ('pg_class'::regclass, sequence, 'n')
		AND NOT (p.classid = 'pg_attrdef'::regclass AND EXISTS (
			SELECT FROM pg_attrdef d WHERE d.oid = p.objid AND d.adrelid = ANY (members)));
	IF dependent IS NOT NULL THEN
		PERFORM segid.refuse('dependent_objects_still_exist', failure,
			format('Sequence %s is also used by %s.', sequence, dependent),
			'Remove that use first. The sequence has to go, '
				'or it would issue the same IDs as the tag.');
	END IF;

	reached := CASE WHEN last_value < 1 THEN 0 WHEN called THEN last_value ELSE last_value - 1 END;
	-- A limit that only comes from the sequence's type is stale once the column has been widened.
	max_value := nullif(options.seqmax, segid.integer_max(options.seqtypid));
END
$$;
COMMENT ON FUNCTION segid.retiring_sequence IS
	'internal: refuses a sequence that a tag cannot replace, or tells how far it has got';

-- IDs may have been handed out that are not in the table, and only a column's own sequence tells
-- how many. For a column that had none, this warns the caller, and names the sequences that an
-- application might have been calling.
CREATE OR REPLACE FUNCTION segid.warn_of_unknown_ids(
	relation regclass, attribute name, tag text, past bigint, old_tag text, had_sequence boolean
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	suspects text;
BEGIN
	IF old_tag <> tag THEN
		RAISE NOTICE 'column %.% no longer draws from tag "%", and goes on above %', relation,
			quote_ident(attribute), old_tag, past;
	END IF;
	IF had_sequence OR old_tag IS NOT NULL THEN
		RETURN;
	END IF;

	SELECT string_agg(name, ', ') INTO suspects FROM (
		SELECT s.seqrelid::regclass::text AS name FROM pg_sequence s
		WHERE NOT pg_is_other_temp_schema(
				(SELECT c.relnamespace FROM pg_class c WHERE c.oid = s.seqrelid))
			AND NOT EXISTS (
				SELECT FROM pg_depend d
				WHERE (d.classid, d.objid) = ('pg_class'::regclass, s.seqrelid)
					AND d.deptype IN ('a', 'i'))
		ORDER BY s.seqrelid LIMIT 5) unowned;
	IF past > 0 OR suspects IS NOT NULL THEN
		RAISE WARNING 'column %.% had no sequence of its own, so only its rows were checked',
			relation, quote_ident(attribute)
			USING DETAIL = format('The tag goes on above %s, and whatever filled the column may '
					'hold higher IDs.%s', past,
					' These sequences have no owner: ' || suspects || '.'),
				HINT = 'Stop that source, and run '
					|| segid.advice_call('segid_advance', tag, ':highest_handed_out');
	END IF;
END
$$;
COMMENT ON FUNCTION segid.warn_of_unknown_ids IS
	'internal: tells the caller of segid_adopt that IDs may be in use above a column''s rows';

-- Refuses a tag that the columns may not move to. "existing" is null if the tag is to be created,
-- and "name_is_made_up" is true if its name was made from those of the table and the column.
CREATE OR REPLACE FUNCTION segid.require_adoption_tag(
	chosen text, existing segid.tags, name_is_made_up boolean, tables regclass[], columns name[],
	failure text
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF EXISTS (SELECT FROM segid.columns_of(chosen) u
		WHERE (u.table_name, u.column_name) NOT IN (SELECT * FROM unnest(tables, columns)))
	THEN
		IF name_is_made_up THEN
			PERFORM segid.refuse('duplicate_object', failure,
				format('Another column already draws from tag "%s".', chosen),
				'Name a tag in the third argument: that one to share it, or a new one.');
		ELSIF existing.tag IS NULL OR NOT EXISTS (SELECT FROM segid.marks m WHERE m.tag = chosen)
		THEN
			-- A new tag would start above this column's IDs, and could repeat the other column's.
			PERFORM segid.refuse('undefined_object', failure, format(
				'Another column names tag "%s", and the tag or its mark does not exist.', chosen),
				'Run segid_sync() first.');
		END IF;
	END IF;
	IF existing.tag IS NULL AND segid.creation_obstacle() IS NOT NULL THEN
		PERFORM segid.refuse('insufficient_privilege', failure, 'You may not create tags.',
			segid.creation_obstacle());
	ELSIF existing.tag IS NOT NULL AND NOT segid.administers(chosen) THEN
		PERFORM segid.refuse('insufficient_privilege', failure, format('Tag "%s" belongs to %I.',
			chosen, segid.owner_of(chosen)), 'Name another tag in the third argument.');
	END IF;
	PERFORM segid.require_issuing(chosen, failure);
END
$$;
COMMENT ON FUNCTION segid.require_adoption_tag IS
	'internal: refuses a tag that segid_adopt may not create or use';

-- Refuses a column whose type or default cannot be converted. Otherwise returns the largest ID that
-- the widest column can store, the columns' sequences, and the roles that will need a grant on the
-- tag. "has_tag" is whether any of them draws from a tag now, and "old_tag" is the tag that the
-- named column draws from, if any.
CREATE OR REPLACE FUNCTION segid.survey_adopted_columns(
	tables regclass[], columns name[], chosen text, tag_is_new boolean, old_tag text, failure text,
	OUT type_max bigint, OUT sequences regclass[], OUT drawers oid[], OUT has_tag boolean
)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	member record;
	by_hand CONSTANT text := 'Create a tag that starts above every ID ever issued, '
		'make segid_next(''tag'') the default, and drop the sequence, if there is one.';
BEGIN
	sequences := '{}';
	drawers := '{}';
	has_tag := false;
	FOR member IN
		SELECT f.* FROM unnest(tables, columns) m (rel, att), segid.describe_column(m.rel, m.att) f
	LOOP
		IF segid.integer_max(member.type) IS NULL THEN
			PERFORM segid.refuse('datatype_mismatch', failure, format('%s is of type %s, '
				'not smallint, integer or bigint.', member.label, member.type),
				by_hand);
		ELSIF member.identity = 'a' THEN
			PERFORM segid.refuse('feature_not_supported', failure,
				format('%s is GENERATED ALWAYS, and a default cannot refuse explicit values.',
					member.label),
				format('Keep the identity. If the column may accept explicit values, run '
					'ALTER TABLE %s ALTER %I SET GENERATED BY DEFAULT first.',
					coalesce(member.partition_of, member.table_name), member.column_name));
		ELSIF (member.tag <> chosen AND member.tag IS DISTINCT FROM old_tag)
			OR (member.expression IS NOT NULL AND member.sequence IS NULL AND member.tag IS NULL)
		THEN
			PERFORM segid.refuse('feature_not_supported', failure,
				format('%s takes its value from %s.', member.label, member.expression),
				CASE WHEN member.expression ~ '(nextval|segid_next)[(]' THEN by_hand
					ELSE 'If a plain ID should replace that, drop the expression first.' END);
		END IF;
		has_tag := has_tag OR member.tag IS NOT NULL;
		type_max := greatest(type_max, segid.integer_max(member.type));
		IF member.sequence <> ALL (sequences) AND member.sequence IS NOT NULL THEN
			sequences := sequences || member.sequence;
		END IF;
		-- Whoever may insert must be able to draw. For a nextval default the sequence's grants say
		-- who that is (see segid.survey_retiring_sequences), and an existing tag has its grants.
		IF member.expression IS NULL OR member.tag <> chosen
			OR (member.tag IS NOT NULL AND tag_is_new)
		THEN
			drawers := drawers || ARRAY(SELECT segid.writers(member.table_name));
		END IF;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.survey_adopted_columns IS
	'internal: checks the columns that segid_adopt converts, and tells what they need';

-- Checks each sequence that is to be dropped. Returns the highest number that any has issued, the
-- lowest of their limits, and the roles that may draw from them. "owner" is their owner, if they
-- have the same one.
CREATE OR REPLACE FUNCTION segid.survey_retiring_sequences(
	sequences regclass[], nodes integer, tables regclass[], failure text,
	OUT reached bigint, OUT max_value bigint, OUT drawers oid[], OUT owner oid
)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	old regclass;
BEGIN
	reached := 0;
	drawers := '{}';
	SELECT min(c.relowner) INTO owner FROM pg_class c WHERE c.oid = ANY (sequences)
	HAVING count(DISTINCT c.relowner) = 1;
	FOREACH old IN ARRAY sequences LOOP
		SELECT greatest(survey_retiring_sequences.reached, s.reached),
			least(survey_retiring_sequences.max_value, s.max_value)
		INTO reached, max_value FROM segid.retiring_sequence(old, nodes, tables, failure) s;
		drawers := drawers || ARRAY(
			SELECT e.grantee
			FROM pg_class c, aclexplode(coalesce(c.relacl, acldefault('s', c.relowner))) e
			WHERE c.oid = old AND e.privilege_type IN ('USAGE', 'UPDATE')
			UNION
			SELECT roleid FROM pg_auth_members WHERE roleid = 'pg_write_all_data'::regrole);
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.survey_retiring_sequences IS
	'internal: segid.retiring_sequence for several sequences, and who draws from them';

-- Finds the highest stored ID that the tag could issue again. The tag stops at "ceiling", so any
-- IDs above that are left out, with a warning.
CREATE OR REPLACE FUNCTION segid.highest_adopted_id(
	tables regclass[], columns name[], tops boolean[], type_max bigint, ceiling bigint,
	tag_is_new boolean, label text
) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	highest bigint := segid.highest_shared_id(tables, columns, tops, type_max);
BEGIN
	-- IDs above a Citus coordinator's range belong to the workers. segid_adopt advances their tags
	-- in its last step.
	IF segid.citus_group() = 0 AND tag_is_new THEN
		highest := segid.highest_shared_id(tables, columns, tops, (segid.citus_range(0)).last);
	END IF;
	IF highest > ceiling THEN
		RAISE WARNING 'column % holds IDs above %, which are taken to be another server''s',
			label, ceiling
			USING HINT = 'If you ever raise the tag''s max_value, run segid_sync() after it.';
		highest := segid.highest_shared_id(tables, columns, tops, ceiling);
	END IF;
	RETURN highest;
END
$$;
COMMENT ON FUNCTION segid.highest_adopted_id IS
	'internal: the highest stored ID that an adopted column''s tag must start above';

-- Tells the caller what changes besides the named column's default, and what may break when the
-- sequences are dropped. It must run while they still exist.
CREATE OR REPLACE FUNCTION segid.announce_adoption(
	relation regclass, attribute name, chosen text, tables regclass[], columns name[],
	sequences regclass[]
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	member record;
BEGIN
	FOR member IN
		SELECT f.* FROM unnest(tables, columns) m (rel, att), segid.describe_column(m.rel, m.att) f
		WHERE f.partition_of IS NULL AND f.tag IS NULL
	LOOP
		IF (member.table_name, member.column_name) <> (relation, attribute) THEN
			RAISE NOTICE 'column % shares these IDs, and now draws from tag "%" too', member.label,
				chosen;
		END IF;
	END LOOP;
	-- pg_depend does not show which functions use a sequence, so search their text.
	FOR member IN
		SELECT p.oid::regprocedure AS function, c.oid::regclass AS sequence
		FROM pg_class c JOIN pg_proc p ON strpos(lower(p.prosrc), lower(c.relname)) > 0
			AND p.prosrc ~* '(next|curr|set)val'
		WHERE c.oid = ANY (sequences) AND p.pronamespace <> 'segid'::regnamespace
			AND p.proname !~ '^segid_' ORDER BY p.oid, c.oid
	LOOP
		RAISE WARNING 'function % seems to use sequence %, which is dropped', member.function,
			member.sequence
			USING HINT = format('Have it call segid_next(%L).', chosen);
	END LOOP;

	PERFORM segid.citus_warn_of_copies(sequences);
END
$$;
COMMENT ON FUNCTION segid.announce_adoption IS
	'internal: the notices and warnings of segid_adopt about other columns and functions';

-- Drops the columns' identities, defaults and sequences, and makes segid_next their default.
CREATE OR REPLACE FUNCTION segid.replace_sequences(
	tables regclass[], columns name[], tops boolean[], sequences regclass[], chosen text
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	member record;
	old regclass;
BEGIN
	-- Dropping an identity drops its sequence, so first drop the defaults that use that sequence.
	FOR member IN
		SELECT f.* FROM unnest(tables, columns) m (rel, att), segid.describe_column(m.rel, m.att) f
		WHERE f.sequence IS NOT NULL ORDER BY f.identity
	LOOP
		EXECUTE format(CASE member.identity WHEN '' THEN 'ALTER TABLE ONLY %s ALTER %I DROP DEFAULT'
			ELSE 'ALTER TABLE %s ALTER %I DROP IDENTITY' END,
			member.table_name, member.column_name);
	END LOOP;
	FOR old IN SELECT c.oid FROM pg_class c WHERE c.oid = ANY (sequences) LOOP
		EXECUTE format('DROP SEQUENCE %s', old);
	END LOOP;
	FOR member IN SELECT * FROM unnest(tables, columns, tops) m (rel, att, top) WHERE m.top LOOP
		EXECUTE format('ALTER TABLE %s ALTER %I SET DEFAULT %s(%L::text)', member.rel, member.att,
			'@extschema@.segid_next', chosen);
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.replace_sequences IS
	'internal: makes columns draw from a tag, and drops their sequences';

-- Advances the tag past the adopted IDs if it is "behind" them, and warns of what the caller must
-- still do. "existing" is the tag as it was before the adoption, or null.
CREATE OR REPLACE FUNCTION segid.advance_adopted_tag(
	chosen text, existing segid.tags, behind boolean, past bigint, type_max bigint, label text
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	leapt text;
BEGIN
	IF existing.max_value < type_max
		AND existing.max_value IN (segid.integer_max('smallint'), segid.integer_max('integer'))
	THEN
		RAISE WARNING 'tag "%" stops at %, though column % holds more', chosen, existing.max_value,
			label
			USING HINT = segid.advice_call('segid_alter', chosen, 'max_value => ' || type_max);
	END IF;
	IF behind THEN
		leapt := segid.move_past(chosen, past);
	END IF;
	IF leapt IS NOT NULL THEN
		RAISE NOTICE 'tag "%" was advanced past %', chosen, past USING DETAIL = leapt;
	END IF;
	PERFORM segid.notice_stop(chosen);
	IF past > 0 AND existing.mode = 'segment'
		AND (existing.upstream IS NOT NULL OR existing.nodes > 1)
	THEN
		RAISE WARNING 'other servers may still issue IDs of tag "%" that column % has used', chosen,
			label
			USING HINT = format('Run this on %severy other server: %s',
				CASE WHEN existing.upstream IS NOT NULL THEN 'the authority, and then on ' END,
				segid.advice_call('segid_advance', chosen, past::text));
	END IF;
	PERFORM segid.citus_spread(chosen, segid.citus_pasts(chosen))
	FROM segid.citus_tags c WHERE c.tag = chosen AND segid.citus_group() = 0;
END
$$;
COMMENT ON FUNCTION segid.advance_adopted_tag IS
	'internal: the last step of segid_adopt, which a rollback does not undo';

-- Locks the columns that share the IDs, makes every check, and finds the highest ID in use. Then it
-- replaces the defaults and drops the sequences. Advancing an existing tag comes last, since a
-- rollback does not undo it.
CREATE OR REPLACE FUNCTION @extschema@.segid_adopt(
	"table" regclass, "column" name, tag text DEFAULT NULL
) RETURNS text
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	failure text := segid.lock_column('adopt', "table", "column");
	named record;
	chosen text;
	existing segid.tags;
	tables regclass[];
	columns name[];
	tops boolean[];
	survey record;
	retiring record;
	ceiling bigint;
	highest bigint;
	past bigint;
	behind boolean;
BEGIN
	SELECT * INTO named FROM segid.describe_column("table", "column");
	IF named.partition_of IS NOT NULL THEN
		PERFORM segid.refuse('wrong_object_type', failure, 'The table is a partition.',
			format('Adopt the column of %s, which covers its partitions.', named.partition_of));
	END IF;
	PERFORM segid.lock_sharing_columns("table", "column", NULL, failure);
	SELECT array_agg(m.table_name), array_agg(m.column_name), array_agg(m.top)
	INTO tables, columns, tops FROM segid.sharing_columns("table", "column", NULL) m;

	SELECT coalesce(tag, named.tag,
		concat(nullif(n.nspname, 'public') || '.', c.relname, '_', "column")) INTO chosen
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = "table";
	SELECT * INTO existing FROM segid.tags t WHERE t.tag = chosen;
	PERFORM segid.require_adoption_tag(chosen, existing, tag IS NULL AND named.tag IS NULL, tables,
		columns, failure);
	SELECT * INTO survey FROM segid.survey_adopted_columns(tables, columns, chosen,
		existing.tag IS NULL, named.tag, failure);
	SELECT * INTO retiring
	FROM segid.survey_retiring_sequences(survey.sequences, existing.nodes, tables, failure);

	ceiling := least(survey.type_max, coalesce(existing.max_value, retiring.max_value));
	highest := segid.highest_adopted_id(tables, columns, tops, survey.type_max, ceiling,
		existing.tag IS NULL, named.label);
	highest := greatest(highest, segid.highest_referenced_id(tables, columns,
		least(ceiling, CASE segid.citus_group() WHEN 0 THEN (segid.citus_range(0)).last END),
		failure));
	-- A column that draws from a tag already is ahead of any sequence that was left behind.
	PERFORM segid.require_no_setback(survey.sequences,
		CASE WHEN highest > retiring.reached AND NOT survey.has_tag THEN highest END, failure);
	past := greatest(retiring.reached, highest);
	-- A column that leaves another tag may have stored any ID of that tag. An empty one is taken to
	-- be a new copy of a table, which has used none.
	IF named.tag <> chosen AND highest > 0 THEN
		past := greatest(past, (SELECT o.reached FROM segid.overview o WHERE o.tag = named.tag));
	END IF;
	IF greatest(past, (SELECT o.reached FROM segid.overview o WHERE o.tag = chosen)) >= ceiling THEN
		PERFORM segid.refuse('sequence_generator_limit_exceeded', failure,
			format('No ID is left: the next one would be above %s.', ceiling),
			'Widen the column, or raise the limit of its sequence or tag.');
	END IF;

	PERFORM segid.announce_adoption("table", "column", chosen, tables, columns, survey.sequences);
	PERFORM segid.replace_sequences(tables, columns, tops, survey.sequences, chosen);
	IF existing.tag IS NULL THEN
		behind := segid.create_above(chosen, past, ceiling);
		-- Owning the tag is like owning the sequences. If theirs differ, the caller keeps it.
		PERFORM segid.hand_over(chosen,
			CASE survey.sequences WHEN '{}' THEN named.owner ELSE retiring.owner END,
			survey.drawers || retiring.drawers);
	ELSE
		PERFORM segid.hand_over(chosen, NULL, survey.drawers || retiring.drawers);
		behind := chosen = ANY (segid.tags_to_advance(ARRAY[chosen], ARRAY[past]));
	END IF;
	IF highest > retiring.reached AND survey.sequences <> '{}' THEN
		RAISE WARNING 'column % holds ID %, and its sequence has only reached %', named.label,
			highest, retiring.reached
			USING DETAIL = 'The tag continues above that ID.',
				HINT = 'If it is in another server''s range, give the sequence a MAXVALUE below '
					'that range, and adopt into a new tag.';
	END IF;
	PERFORM segid.warn_of_unknown_ids("table", "column", chosen, past, named.tag,
		survey.sequences <> '{}');
	PERFORM segid.advance_adopted_tag(chosen, existing, behind, past, survey.type_max, named.label);
	RETURN chosen;
END
$$;
COMMENT ON FUNCTION @extschema@.segid_adopt(regclass, name, text) IS
	'makes a serial, identity or plain integer column draw from a tag, drops its sequence, '
		'and returns the tag';
