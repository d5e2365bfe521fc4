# The tags of versions 1.0 and 1.1 leap before and after the update, and all their copies share one line.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main', extension => 0);
my $admin = session($node);
my %ids;

sub copy_of
{
	my ($template, $name) = @_;

	$admin->query("CREATE DATABASE $name TEMPLATE $template");
	return session($node, db => $name);
}

for my $version (qw(1.0 1.1))
{
	my $app = 'app_' . $version =~ tr/./_/r;
	my $ids = $ids{$app} = recorder();

	$admin->query("CREATE DATABASE $app");
	$node->safe_psql($app, qq{CREATE EXTENSION segid VERSION '$version';
		SELECT segid_create('t', step => 10, max_step => 10), segid_create('small', max_value => 1000); SELECT segid_next('t')});
	$admin->query("CREATE DATABASE ${app}_older TEMPLATE $app");
	$ids->add($node->safe_psql($app, q{SELECT last_id FROM segid_reserve('t', 900000000)}));

	my $s = copy_of("${app}_older", "${app}_advanced");
	$s->query(q{SELECT segid_advance('t', 1)});
	is_above($ids, draw($s, 't'), "$version: an advance to below the mark does not call off a leap");

	$s = copy_of($app, "${app}_newer");
	is_above($ids, draw($s, 't', 50), "$version: a tag leaps before the update");
	fails_with($s, q{SELECT segid_reserve('t', 900000000)}, '55P03', "$version: and keeps to its line");
	fails_with($s, draw_sql('small'), '55000', qr/too small to leap/, "$version: a narrow one stops");
	is($s->query(q{SELECT state FROM segid.status WHERE tag = 'small'}), 'held', "$version: which its views show");
	$s->query($version eq '1.0' ? q{SELECT segid_advance('small', 7)} : q{SELECT segid_resume('small', past => 7)});
	is(draw($s, 'small'), 8, "$version: and its own way to release a tag works");

	$s->query('ALTER EXTENSION segid UPDATE');
	fails_with($s, q{SELECT segid_reserve('t', 900000000)}, '55P03', "$version: the line outlasts the update");
	is_above($ids, draw($s, 't', 50), "$version: and the tag goes on");

	$s = session($node, db => "${app}_older");
	$s->query('ALTER EXTENSION segid UPDATE');
	is_above($ids, draw($s, 't', 50), "$version: a much older copy leaps above that");
	$node->safe_psql($app, 'ALTER EXTENSION segid UPDATE');
}

$node->stop;
system_or_bail('cp', '-RPp', $node->data_dir, $node->backup_dir . '/files');
my $copy = from_backup('copy', $node, 'files');
$_->start for $node, $copy;
for my $app (sort keys %ids)
{
	cmp_ok(draw(session($node, db => $app), 't'), '<', 1e9, "$app: the update itself causes no leap");
	is_above($ids{$app}, draw(session($copy, db => $app), 't'), "$app: a copy of the files is seen, though no claim came between");
}

done_testing();
