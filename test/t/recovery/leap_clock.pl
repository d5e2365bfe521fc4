# A tag that has never leapt does not depend on the clock, and none leaps by a clock that is behind.
#
# Needs Debian packages: libfaketime

use strict;
use warnings;
use SegidTest;
use SegidTest::Clock qw(set_clock move_clock start_on_clock);
use Test::More;

my $DAY_MS = 86_400_000;
my $TODAY_MS = 1_800_000_000_000;
my $ids = recorder();

set_clock($DAY_MS);
my $node = start_on_clock(init_node('main', conf => q{segid.claim_timeout = '5s'}));
my $admin = session($node);

# Before 16 the postmaster starts workers from a signal handler, where libfaketime gives the real time.
plan skip_all => 'the worker has no false clock before PostgreSQL 16' if $admin->query('SHOW server_version_num') < 160_000;

sub copy_of
{
	my ($template, $name) = @_;

	$admin->query("CREATE DATABASE $name TEMPLATE $template");
	return session($node, db => $name);
}

# The clock stands still unless it is moved, and with it the line.
sub draw_as_time_passes
{
	my ($s) = @_;

	$s->start(draw_sql('t', 10));
	poll('the IDs', sub { move_clock(1); $s->is_done });
	return $s->finish->{stdout};
}

$admin->query('CREATE DATABASE app');
my $s = session($node, db => 'app');
$s->query(q{CREATE EXTENSION segid; SELECT segid_create('t', step => 10, max_step => 10)});
is($s->query(q{SELECT last_id FROM segid_reserve('t', 500000000)}), 500_000_000, 'in 1970 a tag issues as many IDs as ever');
$s->quit;
fails_with(copy_of('app', 'early'), draw_sql('t'), '55000', qr/clock is behind.*HINT.*Correct/s, 'but a restored one stops');

set_clock($TODAY_MS);
$s = session($node, db => 'app');
$ids->add($s->query(q{SELECT last_id FROM segid_reserve('t', 1000)}));
$s->quit;
my $copy = copy_of('app', 'copy');

move_clock(-$DAY_MS);
fails_with($copy, draw_sql('t'), '55000', qr/clock is behind/, 'so it does if the clock is a day behind its last claim');
is($copy->query('SELECT action FROM segid_leap()'), 'skipped', 'even for segid_leap');
like($copy->query('SELECT problem FROM segid.health'), qr/clock is behind/, 'and health says why');
is_above($ids, draw(session($node, db => 'app'), 't', 100), 'while the original goes on');

set_clock($TODAY_MS + 1000);
is_above($ids, draw_as_time_passes($copy), 'once the clock is right, the copy leaps');
cmp_ok($ids->max, '>', ($TODAY_MS / 1000 - 1_767_225_600) * 2**20, 'to 2^20 IDs for each second since 2026 began');

move_clock(-$DAY_MS);
fails_with($copy, draw_sql('t', 100), '55P03', qr/cannot issue another ID yet.*clock is behind/s, 'after a leap it does not pass a line that has gone back');
set_clock($TODAY_MS + 2000);
is_above($ids, draw_as_time_passes($copy), 'and goes on when the clock does');

done_testing();
