-- Whether a sequence that segid_adopt is about to drop may have been further on than it is now.
--
-- A sequence keeps no record of its past. After RESTART, setval or a cycle, the IDs between the
-- highest row and its old position may be those of deleted rows, which other tables and systems
-- still know. Only the user can tell that position, and says so with setval.

-- Finds the highest ID that a foreign key holds without its row having to exist. A validated key
-- has none, and is not read.
CREATE OR REPLACE FUNCTION segid.highest_referenced_id(
	tables regclass[], columns name[], at_most bigint, failure text
) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	key record;
	highest bigint := 0;
BEGIN
	FOR key IN
		SELECT k.conname, k.conrelid::regclass AS relation, a.attname
		FROM unnest(tables, columns) m (rel, att)
		JOIN pg_constraint k ON k.confrelid = m.rel AND k.contype = 'f' AND NOT k.convalidated
		CROSS JOIN LATERAL unnest(k.conkey, k.confkey) pair (place, target_place)
		JOIN pg_attribute t ON (t.attrelid, t.attnum, t.attname) = (m.rel, pair.target_place, m.att)
		JOIN pg_attribute a ON (a.attrelid, a.attnum) = (k.conrelid, pair.place)
		WHERE k.conparentid = 0 AND segid.type_max(a.atttypid, a.atttypmod) IS NOT NULL
	LOOP
		IF row_security_active(key.relation)
			OR NOT has_column_privilege(key.relation, key.attname, 'SELECT')
		THEN
			PERFORM segid.refuse('insufficient_privilege', failure,
				format('%s.%I may refer to rows that were deleted, and you cannot read all of it.',
					key.relation, key.attname),
				format('Run it as a role that can, or have ALTER TABLE %s VALIDATE CONSTRAINT %I '
					'run first.', key.relation, key.conname));
		END IF;
		highest := greatest(highest, segid.highest_id(key.relation, key.attname, at_most));
	END LOOP;
	RETURN highest;
END
$$;
COMMENT ON FUNCTION segid.highest_referenced_id IS
	'internal: the largest ID in the unvalidated foreign keys to some columns, or 0';

-- Refuses sequences that show signs of having gone back. "ahead" is the highest ID in the data if
-- that is above them all, and otherwise null.
--
-- Data that is ahead is such a sign, unless the sequence has never been used, as after a load with
-- explicit IDs. RESTART makes a sequence look unused, but gives it a new file. So an unused
-- sequence with a new file is a sign too, though other forms of ALTER SEQUENCE leave the same one.
CREATE OR REPLACE FUNCTION segid.require_no_setback(
	sequences regclass[], ahead bigint, failure text
) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	old record;
	last_value bigint;
	called boolean;
	sign text;
BEGIN
	FOR old IN
		SELECT s.seqrelid::regclass AS name, s.seqstart AS start,
			pg_relation_filenode(s.seqrelid) <> s.seqrelid AS has_new_file
		FROM pg_sequence s WHERE s.seqrelid = ANY (sequences) ORDER BY 1
	LOOP
		EXECUTE format('SELECT last_value, is_called FROM %s', old.name) INTO last_value, called;
		sign := CASE
			WHEN ahead IS NOT NULL AND (called OR last_value <> old.start OR old.has_new_file)
				THEN format('and the data has ID %s', ahead)
			WHEN last_value < old.start THEN format('below its start of %s', old.start)
			WHEN last_value < 0 THEN 'below zero'
			WHEN old.has_new_file AND NOT called
				THEN 'and has issued nothing since it was restarted or altered' END;
		IF sign IS NOT NULL THEN
			PERFORM segid.refuse('object_not_in_prerequisite_state', failure,
				format('Sequence %s is at %s, %s. If it was set back, it may have issued IDs that '
					'no row has any more.', old.name, last_value, sign),
				format('Find the highest ID that was ever issued, or take one that is safely above '
					'it, and at least %s. Then run SELECT setval(%L, :highest_id) and try again.',
					greatest(ahead, old.start, last_value, 0), old.name)
				|| CASE WHEN ahead IS NULL THEN '' ELSE ' If the higher IDs are another server''s, '
					'give the sequence a MAXVALUE below them instead.' END);
		END IF;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.require_no_setback IS
	'internal: refuses sequences that may have issued IDs above their position';
