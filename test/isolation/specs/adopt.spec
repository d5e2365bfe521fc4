# segid_adopt, segid_release and segid_sync while other transactions write.

setup
{
	CREATE TABLE t (id serial PRIMARY KEY);
	INSERT INTO t DEFAULT VALUES;
}

teardown
{
	DROP TABLE IF EXISTS copy, t;
	DO $$ BEGIN
		PERFORM segid_drop(tag) FROM segid.tags;
		PERFORM segid_forget(tag) FROM segid.marks;
	END $$;
}

session admin
step a_begin	{ BEGIN; }
step a_unused	{ DO $$ BEGIN PERFORM setval('t_id_seq', 1, false); END $$; }
step a_adopt	{ SELECT segid_adopt('t', 'id'); }
step a_release	{ SELECT segid_release('t', 'id'); }
step a_lose		{ ALTER TABLE t ALTER id SET DEFAULT segid_next('lost'); }
step a_sync		{ SELECT tag, action, past FROM segid_sync(); }
step a_commit	{ COMMIT; }
step a_rollback	{ ROLLBACK; }

session writer
step w_begin	{ BEGIN; }
step w_insert	{ INSERT INTO t DEFAULT VALUES RETURNING id; }
step w_explicit	{ INSERT INTO t VALUES (50); }
step w_nextval	{ SELECT nextval('t_id_seq'); }
step w_copy		{ CREATE TABLE copy (LIKE t INCLUDING DEFAULTS); INSERT INTO copy VALUES (70); }
step w_sync		{ SELECT tag, action, past FROM segid_sync(); }
step w_commit	{ COMMIT; }
step w_block
{
	DO $$ BEGIN
		SET LOCAL segid.claim_timeout = '200ms';
		PERFORM segid_reserve('t_id', 1000000);
		RAISE NOTICE 'reserved';
	EXCEPTION WHEN lock_not_available THEN
		RAISE NOTICE 'held off';
	END $$;
}
step w_reserve	{ SELECT last_id - first_id + 1 AS reserved FROM segid_reserve('t_id', 1000000); }

# Adoption waits for open writers, and starts above what they did.
permutation a_unused w_begin w_explicit a_adopt w_commit w_insert
permutation w_begin w_nextval a_adopt w_nextval w_commit w_insert
permutation a_unused w_begin w_copy a_adopt w_commit w_insert

# Or it refuses, if they have left a used sequence behind its data.
permutation w_begin w_explicit a_adopt w_commit

# A writer that waited gets its ID from whichever won.
permutation a_begin a_adopt w_insert a_commit w_insert
permutation a_begin a_adopt w_insert a_rollback

# While a release is open, the tag cannot pass the start of the new sequence.
permutation a_adopt a_begin a_release w_block a_rollback w_reserve

# segid_sync does not wait for writers, and sees their rows once they commit.
permutation a_adopt w_begin w_explicit a_sync w_commit a_sync w_insert

# Two of them race to create a tag, and the loser has seen more.
permutation a_lose a_begin a_sync w_explicit w_sync a_commit w_insert
