# The horizon stays below every row that the calling statement may miss, and no lower.

setup
{
	CREATE TABLE events (id bigint PRIMARY KEY DEFAULT segid_next('event_id'));
	SELECT segid_create('event_id');
	CREATE FUNCTION pause() RETURNS boolean LANGUAGE sql AS 'SELECT pg_advisory_xact_lock_shared(1) IS NOT NULL' STABLE;
	CREATE FUNCTION wrapped() RETURNS bigint LANGUAGE plpgsql VOLATILE
		AS 'DECLARE h bigint; BEGIN SELECT segid_horizon(''event_id'') INTO h FROM generate_series(1, 1); RETURN h; END';
	CREATE VIEW settled AS SELECT array_agg(id ORDER BY id) AS ids FROM events WHERE id <= segid_horizon('event_id');
}

teardown
{
	DROP VIEW settled;
	DROP TABLE events;
	DROP FUNCTION pause, wrapped;
	SELECT segid_drop('event_id'), segid_forget('event_id');
}

session slow
step begin { BEGIN; }
step slow_insert { INSERT INTO events DEFAULT VALUES; }
step slow_many { INSERT INTO events SELECT FROM generate_series(1, 4); }
step savepoint { SAVEPOINT a; }
step undo { ROLLBACK TO a; }
step unrelated { SELECT pg_current_xact_id() IS NOT NULL AS has_xid; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session fast
step insert { INSERT INTO events DEFAULT VALUES; }
step lock { SELECT FROM pg_advisory_lock(1); }
step unlock { SELECT FROM pg_advisory_unlock(1); }

session reader
step poll { SELECT ids, segid_horizon('event_id') FROM settled; }
step who { SELECT horizon, last_issued, pid IS NOT NULL AS named, held_for >= '0' AS timed FROM segid.horizons WHERE name = 'event_id'; }
step late_call { SELECT CASE WHEN pause() THEN segid_horizon('event_id') END AS horizon; }
step late_wrapped { SELECT CASE WHEN pause() THEN wrapped() END AS horizon; }
step two_calls { SELECT wrapped() AS first, CASE WHEN pause() THEN wrapped() END AS second; }
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT count(*) FROM events; }
step serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM events; }
step declare { BEGIN; DECLARE c CURSOR FOR SELECT segid_horizon('event_id') FROM generate_series(1, 2); }
step fetch { FETCH c; }
step own { BEGIN; INSERT INTO events DEFAULT VALUES; }
step finish { COMMIT; }

# A row that commits late holds back those above it, until its commit or rollback.
permutation insert begin slow_insert insert poll who commit poll who
permutation insert begin slow_insert insert poll rollback poll
permutation insert begin savepoint slow_insert undo insert poll commit poll

# A transaction that has not drawn holds nothing.
permutation begin unrelated insert poll commit

# A slice's tail goes back to the cursor, and the horizon never covers it.
permutation begin slow_many who commit poll insert poll

# The writer commits between the reader's snapshot and its call.
permutation insert begin slow_insert insert lock late_call commit unlock poll
permutation insert begin slow_insert insert lock late_wrapped commit unlock poll

# One statement gets one value, though the holder goes meanwhile.
permutation insert begin slow_insert insert lock two_calls rollback unlock poll

# Snapshots that outlast a statement.
permutation insert begin slow_insert insert repeatable commit insert poll finish poll
permutation insert begin slow_insert insert serializable commit insert poll finish poll
permutation insert begin slow_insert insert declare commit fetch poll insert fetch finish

# The reader's own IDs hold it back too.
permutation insert own insert poll finish poll
