-- segid_import: tags from the table of another ID service.

CREATE OR REPLACE FUNCTION segid.read_as_text(source regclass, columns name[]) RETURNS SETOF text[]
	AS 'MODULE_PATHNAME', 'segid_read_as_text' LANGUAGE C VOLATILE STRICT PARALLEL UNSAFE;
COMMENT ON FUNCTION segid.read_as_text IS
	'internal: some columns of each row, read without running anyone''s code as someone else';

-- Finds the source's columns by name. Every value comes back as text, so that an error can name a
-- bad one along with its row. CosId's table has other names, and no step. A row in which every
-- field is null or blank, as a spreadsheet leaves behind, is skipped.
CREATE OR REPLACE FUNCTION segid.import_rows(
	source regclass, OUT tag text, OUT max_id text, OUT step text, OUT begin_id text,
	OUT delta text, OUT remainder text, OUT description text
) RETURNS SETOF record
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	cosid boolean := ARRAY['name', 'last_max_id'] <@ ARRAY(
		SELECT lower(a.attname) COLLATE "default" FROM pg_attribute a WHERE a.attrelid = source);
	field record;
	columns name[];
	places integer[];
BEGIN
	FOR field IN
		SELECT f.names, f.required, count(a.attname) AS matches, min(a.attname::text) AS attname
		FROM (VALUES
			(1, CASE WHEN cosid THEN '{name}' ELSE '{biz_tag,biz_type}' END::text[], true),
			(2, CASE WHEN cosid THEN '{last_max_id}' ELSE '{max_id}' END::text[], true),
			(3, '{step}', NOT cosid), (4, '{begin_id}', false), (5, '{delta}', false),
			(6, '{remainder}', false), (7, '{description}', false)) f (place, names, required)
		LEFT JOIN pg_attribute a ON a.attrelid = source AND NOT a.attisdropped
			AND lower(a.attname) = ANY (f.names)
		GROUP BY f.place, f.names, f.required ORDER BY f.place
	LOOP
		IF field.matches > 1 OR (field.matches = 0 AND field.required) THEN
			PERFORM segid.refuse(CASE field.matches WHEN 0 THEN 'undefined_column'
				ELSE 'ambiguous_column' END, format('cannot import from %s', source),
				format('It has %s column named %s.', CASE field.matches WHEN 0 THEN 'no'
					ELSE 'more than one' END, array_to_string(field.names, ' or ')),
				'It needs biz_tag or biz_type, max_id and step, or else name and last_max_id, '
					'in any case. A view can rename them.');
		END IF;
		columns := columns || CASE field.matches WHEN 1 THEN ARRAY[field.attname::name] END;
		places := places || CASE field.matches WHEN 1 THEN cardinality(columns) ELSE 0 END;
	END LOOP;
	RETURN QUERY
	SELECT r[places[1]], r[places[2]], CASE places[3] WHEN 0 THEN '1000' ELSE r[places[3]] END,
		r[places[4]], r[places[5]], r[places[6]], r[places[7]]
	FROM segid.read_as_text(source, columns) r
	WHERE array_to_string(r, '') ~ '\S';
END
$$;
COMMENT ON FUNCTION segid.import_rows IS
	'internal: the rows of a table shaped like Leaf''s, tinyid''s or CosId''s';

-- Converts the text of a field to a whole number from low to high, or raises an error that names
-- the field.
CREATE OR REPLACE FUNCTION segid.import_number(name text, value text, low bigint, high bigint)
RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF value ~ '^\s*[0-9]{1,19}(\.0{1,30})?\s*$' THEN
		IF value::numeric BETWEEN low AND high THEN
			RETURN value::numeric;
		END IF;
	END IF;
	RAISE EXCEPTION '% is %, and must be a whole number from % to %', name,
		coalesce(left(value, 40), 'null'), low, high USING ERRCODE = 'invalid_parameter_value';
END
$$;
COMMENT ON FUNCTION segid.import_number IS 'internal: a number in an imported row';

-- Checks the numbers in a row of segid.import_rows. tinyid's "delta" and "remainder" share the IDs
-- between servers, as a tag's nodes and segid.node do.
CREATE OR REPLACE FUNCTION segid.import_numbers(
	item record, OUT past bigint, OUT step bigint, OUT nodes integer
)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	-- One ID must be left above the mark.
	largest_mark CONSTANT bigint := 9223372036854775806;
BEGIN
	past := greatest(segid.import_number('max_id', item.max_id, 0, largest_mark),
		segid.import_number('begin_id', coalesce(item.begin_id, '0'), 0, largest_mark));
	step := segid.import_number('step', item.step, 1, 1000000000);
	nodes := segid.import_number('delta', coalesce(item.delta, '1'), 1, 65536);
	IF nodes > 1 THEN
		IF segid.import_number('remainder', item.remainder, 0,
			nodes - 1) IS DISTINCT FROM segid.node_number()
		THEN
			RAISE EXCEPTION 'remainder is %, and segid.node is %', item.remainder,
				coalesce(segid.node_number()::text, 'not set')
				USING ERRCODE = 'invalid_parameter_value',
					HINT = 'Import it on the server whose segid.node is that remainder.';
		END IF;
	END IF;
