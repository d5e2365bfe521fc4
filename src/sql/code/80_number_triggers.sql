-- Creating and dropping the triggers of a numbered column. These functions run as the caller.

-- Creates a column's triggers on one table. "stem" is the name of the first, which may be there
-- already. The view segid.numberings reads the settings back from it, so the order of its columns
-- matters. A column with bare numbers may have release 1.1's trigger whose name ends in at_commit.
CREATE OR REPLACE FUNCTION segid.create_number_triggers(
	wanted segid.numbered_columns, relation regclass, stem text, key integer, bare_numbers boolean,
	replacing boolean
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	columns text := (
		SELECT string_agg(quote_ident(c), ', ') FROM unnest(wanted.column_name
			|| wanted.scope_columns || wanted.time_column || wanted.when_column) c);
	words text := (
		SELECT string_agg(quote_literal(word), ', ') FROM unnest(wanted.counter
			|| array_fill('scope'::text, ARRAY[cardinality(wanted.scope_columns)])
			|| ARRAY[CASE WHEN wanted.time_column IS NOT NULL THEN 'time' END,
				CASE WHEN wanted.when_column IS NOT NULL THEN 'when' END,
				CASE WHEN wanted.at_commit THEN 'at_commit' END,
				CASE WHEN wanted.keep_unreadable THEN 'keep_unreadable' END,
				CASE WHEN bare_numbers THEN 'bare_numbers' END,
				'zone=' || wanted.time_zone]
			|| ARRAY(SELECT 'value=' || unnest(wanted.when_values)) || ('key=' || key)) word);
BEGIN
	EXECUTE format($sql$
		CREATE %11$s TRIGGER %1$I BEFORE INSERT OR UPDATE OF %4$s ON %2$s FOR EACH ROW
			EXECUTE FUNCTION segid.number_row(%5$s);
		CREATE TRIGGER %8$I BEFORE UPDATE ON %2$s FOR EACH ROW
			EXECUTE FUNCTION segid.number_changed_row('key=%3$s');
		CREATE %6$s TRIGGER %9$I AFTER INSERT OR UPDATE ON %2$s %7$s FOR EACH ROW
			WHEN (segid.row_stored(%3$s, NEW.tableoid, NEW.ctid))
			EXECUTE FUNCTION segid.number_row_at_commit('key=%3$s');
		CREATE TRIGGER %10$I AFTER INSERT OR UPDATE ON %2$s FOR EACH STATEMENT
			EXECUTE FUNCTION segid.rows_written('key=%3$s')$sql$,
		stem, relation, key, columns, words, CASE WHEN wanted.at_commit THEN 'CONSTRAINT' END,
		CASE WHEN wanted.at_commit THEN 'DEFERRABLE INITIALLY DEFERRED' END, stem || '_changed',
		stem || CASE WHEN wanted.at_commit AND NOT bare_numbers
			THEN '_at_commit' ELSE '_stored' END,
		stem || '_written', CASE WHEN replacing THEN 'OR REPLACE' END);
END
$$;
COMMENT ON FUNCTION segid.create_number_triggers IS
	'internal: creates a numbered column''s triggers on one table';

-- Creates a column's triggers on its table and on the inheritance children that have none.
CREATE OR REPLACE FUNCTION segid.add_number_triggers(wanted segid.numbered_columns) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	top segid.numberings;
BEGIN
	SELECT * INTO top FROM segid.numberings n
	WHERE (n.table_name, n.column_name) = (wanted.table_name, wanted.column_name);
	IF top.key IS NULL THEN
		SELECT coalesce(max(substring(tgname FROM '^zz_segid_number_([0-9]{1,8})')::int), 0) + 1
		INTO top.key FROM pg_trigger WHERE tgrelid IN (SELECT segid.heirs(wanted.table_name));

		-- Triggers fire in the order of their names. These should come last, since another may set
		-- the scope or discard the row.
		top.trigger_name := 'zz_segid_number_' || top.key;
	END IF;
	PERFORM segid.create_number_triggers(wanted, h, top.trigger_name, top.key,
		coalesce(top.bare_numbers, false), replacing => false)
	FROM unnest(ARRAY(
		SELECT segid.heirs(wanted.table_name)
		EXCEPT SELECT table_name FROM segid.numberings WHERE column_name = wanted.column_name)) h;
END
$$;
COMMENT ON FUNCTION segid.add_number_triggers IS 'internal: creates a numbered column''s triggers';

CREATE OR REPLACE FUNCTION segid.drop_number_triggers(relation regclass, attribute name)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	found_trigger record;
BEGIN
	FOR found_trigger IN
		SELECT n.table_name, g.tgname
		FROM segid.numberings top
		JOIN segid.numberings n ON n.table_name = relation OR n.key = top.key
			AND n.table_name IN (SELECT segid.heirs(relation))
		JOIN pg_trigger g ON g.tgrelid = n.table_name
		WHERE (top.table_name, top.column_name, n.column_name) = (relation, attribute, attribute)
			AND (g.tgargs = convert_to('key=' || n.key, 'SQL_ASCII') || '\x00'::bytea
				OR g.tgattr[0] = (segid.require_column(n.table_name, attribute)).attnum AND g.tgfoid
					IN ('segid.number_row'::regproc, 'segid.number_row_at_commit'::regproc))
	LOOP
		-- Unlike DROP TRIGGER, this fails while rows of this transaction wait for their numbers.
		EXECUTE format('ALTER TABLE %1$s DISABLE TRIGGER %2$I; DROP TRIGGER %2$I ON %1$s',
			found_trigger.table_name, found_trigger.tgname);
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.drop_number_triggers IS 'internal: drops a numbered column''s triggers';

-- Gives today's triggers to the columns of a table that have those of release 1.1, which cannot see
-- whether a row is stored. Such a column goes on with bare numbers, and may hold any value.
--
-- No trigger is dropped: that would wait for readers such as pg_dump, and the rest of a dump that
-- is being restored may name it. So the first is replaced, and the deferred one is disabled.
CREATE OR REPLACE FUNCTION segid.renew_number_triggers(relation regclass) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	old record;
	command text;
BEGIN
	FOR old IN
		SELECT n.trigger_name, (n.table_name, n.column_name, n.counter, NULL, n.time_column,
				n.at_commit, n.scope_columns, n.time_zone, n.when_column, n.when_values, true
			)::segid.numbered_columns AS wanted,
			-- A key that a parent has too would make this column a part of the parent's.
			(relation::oid::bigint % 100000 + 1)::integer * 2000 + g.tgattr[0] AS key,
			-- Replacing a trigger resets when it fires, on each partition too.
			ARRAY(
				SELECT format('ALTER TABLE ONLY %s %s TRIGGER %I', p.tgrelid::regclass,
					CASE p.tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS'
						ELSE 'ENABLE REPLICA' END, p.tgname || suffix)
				FROM pg_trigger p, unnest('{"",_changed,_stored,_written}'::text[]) suffix
				WHERE p.tgname = g.tgname AND p.tgenabled <> 'O' AND (p.tgrelid = relation
					OR p.tgrelid IN (SELECT relid FROM pg_partition_tree(relation))
						AND suffix <> '_written')) AS firing
		FROM segid.numberings n
		JOIN pg_trigger g ON (g.tgrelid, g.tgname) = (relation, n.trigger_name)
		WHERE n.table_name = relation AND n.key IS NULL
	LOOP
		PERFORM segid.create_number_triggers(old.wanted, relation, old.trigger_name, old.key,
			bare_numbers => true, replacing => true);
		FOREACH command IN ARRAY old.firing LOOP
			EXECUTE command;
		END LOOP;
	END LOOP;
	FOR command IN
		SELECT format('ALTER TABLE %s DISABLE TRIGGER %I', relation, tgname) FROM pg_trigger
		WHERE tgrelid = relation AND tgfoid = 'segid.number_row_at_commit'::regproc
			AND tgattr[0] IS NOT NULL AND tgparentid = 0 AND tgenabled <> 'D'
	LOOP
		EXECUTE command;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.renew_number_triggers IS
	'internal: brings the triggers that release 1.1 made up to date';

-- This runs for everyone's CREATE TRIGGER, also for a role that may not use schema segid. So it
-- names nothing there until it has found a trigger of release 1.1, which has no key.
CREATE OR REPLACE FUNCTION segid.trigger_created() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	relation regclass;
BEGIN
	FOR relation IN
		SELECT g.tgrelid FROM pg_event_trigger_ddl_commands() d
		JOIN pg_trigger g ON (g.tableoid, g.oid) = (d.classid, d.objid)
		JOIN pg_class c ON c.oid = g.tgrelid AND c.relkind IN ('r', 'p')
		JOIN pg_proc f ON f.oid = g.tgfoid AND f.proname IN ('number_row', 'number_row_at_commit')
		JOIN pg_namespace s ON s.oid = f.pronamespace AND s.nspname = 'segid'
		WHERE g.tgattr[0] IS NOT NULL
			AND position(decode('00', 'hex') || 'key='::bytea IN g.tgargs) = 0
	LOOP
		PERFORM segid.renew_number_triggers(relation);
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.trigger_created IS
	'internal: notices a trigger from a dump of release 1.1';
