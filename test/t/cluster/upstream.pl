# Shards take a tag's segments from an authority.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $authority = new_node('authority');
my $shard1 = new_node('shard1');
my $shard2 = new_node('shard2');
my ($auth, $one, $two) = map { session($_) } $authority, $shard1, $shard2;
my $ids = recorder();

$auth->query(q{SELECT segid_create('t', start => 5000)});
$one->query(foreign_server('authority', $authority) . q{SELECT segid_create('t', step => 100, upstream => 'authority')});
is(scalar $ids->add(draw($one, 't', 1)), 5000, 'a shard starts where its authority does');
is($one->query('SELECT mode, max_id FROM segid.status'), 'upstream|5099', 'and records the segment in its own mark');

$ids->add(draw($one, 't', 20));
poll_sql($one, 'SELECT next_ready FROM segid.status');
my $waits = $one->query('SELECT waits FROM segid.stats');
$ids->add(draw($one, 't', 100));
is($one->query('SELECT waits FROM segid.stats'), $waits, 'the next segment is fetched before it is needed');

my @rising = $ids->add(draw($one, 't', 20_000));
is_deeply(\@rising, [ sort { $a <=> $b } @rising ], 'IDs rise on one shard');
cmp_ok($one->query('SELECT current_step FROM segid.status'), '>=', 1000, 'the step grows with demand');

$two->query(foreign_server('authority', $authority)
	  . q{SELECT segid_create('t', step => 7, max_step => 7, upstream => 'authority')});
$_->start(q{SELECT segid_next('t') FROM generate_series(1, 1000)}) for $auth, $one, $two;
my $before = $ids->count;
$ids->add($_->finish->{stdout}) for $auth, $one, $two;
is($ids->count - $before, 3000, 'a shard joins while the authority and another shard draw');

my ($low, $high) = split /\|/, $two->query(q{SELECT * FROM segid_reserve('t', 500)});
$ids->add($low .. $high);
is($high - $low + 1, 500, 'a shard reserves a block larger than its step');

$shard1->stop('immediate');
$shard1->start;
$one = session($shard1);
$ids->add(draw($_, 't', 100)) for $one, $two, $auth;
$one->query(q{SELECT segid_drop('t'); SELECT segid_create('t', upstream => 'authority')});
$ids->add(draw($one, 't', 100));
$ids->is_unique('no ID came twice, through a crash and a shard that left and came back');

$auth->query(q{SELECT segid_create('few', max_value => 250)});
$one->query(q{SELECT segid_create('few', step => 100, max_step => 100, upstream => 'authority')});
is_deeply([ draw_list($one, 'few', 250) ], [ 1 .. 250 ], 'the last IDs of the authority are handed out');
fails_with($one, q{SELECT segid_next('few')}, '2200H', qr/on its authority/, 'and then it is exhausted');
$auth->query(q{SELECT segid_alter('few', max_value => 1000)});
is($one->query(q{SELECT segid_next('few')}), 251, 'until its max_value is raised');

# Otherwise the first shard could take a block between two of the second's.
$one->query(q{SELECT segid_drop('few')});
$two->query(q{SELECT segid_create('few', step => 100, max_value => 500, upstream => 'authority')});
my $id = $two->query(q{SELECT segid_next('few')});
is(draw_last($two, 'few', 500 - $id), 500, 'a shard reaches its own max_value');
fails_with($two, q{SELECT segid_next('few')}, '2200H', qr/\(500\)/, 'and stops there');

$auth->query(q{SELECT segid_create('top', start => 9223372036854775806)});
$one->query(q{SELECT segid_create('top', upstream => 'authority')});
is(join(' ', draw_list($one, 'top', 2)), '9223372036854775806 9223372036854775807', 'the top of bigint is reached');
fails_with($one, q{SELECT segid_next('top')}, '2200H', 'and not passed');

# The tag's name and the extension's schema are written into the query that the authority gets.
my $odd = q{$$é'); \ "x$$};
$auth->query(q{CREATE DATABASE other ENCODING 'LATIN1' TEMPLATE template0});
my $other = session($authority, db => 'other');
$one->query(foreign_server('other', $authority, dbname => 'other') . "SELECT segid_create($odd, upstream => 'other')");
times_out($one, "SELECT segid_next($odd)", qr/server "other": extension "segid" is not installed/,
	'an authority without segid is named');
$other->query(q{CREATE SCHEMA "Odd one"; CREATE EXTENSION segid SCHEMA "Odd one"});
times_out($one, "SELECT segid_next($odd)", qr/server "other": tag .* does not exist.*On the authority/s,
	'so is one without the tag');
$other->query(qq{SELECT "Odd one".segid_create($odd, start => 77)});
is($one->query("SELECT segid_next($odd)"), 77, 'odd names and another encoding reach the authority intact');

$one->query(foreign_server('me', $shard1) . q{SELECT segid_create('loop', upstream => 'me')});
fails_with($one, q{SELECT segid_next('loop')}, '55000', qr/is its own upstream/, 'a tag whose upstream is itself fails clearly');

$auth->query(foreign_server('sibling', $authority, dbname => 'other') . "SELECT segid_create($odd, upstream => 'sibling')");
cmp_ok($auth->query("SELECT segid_next($odd)"), '>', 77, 'another database of the same server can be the authority');

fails_with($one, q{BEGIN; SELECT segid_create('new', upstream => 'authority'); SELECT segid_next('new'); ROLLBACK},
	'55000', qr/Commit first/, 'a new upstream tag gives no IDs before its creation commits');
fails_with($one, q{SELECT segid_create('u', upstream => 'nowhere')}, '42704', 'an unknown foreign server is refused');
fails_with($one, q{SELECT segid_create('u', start => 5, upstream => 'authority')}, '22023', 'so is a start of its own');
fails_with($one, q{SELECT segid_create('u', nodes => 2, upstream => 'authority')}, '22023', 'and so are stripes');

$one->query('DROP SERVER me CASCADE');
fails_with($one, q{SELECT segid_next('loop')}, '55000', qr/server "me".*does not exist/, 'a dropped foreign server is named');

ok(poll_sql($auth, q{SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'segid'}),
	'idle shards keep no connection to the authority');

done_testing();
