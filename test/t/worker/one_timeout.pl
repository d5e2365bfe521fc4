# A call that waits for a locked table and then for the worker has one segid.claim_timeout for both.

use strict;
use warnings;
use SegidTest;
use Test::More;

# The first wait takes half of the timeout.  If the second had a whole one, the statement's would strike first.
my $node = new_node('main');
my $LIMITS = q{SET segid.claim_timeout = '6s'; SET statement_timeout = '9s'};
my ($tags, $marks, $observer) = map { session($node) } 1 .. 3;
my @calls = (q{segid_next('t')}, q{segid_reserve('t', 5)}, q{segid_advance('t', 5)}, q{segid_thaw('t')});
my %callers = map { $_ => session($node) } @calls;

$observer->query(q{SELECT segid_create('t')});
$marks->query('BEGIN; LOCK TABLE segid.marks IN SHARE MODE');
$tags->query('BEGIN; LOCK TABLE segid.tags');
$_->query($LIMITS) for values %callers;
$callers{$_}->start("SELECT $_") for @calls;
poll_sql($observer, q{SELECT count(*) FROM pg_stat_activity WHERE query ~ '^SELECT segid_' AND now() - query_start > '3s'}, scalar @calls);
$tags->query('COMMIT');
is($callers{$_}->finish->{sqlstate}, '55P03', "$_ gives up in time") for @calls;
$marks->query('COMMIT');

# Each of these follows a call whose deadline has passed.
my $s = session($node);
my $WAITS = q{SELECT segid_grant('t', 'public')};
my %earlier = (
	'a call that failed' => q{SET segid.claim_timeout = '1ms'; SELECT segid_next('t')},
	'a call that failed in a subtransaction' =>
	  q{BEGIN; SET segid.claim_timeout = '1ms'; DO $$ BEGIN PERFORM segid_next('t'); EXCEPTION WHEN lock_not_available THEN END $$});
for my $name (sort keys %earlier)
{
	$tags->query('BEGIN; LOCK TABLE segid.tags');
	$s->try_query($earlier{$name});
	$s->query(q{SET segid.claim_timeout = '3min'});
	$s->start($WAITS);
	poll_wait($observer, $s, 'Extension');
	$tags->query('COMMIT');
	is($s->finish->{sqlstate}, '00000', "$name does not shorten the next wait");
}

done_testing();
