# Counters are frozen, held, reported and resumed like tags. They never leap, and by default do not stop.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $BOTH = q{SELECT segid_number('loose'), segid_number('dense')};
my $node = new_node('main', extension => 0);
my $admin = session($node);

$admin->query('CREATE DATABASE app; CREATE ROLE stranger LOGIN');
my $s = session($node, db => 'app');
$s->query(qq{CREATE EXTENSION segid; SELECT segid_create_counter('loose'), segid_create_counter('dense', gapless => true), segid_create('t'); $BOTH});
is(problems($s), '', 'new counters are healthy');

my $writer = session($node, db => 'app');
$writer->query("BEGIN; $BOTH");
$s->start('SELECT tag, action, past FROM segid_freeze()');
ok(poll_wait($node, $s, 'relation'), 'a freeze waits for a transaction that has a gapless number');
$writer->query('COMMIT');
is($s->finish->{stdout}, "t|frozen|0\ndense|frozen|\nloose|frozen|", 'and returns a row for each tag and counter');
fails_with($writer, "SELECT segid_number('$_')", '55000', qr/is frozen/, "counter $_ then stops, in every connection") for qw(loose dense);
like(problems($s), qr/^frozen\|warning\|$/m, 'health shows that');
is($s->query('SELECT DISTINCT action FROM segid_resume(nothing_lost => true)'), 'skipped', 'what was frozen here is resumed only by name');
my $stranger = session($node, db => 'app', user => 'stranger');
fails_with($stranger, "SELECT $_('dense')", '42501', "a stranger may not call $_") for qw(segid_freeze segid_thaw segid_resume);
is($stranger->query('SELECT DISTINCT action FROM segid_thaw()'), 'skipped', 'nor thaw them all');
is($s->query('SELECT DISTINCT action FROM segid_thaw()') . $writer->query($BOTH), 'thawed3|3', 'a thaw lets them go on');
$s->query(q{SELECT segid_freeze('dense'); SELECT segid_resume('dense', nothing_lost => true); SELECT segid_drop('t')});
is(problems($s), '', 'and so does a resume by name');

my $dump = scratch_dir() . '/dump';
runs($node, qw(pg_dump -Fc --no-sync -d app -f), $dump);
$node->backup('base');
$s->query($BOTH);
$admin->query(q{CREATE DATABASE plain; CREATE DATABASE held; ALTER DATABASE held SET segid.hold_after = 'restore'});
runs($node, qw(pg_restore --exit-on-error -d), $_, $dump) for qw(plain held);

$s = session($node, db => 'plain');
is($s->query($BOTH), '4|4', 'by default a restored counter follows its rows');
mends($s, 'restored|warning|', qr/2 counters.*after a restore/, 'which');

$s = session($node, db => 'held');
fails_with($s, "SELECT segid_number('$_')", '55000', qr/is held.*segid_resume/s, "segid.hold_after stops counter $_") for qw(loose dense);
is(problems($s), 'held|critical|', 'with one alert');
is($s->query("SELECT DISTINCT action FROM segid_resume($_)"), 'skipped', "segid_resume($_) leaves them held") for '', 'margin => 5';
$s->query(q{SELECT segid_advance_counter(c, 4) FROM unnest('{loose,dense}'::text[]) c});
fails_with($s, $BOTH, '55000', 'and so does an advance');
is($s->query("SELECT FROM segid_resume(nothing_lost => true); $BOTH"), '5|5', 'nothing_lost releases them');

my $standby = from_backup('standby', $node, 'base');
$standby->append_conf('postgresql.conf', q{segid.hold_after = 'restore'});
$standby->set_standby_mode;
$standby->start;
$s = session($standby, db => 'app');
is(problems($s), '', 'a standby is healthy');
$standby->promote;
is($s->query($BOTH), '4|4', 'that setting lets a failover through');
mends($s, 'restored|warning|', qr/after a recovery/, 'the failover');

done_testing();
