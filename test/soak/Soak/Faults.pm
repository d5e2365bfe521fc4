# The faults.  Each takes a Soak::Server or a Soak::Pair, and leaves it running.

package Soak::Faults;

use strict;
use warnings;

use Soak::Util qw(linger pick);

my $OUTAGE_S = 0.8;
my $BRIEF_S = 0.15;
my $CLIENT = q{application_name LIKE 'soak%' AND backend_type = 'client backend'};
my $WORKER = q{backend_type = 'segid worker'};

# Ends every wait for the standby in a way that looks like a commit.
sub _interrupt_commits
{
	my ($pair) = @_;
	my $function = pick('pg_cancel_backend', 'pg_terminate_backend');

	$pair->primary->sql("SELECT $function(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
	linger($OUTAGE_S / 2);
	return;
}

# The first claim to get stuck may be a prefetch that nobody needs.  The worker
# that follows claims for every tag that has run dry, and gets stuck with those.
sub _lose_standby
{
	my ($pair) = @_;

	$pair->standby->crash;
	linger($OUTAGE_S / 2);
	_interrupt_commits($pair);
	return;
}

# Loses all that is committed between the backup and the crash.
sub _go_back
{
	my ($server, %options) = @_;

	$server->back_up;
	linger($options{loss} // $OUTAGE_S);
	$server->crash;
	$server->restore(%options);
	return;
}

my %FAULTS = (
	cancel_backend => sub { shift->primary->signal('INT', $CLIENT) },
	terminate_backend => sub { shift->primary->signal('TERM', $CLIENT) },
	kill_backend => sub { shift->primary->signal('KILL', $CLIENT) },
	cancel_worker => sub { shift->primary->signal('INT', $WORKER) },
	terminate_worker => sub { shift->primary->signal('TERM', $WORKER) },
	kill_worker => sub { shift->primary->signal('KILL', $WORKER) },
	crash => sub {
		my $server = shift->primary;
		$server->crash;
		$server->start;
	},
	stop => sub {
		my $server = shift->primary;
		$server->stop;
		linger($OUTAGE_S);
		$server->start;
	},
	freeze => sub {
		my $server = shift->primary;
		$server->freeze;
		linger($OUTAGE_S);
		$server->thaw;
	},
	restore => \&_go_back,
	asynchronous_failover => sub {
		my ($server) = @_;
		_go_back($server, standby => 1);
		$server->promote;
	},
	quick_restore => sub { _go_back(shift, loss => $BRIEF_S) },
	quick_failover => sub {
		my ($server) = @_;
		_go_back($server, loss => $BRIEF_S, standby => 1);
		$server->promote;
	},

	# The history that is lost the second time has made a leap of its own.
	restore_twice => sub {
		my ($server) = @_;
		_go_back($server, loss => $BRIEF_S, keep => 1);
		$server->await('SELECT 1 FROM segid.stats WHERE issued > 0 LIMIT 1');
		linger($OUTAGE_S / 2);
		$server->crash;
		$server->restore;
	},
	standby_outage => sub {
		my ($pair) = @_;
		_lose_standby($pair);
		$pair->standby->start;
		$pair->await_standby;
	},
	failover => sub { shift->fail_over },
	failover_in_outage => sub {
		my ($pair) = @_;
		_lose_standby($pair);
		_interrupt_commits($pair);
		$pair->fail_over;
	},

	# The postmaster's death ends a wait for the standby too, and backends outlive it for a moment.
	failover_without_postmaster => sub {
		my ($pair) = @_;
		_lose_standby($pair);
		$pair->primary->kill_postmaster($CLIENT);
		$pair->fail_over;
	},
	failover_when_frozen => sub {
		my ($pair) = @_;
		$pair->primary->freeze;
		linger($OUTAGE_S);
		$pair->fail_over;
	},);

sub inflict
{
	my ($kind, $target) = @_;
	$FAULTS{$kind}->($target);
	return;
}

1;
