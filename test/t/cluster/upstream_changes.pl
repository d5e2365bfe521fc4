# A buffer belongs to the authority that it came from, and an advance in mid-call is no fault.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $fence = scratch_dir();
my $node = new_node('main');
my $s = session($node);
for my $name (qw(first second))
{
	$s->query("CREATE DATABASE $name; " . foreign_server($name, $node, dbname => $name));
	$node->safe_psql($name, q{CREATE EXTENSION segid; SELECT segid_create('t'), segid_create('raced')});
}
my ($first, $second) = map { session($node, db => $_) } qw(first second);

# The second authority is ahead, so its segments pass the mark. The first gives the same IDs to others.
$second->query(q{SELECT segid_advance('t', 500000)});
$s->query(q{SELECT segid_create('t', upstream => 'first'); SELECT segid_next('t')});
for my $undo ('ROLLBACK', 'ROLLBACK TO before; COMMIT')
{
	my $others = recorder();

	$s->query(q{BEGIN; SAVEPOINT before; SELECT segid_drop('t'), segid_create('t', upstream => 'second')});
	fails_with($s, draw_sql('t'), '55000', qr/Commit first/, 'a changed upstream is not used before the commit');
	$s->query($undo);
	$others->add(draw($first, 't', 2000));
	is(repeats($others, draw($s, 't', 3000)), 0, "after $undo, no ID comes from the other authority's segment");
	is(problems($s), '', 'and the tag is as it was');
}
like($s->query(q{BEGIN; SELECT FROM segid_alter('t', step => 50); SELECT segid_next('t'); ROLLBACK}), qr/\A[0-9]+\z/, 'any other change leaves it usable');

# The authority's reply waits behind a lock while both sides are advanced.
$s->query(qq{ALTER DATABASE postgres SET segid.fence_directory = '$fence'});
$s = session($node);
$s->query(q{SELECT segid_create('raced', upstream => 'first')});
$first->query(q{
	ALTER FUNCTION segid_reserve RENAME TO real_reserve;
	CREATE FUNCTION segid_reserve(tag text, count bigint, OUT first_id bigint, OUT last_id bigint) LANGUAGE plpgsql SET lock_timeout = 0 AS
		'BEGIN SELECT * INTO first_id, last_id FROM public.real_reserve(tag, count); PERFORM pg_advisory_xact_lock(1); END';
	SELECT pg_advisory_lock(1)});
my $client = session($node)->start(draw_sql('raced'));
poll_sql($first, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'advisory'});
$_->query(q{SELECT segid_advance('raced', 100000)}) for $first, $s;
$first->query('SELECT pg_advisory_unlock(1)');
is($client->finish->{stdout}, 100_001, 'a reply that an advance has overtaken is asked for again');
is(problems($s), '', 'and holds nothing');

done_testing();
