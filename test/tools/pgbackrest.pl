# A full and a point-in-time restore with pgBackRest, each of which loses the last claims.

use strict;
use warnings;
use File::Path qw(remove_tree);
use SegidTest;
use Test::More;

my $COUNT = 600;
my $folder = scratch_dir();
my $node = init_node('main');
my @BACKREST = ('pgbackrest', "--config=$folder/conf", "--config-include-path=$folder/conf.d", '--stanza=app');
my %ids = map { $_ => recorder() } qw(fenced held inside plain control);

mkdir "$folder/$_" for qw(conf.d fence);
mkdir $node->data_dir . '/fence';
symlink $node->data_dir, "$folder/link";
write_file("$folder/conf", <<~"CONF");
	[global]
	repo1-path=$folder/repository
	lock-path=$folder/locks
	spool-path=$folder/spool
	log-path=$folder
	start-fast=y
	compress-type=none
	repo1-bundle=y
	repo1-retention-full=1
	[app]
	pg1-path=${\ $node->data_dir}
	pg1-socket-path=${\ $node->host}
	pg1-port=${\ $node->port}
	CONF
$node->append_conf('postgresql.conf', "archive_mode = on\narchive_command = '@BACKREST archive-push %p'");
$node->start;

my $admin = session($node);
$admin->query("CREATE DATABASE $_") for keys %ids;
$admin->query(qq{
	ALTER DATABASE fenced SET segid.fence_directory = '$folder/fence';
	ALTER DATABASE fenced SET segid.hold_after = 'recovery';
	ALTER DATABASE control SET segid.leap_after = 'never';
	ALTER DATABASE inside SET segid.fence_directory = '$folder/link/fence'});
session($node, db => $_)->query(q{CREATE EXTENSION segid; SELECT segid_create('t', step => 100, max_step => 100)}) for keys %ids;

sub draw_everywhere
{
	$ids{$_}->add(draw(session($node, db => $_), 't', $COUNT)) for keys %ids;
	return;
}

sub restores
{
	my ($name, @options) = @_;

	$node->stop('immediate');
	remove_tree($node->data_dir, { keep_root => 1 });
	runs($node, @BACKREST, 'restore', @options);
	$node->start;
	poll_sql($node, 'SELECT NOT pg_is_in_recovery()');

	my %s = map { $_ => session($node, db => $_) } keys %ids;
	is(problems($s{fenced}), '', "$name: with a fence, health is empty");
	is_above($ids{fenced}, draw($s{fenced}, 't', $COUNT), "$name: and IDs go on above all earlier ones");
	is_above($ids{plain}, draw($s{plain}, 't', $COUNT), "$name: with default settings, they leap above them");
	ok(repeats($ids{control}, draw($s{control}, 't', $COUNT)), "$name: with the leap switched off, IDs repeat");

	fails_with($s{inside}, draw_sql('t'), '55000', qr/inside the data directory/, "$name: a fence that came back with the data stops the tag");
	is($s{inside}->query('SELECT action FROM segid_resume()'), 'skipped', "$name: and segid_resume does not trust it");
	$s{inside}->query("SELECT segid_resume('t', past => ${\ $ids{inside}->max})");

	my $book = runbook('Restore without a leap', 'DATABASE app' => 'DATABASE held');
	$book->sql($s{held});
	fails_with($s{held}, draw_sql('t'), '55000', qr/is held/, "$name: without a fence, the runbook holds the tag");
	$book->sql($s{held});
	is_above($ids{held}, draw($s{held}, 't', $COUNT), "$name: and resumes it above all earlier IDs");
	return;
}

like(problems(session($node, db => 'inside')), qr/^fence_inside_data\|critical/, 'a fence inside the data directory is reported');
draw_everywhere();
runs($node, @BACKREST, 'stanza-create');
runs($node, @BACKREST, qw(backup --type=full));

# The archive has everything up to the check. What follows is lost with the server.
draw_everywhere();
runs($node, @BACKREST, 'check');
draw_everywhere();
restores('full restore');

draw_everywhere();
session($node)->query(q{SELECT pg_create_restore_point('target')});
draw_everywhere();
runs($node, @BACKREST, 'check');
restores('point-in-time restore', qw(--type=name --target=target --target-action=promote));

$ids{$_}->is_unique("no ID came twice in database $_") for qw(fenced held inside plain);
done_testing();
