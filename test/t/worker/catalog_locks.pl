# A lock on segid's tables costs a caller a bounded wait and an error that names who holds it.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $STEP = 10;
my $NEXT = q{SELECT segid_next('t')};

# A call that needs a claim.  One that timed out leaves its block in the buffer, so each asks for more.
my $block = 100;

sub reserve
{
	$block *= 2;
	return "SELECT * FROM segid_reserve('t', $block)";
}

# A wait that segid does not bound fails with another SQLSTATE.
my $node = new_node('main', conf => q{statement_timeout = '60s'});
my ($s, $holder, $observer) = map { session($node) } 1 .. 3;
my $held_by = qr/locked by process ${\ $holder->pid}\b/;
my $ids = recorder();
$s->query("SELECT segid_create(tag, step => $STEP, max_step => $STEP) FROM unnest(ARRAY['t', 'other']) tag");

# Also clears the last failure, which would otherwise pass for the next one.
sub release
{
	my ($sql) = @_;

	$holder->query($sql);
	return is_above($ids, $s->query(reserve()), "claims resume after $sql");
}

for my $mode ('SHARE', 'EXCLUSIVE', 'ACCESS EXCLUSIVE')
{
	my $buffered = fill_buffer($s, 't', $ids);

	$holder->query("BEGIN; LOCK TABLE segid.marks IN $mode MODE");
	is(drain($s, 't', $ids), $buffered, "$mode lock on the marks: the buffered IDs are served");
	times_out($s, $NEXT, qr/segid.marks is $held_by/, 'then the error names the holder');
	$holder->query('COMMIT');
	is_above($ids, draw($s, 't'), 'and claims resume');
}

$holder->query('BEGIN; LOCK TABLE segid.tags');
times_out(session($node), $NEXT, qr/segid.tags is $held_by/, 'a new connection does not hang on the definitions');
$holder->query('COMMIT; CREATE ROLE alice LOGIN; BEGIN; LOCK TABLE segid.grants');
times_out(session($node, user => 'alice'), $NEXT, qr/segid.grants is $held_by/, 'nor on the grants');
$holder->query('COMMIT');

$holder->query('BEGIN; REINDEX TABLE segid.tags; REINDEX TABLE segid.marks');
times_out(session($node), reserve(), $held_by, 'REINDEX is a bounded wait');
release('COMMIT');

$holder->query('BEGIN; ALTER INDEX segid.marks_pkey SET TABLESPACE pg_default');
times_out($s, reserve(), $held_by, 'so is a lock on the index alone');
release('COMMIT');

for my $lock ('LOCK TABLE segid.marks', q{SELECT FROM segid.marks WHERE tag = 't' FOR UPDATE})
{
	fails_with($s, "BEGIN; SET LOCAL segid.claim_timeout = '10min'; $lock; ${\ reserve()}; ROLLBACK",
		'55P03', qr/This transaction holds a lock/, "a caller that ran $lock fails at once");
}

for my $table (qw(marks tags grants))
{
	$holder->start("VACUUM FULL segid.$table");
	is_above($ids, $s->query(reserve()), "claims go on around VACUUM FULL of segid.$table");
	is($holder->finish->{stderr}, '', 'which completes');
}

$s->query(q{BEGIN; SELECT segid_create('own')});
$holder->start('VACUUM FULL segid.tags');
poll_wait($observer, $holder, 'Lock') or die 'it did not wait';
is(try_sql($s, q{SELECT segid_next('own'); COMMIT})->{stdout}, 1, 'a caller does not queue behind a VACUUM FULL that waits for that caller');
$holder->finish;

# With nobody reading its output, pg_dump stops at this table, after segid's own, and keeps its locks.
$s->query(q{CREATE SCHEMA zz; CREATE TABLE zz.filler AS SELECT repeat('x', 1000) FROM generate_series(1, 2000)});
## no critic (RequireBriefOpen)
open my $dump, '-|', 'pg_dump', '-d', $node->connstr('postgres') or die "could not run pg_dump: $!";
## use critic
poll_sql($observer, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE query ~ '^COPY zz'});
is_above($ids, $s->query(reserve()), 'claims go on during pg_dump');
$holder->start('VACUUM FULL segid.marks');
poll_wait($observer, $holder, 'Lock') or die 'it did not wait';
times_out($s, reserve(), $held_by, 'a VACUUM FULL queued behind pg_dump is a bounded wait');
1 while <$dump>;
ok(close $dump, 'the dump completes');
is($holder->finish->{stderr}, '', 'then the VACUUM FULL');
is_above($ids, $s->query(reserve()), 'then the claims');

$holder->query(q{BEGIN; SELECT FROM segid.marks WHERE tag = 't' FOR UPDATE});
times_out($s, reserve(), qr/row in segid.marks is $held_by/, 'a locked row stops its tag');
$s->start("SET segid.claim_timeout = '10min'; ${\ reserve()}; RESET segid.claim_timeout");
poll_wait($observer, $s, 'Extension') or die 'it did not wait';
my $other = recorder();
$other->add(draw($observer, 'other', 20 * $STEP));
$other->is_unique('another tag claims again and again');
ok(!$s->is_done, 'while the first still waits');
$holder->query('COMMIT');
is_above($ids, $s->finish->{stdout}, 'and is served when the lock is gone');

$holder->query(q{BEGIN; LOCK TABLE segid.marks IN SHARE MODE; PREPARE TRANSACTION 'table'});
times_out($s, reserve(), qr/segid.marks is locked by a prepared transaction/, 'a prepared transaction with a table lock is named');
release(q{ROLLBACK PREPARED 'table'});

my $private = recorder();
$private->add($holder->query(q{BEGIN; SELECT FROM segid_create('private'); SELECT segid_next('private') FROM generate_series(1, 1500)}));
$holder->query(q{UPDATE segid.marks SET max_id = 1000000000 WHERE tag = 't'; PREPARE TRANSACTION 'row'});
times_out($s, $NEXT, qr/row in segid.marks is locked by a prepared transaction/, 'so is one that wrote the mark');
$node->stop('immediate');
$node->start;
$s = session($node);
times_out($s, $NEXT, qr/locked by a prepared transaction/, 'also after a crash');
is_above($other, draw($s, 'other'), 'other tags are served meanwhile');
$s->query(q{COMMIT PREPARED 'row'});
cmp_ok(scalar $ids->add(draw($s, 't')), '>', 1_000_000_000, 'once it commits, the tag continues above what it wrote');
is_above($private, draw($s, 'private'), 'and a tag that it created, above what it drew');

$ids->is_unique('no ID came twice');
done_testing();
