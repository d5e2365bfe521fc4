# Once a restore has put a mark in doubt, no later event makes segid forget that.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $dir = scratch_dir();
my $node = new_node('main', extension => 0);
my $admin = session($node);
my $ids = recorder();

sub copy_of
{
	my ($template, $name) = @_;

	$admin->query("CREATE DATABASE $name TEMPLATE $template");
	return session($node, db => $name);
}

sub dump_data
{
	my ($database) = @_;

	runs($node, qw(pg_dump --no-sync --data-only -d), $database, '-f', "$dir/$database.sql");
	return "$dir/$database.sql";
}

$admin->query('CREATE DATABASE app');
$node->safe_psql('app', q{CREATE EXTENSION segid;
	SELECT segid_create('idle'), segid_create('busy'), segid_create('small', max_value => 1000), segid_create_snowflake('flake', node_bits => 0)});
$admin->query('CREATE DATABASE backup TEMPLATE app');
my $older = dump_data('backup');
$ids->add($node->safe_psql('app', draw_sql('idle', 10)));

my %first_use = (stopped => draw_sql('small'), snowflake => draw_sql('flake'), resumed => q{SELECT segid_resume('small', past => 5)});
for my $name (sort keys %first_use)
{
	my $s = copy_of('backup', $name);

	$s->try_query($first_use{$name});
	$s->quit;
	$s = copy_of($name, "${name}_moved");
	$s->query('SELECT segid_resume(nothing_lost => true)');
	is_above($ids, draw($s, 'idle'), "a move that lost nothing does not vouch for an idle tag, if only a $name tag was used before");
}

$admin->query('CREATE DATABASE loaded');
$node->safe_psql('loaded', "CREATE EXTENSION segid; BEGIN;\n\\i $older\nSELECT public.segid_next('busy'); COMMIT");
my $moved = copy_of('loaded', 'loaded_moved');
$moved->query('SELECT segid_resume(nothing_lost => true)');
is_above($ids, draw($moved, 'idle'), 'nor if only the restoring transaction drew, from another tag');

$admin->query('CREATE DATABASE merged');
my $s = session($node, db => 'merged');
$s->query(q{CREATE EXTENSION segid; SELECT segid_create('idle')});
my $own = dump_data('merged');
runs($node, qw(psql -Xq -v ON_ERROR_STOP=1 -d merged -f), $_) for $older, $own;
is_above($ids, draw($s, 'idle'), 'a dump of the database itself does not call off a leap that is due');

$s = copy_of('backup', 'widened');
$s->query(q{BEGIN; SELECT segid_alter('small', max_value => 9e18::bigint)});
fails_with($s, draw_sql('small'), '55000', qr/too small to leap/, 'a tag does not leap into a range that could be rolled back');
is($s->query(q{ROLLBACK; SELECT FROM segid_resume('small', past => 5); SELECT segid_next('small')}), 6, 'so it is of use afterwards');

done_testing();
