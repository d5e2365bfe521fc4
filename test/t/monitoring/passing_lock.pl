# Claims that failed on a lock count as failing only while that lock is there.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main');
my ($s, $holder) = map { session($node) } 1, 2;
my $STATE = q{SELECT state = 'failing', (SELECT count(*) FROM segid.health WHERE severity = 'critical') FROM segid.status};

$s->query(q{SELECT segid_create('t', step => 100, max_step => 100)});
draw($s, 't', 1);
$holder->query('BEGIN; LOCK segid.marks IN SHARE MODE');
draw($s, 't', 99);

# After five failures the worker leaves the claim alone for most of a second.
poll_sql($s, 'SELECT claim_failures >= 5 FROM segid.stats');
is($s->query($STATE), 't|1', 'claims fail while segid.marks is locked');
is($holder->query("COMMIT; $STATE"), 'f|0', 'and all is well as soon as the lock has gone');

done_testing();
