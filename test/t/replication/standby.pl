# A standby shows the views, refuses to issue, and serves as soon as it is promoted.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $primary = new_node('primary');
my $s = session($primary);
$s->query(q{CREATE DATABASE app});
my $app = session($primary, db => 'app');
$app->query(q{
	CREATE EXTENSION segid;
	SELECT segid_create('t', step => 100, max_step => 100);
	CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('t'))});
my %ids = (app => recorder(), copy => recorder());
$ids{$_}->add($app->query('INSERT INTO orders DEFAULT VALUES RETURNING id')) for keys %ids;
$app->quit;

$primary->backup('base');
my $standby = from_backup('standby', $primary, 'base', has_streaming => 1);
$standby->start;

ok(worker_pid($s, 'app'), 'the template has a worker');
$s->query('CREATE DATABASE copy TEMPLATE app');
for my $db (sort keys %ids)
{
	is_above($ids{$db}, draw(session($primary, db => $db), 't', 205), "database $db continues above the rows that were copied");
}
catch_up($s, session($standby));

my %reader = map { $_ => session($standby, db => $_) } keys %ids;
my $r = $reader{app};
fails_with($reader{$_}, q{SELECT segid_next('t')}, '25006', qr/on a standby.*Connect to the primary/s, "a standby refuses to draw in $_")
  for sort keys %ids;
for my $call (
	q{segid_reserve('t', 5)}, q{segid_advance('t', 5)}, q{segid_freeze('t')}, q{segid_thaw('t')},
	q{segid_create('u')}, q{segid_alter('t', step => 5)}, q{segid_drop('t')}, q{segid_forget('t')})
{
	fails_with($r, "SELECT $call", '25006', qr/on a standby/, "a standby refuses $call");
}

is($r->query("SELECT tag, state, max_id >= ${\ $ids{app}->max} FROM segid.status"), 't|standby|t', 'segid.status shows the replicated mark');
is($r->query('SELECT tag, issued FROM segid.stats'), 't|0', 'segid.stats counts this server only');
is($r->query('SELECT tag, table_name FROM segid.columns'), 't|orders', 'segid.columns works');
for my $view (split /\n/, $r->query(q{SELECT viewname FROM pg_views WHERE schemaname = 'segid' ORDER BY 1}))
{
	is($r->try_query("SELECT * FROM segid.$view")->{stderr}, '', "segid.$view can be read");
}
is(worker_pid($r), '', 'a standby runs no worker');

$primary->stop('immediate');
$r->query('SELECT pg_promote(wait => false)');
poll_sql($r, 'SELECT NOT pg_is_in_recovery()');
for my $db (sort keys %ids)
{
	is_above($ids{$db}, draw($reader{$db}, 't', 250), "the connection to $db that was refused draws after the promotion");
	$ids{$db}->is_unique("no ID came twice in $db");
}

done_testing();