END
$$;
COMMENT ON FUNCTION segid.import_numbers IS
	'internal: the mark, the step and the nodes that an imported row asks for';

-- Refuses to import a row into a tag that exists already, unless advancing the tag is all that it
-- takes. "hold" is the tag's segid.hold. The caller adds to the message which row it was.
CREATE OR REPLACE FUNCTION segid.require_import_target(
	existing segid.tags, past bigint, nodes integer, hold record
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF NOT segid.administers(existing.tag) THEN
		RAISE EXCEPTION 'the tag belongs to %', quote_ident(segid.owner_of(existing.tag))
			USING ERRCODE = 'insufficient_privilege', HINT = 'Import it as that role.';
	ELSIF existing.mode <> 'segment' OR existing.upstream IS NOT NULL
		OR existing.nodes <> nodes
	THEN
		RAISE EXCEPTION 'the tag exists in another mode, or with nodes other than %', nodes
			USING ERRCODE = 'invalid_parameter_value';
	ELSIF past >= existing.max_value THEN
		RAISE EXCEPTION 'no ID is left between % and the tag''s max_value, %', past,
			existing.max_value
			USING ERRCODE = 'sequence_generator_limit_exceeded',
				HINT = 'Raise max_value with segid_alter.';
	ELSIF hold.state IS NOT NULL THEN
		RAISE EXCEPTION 'the tag %', hold.state
			USING ERRCODE = 'object_not_in_prerequisite_state', HINT = hold.remedy;
	END IF;
END
$$;
COMMENT ON FUNCTION segid.require_import_target IS
	'internal: refuses an existing tag that segid_import may not advance';

-- Checks every row and creates the new tags first. Existing tags are advanced only once all rows
-- have passed, since a rollback does not undo that.
CREATE OR REPLACE FUNCTION @extschema@.segid_import(
	source regclass, OUT tag text, OUT action text, OUT past bigint, OUT detail text
) RETURNS SETOF record
LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	item record;
	existing segid.tags;
	step bigint;
	nodes integer;
	tags text[] := '{}';
	pasts bigint[] := '{}';
	created text[] := '{}';
	behind text[];
	hold record;
	hint text;
BEGIN
	IF source IS NULL THEN
		PERFORM segid.refuse('invalid_parameter_value', 'source must not be null', NULL,
			'Call it as segid_import(''leaf_alloc'').');
	END IF;
	PERFORM segid.require_fresh_snapshots('segid_import');

	FOR item IN
		SELECT r.*, count(*) OVER (PARTITION BY r.tag) AS copies
		FROM segid.import_rows(source) r ORDER BY r.tag COLLATE "C"
	LOOP
		tag := item.tag;
		BEGIN
			IF item.copies > 1 AND tag IS NOT NULL THEN
				RAISE EXCEPTION '% rows have this tag', item.copies
					USING ERRCODE = 'invalid_parameter_value';
			END IF;
			SELECT n.past, n.step, n.nodes INTO past, step, nodes FROM segid.import_numbers(item) n;

			SELECT h.* INTO hold FROM segid.hold(tag) h;
			SELECT * INTO existing FROM segid.tags t WHERE t.tag = item.tag;
			IF NOT FOUND THEN
				IF segid.creation_obstacle() IS NOT NULL THEN
					RAISE EXCEPTION 'you may not create tags'
						USING ERRCODE = 'insufficient_privilege', HINT = segid.creation_obstacle();
				END IF;
				IF segid.create_above(tag, past, NULL, step, nodes, item.description) THEN
					SELECT tags || tag, pasts || past, created || tag INTO tags, pasts, created;
				ELSE
					SELECT 'created', 'Its old mark ' || hold.state || '. ' || hold.remedy
					INTO action, detail;
					RETURN NEXT;
				END IF;
			ELSE
				PERFORM segid.require_import_target(existing, past, nodes, hold);
				tags := tags || tag;
				pasts := pasts || past;
			END IF;
		EXCEPTION
			WHEN data_exception OR insufficient_privilege OR object_not_in_prerequisite_state THEN
			GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
			PERFORM segid.refuse(SQLSTATE,
				format('cannot import the row of %s with %s: %s', source,
					coalesce('tag ' || to_json(left(tag, 255)), 'max_id ' || left(item.max_id, 40),
						'no tag'), SQLERRM),
				'Nothing was imported.',
					coalesce(nullif(hint, ''), 'Correct the row, or leave it out.'));
		END;
	END LOOP;

	behind := created || segid.tags_to_advance(tags, pasts);
	FOR tag, past IN SELECT * FROM unnest(tags, pasts) LOOP
		action := CASE WHEN tag = ANY (created) THEN 'created'
			WHEN tag = ANY (behind) THEN 'advanced' ELSE 'unchanged' END;
		detail := CASE WHEN action <> 'unchanged' THEN segid.move_past(tag, past) END;
		RETURN NEXT;
	END LOOP;
END
$$;
COMMENT ON FUNCTION @extschema@.segid_import(regclass) IS
	'creates or advances a tag for each row of Leaf''s, tinyid''s or CosId''s table';
