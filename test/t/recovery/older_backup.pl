# A base backup, a point-in-time recovery and an asynchronous standby that all lack the last claims:
# with a fence, with segid.hold_after, and with neither.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $COUNT = 100;
my $fence = scratch_dir();
my $primary = new_node('primary', has_archiving => 1);

# Fewer databases make for smaller backups, so those that exist are used.
my %database = (plain => 'postgres', fenced => 'template1', held => 'app');
my $admin = session($primary);
$admin->query(qq{
	CREATE DATABASE app;
	CREATE SEQUENCE native;
	ALTER DATABASE template1 SET segid.fence_directory = '$fence';
	ALTER DATABASE app SET segid.log_claims = on});

sub connect_all
{
	my ($node) = @_;
	return map { $_ => session($node, db => $database{$_}) } keys %database;
}

my %old = connect_all($primary);
my %ids = map { $_ => recorder() } keys %database, qw(native late);
$_->query(q{CREATE EXTENSION IF NOT EXISTS segid; SELECT segid_create('order_id', step => 10, max_step => 10)}) for values %old;
$old{held}->query(q{SELECT segid_create('margin'), segid_create_snowflake('flake', node_bits => 0)});
my %other = map { $_ => recorder() } qw(margin flake);

sub native
{
	my ($session) = @_;
	return $session->query("SELECT nextval('native') FROM generate_series(1, $COUNT)");
}

sub draw_everywhere
{
	$ids{$_}->add(draw($old{$_}, 'order_id', $COUNT)) for keys %old;
	$other{$_}->add(draw($old{held}, $_, 3000)) for keys %other;
	$ids{native}->add(native($old{plain}));
	return;
}

draw_everywhere();
$primary->backup('base');
my $standby = from_backup('standby', $primary, 'base', has_streaming => 1);
$standby->start;
draw_everywhere();
catch_up($admin, session($standby));
$standby->stop;
$admin->query(q{SELECT pg_create_restore_point('target')});
my $last_wal = $admin->query('SELECT pg_walfile_name(pg_switch_wal())');

draw_everywhere();
$old{fenced}->query(q{SELECT segid_create('late')});
$ids{late}->add(draw($old{fenced}, 'late', $COUNT));
poll_sql($admin, "SELECT last_archived_wal >= '$last_wal' FROM pg_stat_archiver");
$primary->stop('immediate');
my $logged = (PostgreSQL::Test::Utils::slurp_file($primary->logfile) =~ /segid claimed \d+ to (\d+) for tag "order_id"/g)[-1];

# The three restores are separate futures, so each starts from what the primary issued.
sub issued_by_primary
{
	my ($recorded) = @_;
	my $copy = recorder();

	$copy->add($recorded->ids);
	return $copy;
}

sub check_fence_and_plain
{
	my ($fault, %new) = @_;

	is_above($ids{fenced}, draw($new{fenced}, 'order_id', $COUNT), "$fault: with a fence, IDs continue above all earlier ones");
	$new{fenced}->query(q{SELECT segid_create('late')});
	is_above($ids{late}, draw($new{fenced}, 'late', $COUNT), "$fault: so do those of a tag that was lost and created again");
	is_above($ids{plain}, draw($new{plain}, 'order_id', $COUNT), "$fault: without one, they leap above them");
	ok(repeats($ids{native}, native($new{plain})), "$fault: a native sequence repeats");
	return;
}

sub check_hold
{
	my ($fault, $node) = @_;
	my $s = session($node, db => 'app');
	my $restore = runbook('Restore without a leap', 2000 => $logged);

	$restore->sql($s);
	fails_with($s, q{SELECT segid_next('order_id')}, '55000', qr/is held.*segid_resume/s, "$fault: segid.hold_after stops the tag");
	$s = session($node, db => 'app');
	my $margin = $restore->text;
	$restore->sql($s);
	$s->query($margin);
	is($s->query(q{SELECT count(*) FROM segid.status WHERE state = 'held'}), 0, "$fault: the runbook releases every tag");
	$restore->is_finished;
	is_above(issued_by_primary($ids{held}), draw($s, 'order_id'), "$fault: the logged claim is above every ID");
	is_above(issued_by_primary($other{$_}), draw($s, $_), "$fault: tag $_ continues above its IDs") for sort keys %other;
	return;
}

$standby->append_conf('postgresql.conf', q{segid.hold_after = 'restore'});
$standby->start;
$standby->promote;
my %promoted = connect_all($standby);
check_fence_and_plain('asynchronous failover', %promoted);
is($promoted{plain}->query('SELECT restored FROM segid.marks'), 'recovery', 'hold_after = restore lets a new timeline pass, and notes it');
ok($standby->log_contains(qr/segid leaps after a recovery/), 'the new timeline is logged');
check_hold('asynchronous failover', $standby);
$standby->stop('immediate');

my $pitr = from_backup('pitr', $primary, 'base', has_restoring => 1, standby => 0);
$pitr->append_conf('postgresql.conf', "recovery_target_name = 'target'\nrecovery_target_action = promote");
$pitr->start;
poll_sql($pitr, 'SELECT NOT pg_is_in_recovery()');
check_fence_and_plain('point-in-time recovery', connect_all($pitr));
check_hold('point-in-time recovery', $pitr);
$pitr->stop('immediate');

my $copy = from_backup('copy', $primary, 'base');
$copy->start;
check_fence_and_plain('base backup without recovery.signal', connect_all($copy));
check_hold('base backup without recovery.signal', $copy);

$ids{$_}->is_unique("no ID of the fenced tag came twice: $_") for qw(fenced late);
done_testing();
