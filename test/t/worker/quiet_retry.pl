# A prefetch that meets a passing fault is repeated, even if nobody draws again.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main');
my ($s, $locker) = (session($node), session($node));

$s->query(q{SELECT segid_create('t', step => 100, max_step => 100); SELECT segid_reserve('t', 1)});
$locker->query(q{BEGIN; SELECT FROM segid.marks FOR UPDATE});
$s->query(q{SELECT segid_reserve('t', 20)});
poll_sql($s, q{SELECT claim_failures > 1 FROM segid.stats});
is($s->query('SELECT state, next_ready FROM segid.status'), 'failing|f', 'the worker keeps trying while the row is locked');

$locker->query('COMMIT');
poll_sql($s, 'SELECT next_ready FROM segid.status');
is($s->query('SELECT state, max_id, remaining FROM segid.status'), 'ready|200|179', 'and then claims one segment');
is($s->query('SELECT count(*) FROM segid.health'), 0, 'so the alarm ends by itself');

done_testing();
