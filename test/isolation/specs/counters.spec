# Who waits for whom when counters are drawn from, and who does not.

setup
{
	SELECT segid_create_counter('gapless', gapless => true), segid_create_counter('loose');
	CREATE TABLE documents (tenant text, number integer);
	SELECT segid_number_column('documents', 'number', 'gapless', 'tenant', at_commit => true);
}

teardown
{
	DROP TABLE documents;
	SELECT count(segid_drop(counter)) FROM segid.counter_definitions;
	SELECT count(segid_forget(counter)) FROM (SELECT DISTINCT counter FROM segid.counter_numbers) used;
}

session a
step a_begin { BEGIN; }
step a_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1; }
step a_x { SELECT segid_number('gapless', 'x'), segid_number('gapless', 'x'); }
step a_loose { SELECT segid_number('loose'); }
step a_savepoint { SAVEPOINT s; }
step a_undo { ROLLBACK TO s; }
step a_x_then_y { INSERT INTO documents VALUES ('x'), ('y'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_begin { BEGIN; }
step b_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT 1; }
step b_x { SELECT segid_number('gapless', 'x'); }
step b_y { SELECT segid_number('gapless', 'y'), segid_number('gapless', 'y'); }
step b_loose { SELECT segid_number('loose'); }
step b_y_then_x { INSERT INTO documents VALUES ('y'), ('x'); }
step b_commit { COMMIT; }

session c
step c_hold_y { BEGIN; SELECT segid_number('gapless', 'y'); }
step c_rollback { ROLLBACK; }
step c_list { SELECT * FROM documents ORDER BY 1, 2; }

# One scope waits for its holder, and gets what that has left.
permutation a_begin a_x b_y b_x a_commit
permutation a_begin a_x b_x a_rollback
permutation a_begin a_savepoint a_x b_x a_undo a_x a_commit

# Above READ COMMITTED, a writer of the same scope conflicts, and one of another scope does not.
permutation a_serializable b_x a_x a_rollback
permutation a_serializable b_serializable a_x b_y a_commit b_commit

# The other kind waits for nobody.
permutation a_serializable b_serializable a_loose b_loose a_loose a_rollback b_loose b_commit

# At the commit, scopes are locked in one order. In the order of the rows, these two would deadlock.
permutation c_hold_y a_begin b_begin a_x_then_y b_y_then_x b_commit a_commit(b_commit) c_rollback c_list
