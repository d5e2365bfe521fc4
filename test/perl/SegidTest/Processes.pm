# Finding, stopping and killing a server's processes.

package SegidTest::Processes;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Cluster ();
use PostgreSQL::Test::Utils;
use SegidTest::Queries qw(literal poll session session_of);

our @EXPORT_OK = qw(worker_pid hang pause_worker pause_wal_writer resume crash_and_recover);

my $WAL_WRITER = q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'};

my %stopped;

# worker_pid(SESSION or NODE, [DATABASE]): the pid of that database's worker, or "" if it has none.
sub worker_pid
{
	my ($target, $database) = @_;
	my $name = defined $database ? literal($database) : 'current_database()';

	# Inside a transaction, pg_stat_activity would stay as it was first seen.
	return session_of($target)->query(
		"DO 'BEGIN PERFORM pg_stat_clear_snapshot(); END';
		SELECT pid FROM pg_stat_activity WHERE backend_type = 'segid worker' AND datname = $name");
}

# hang(NODE, [PID...]): stops those processes, or all of the node's, until resume().
sub hang
{
	my ($node, @pids) = @_;

	if (!@pids)
	{
		my $session = session($node);
		my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /\A([0-9]+)/;

		# First, so that no process starts after the list is made.
		hang($node, $postmaster);
		@pids = split /\n/, $session->query('SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()');
	}
	$stopped{$_} = 1 for @pids;
	kill 'STOP', @pids or croak "could not stop @pids";
	return;
}

# Stops a process while it sleeps as CONDITION describes, since it holds no lock then.
sub _pause
{
	my ($session, $pid, $condition) = @_;

	return poll(
		"process $pid to be stopped while $condition",
		sub {
			$stopped{$pid} = kill 'STOP', $pid;
			return $pid if $session->query("SELECT $condition FROM pg_stat_activity WHERE pid = $pid") eq 't';
			kill 'CONT', $pid;
			return 0;
		});
}

# pause_worker(SESSION): stops the worker of its database, until resume().  Returns its pid.
sub pause_worker
{
	my ($session) = @_;
	return _pause($session, poll('a worker', sub { worker_pid($session) }), q{wait_event_type = 'Extension'});
}

# pause_wal_writer(SESSION): from now on, a crash loses every commit that did not flush.  Returns its pid.
sub pause_wal_writer
{
	my ($session) = @_;
	return _pause($session, poll('the WAL writer', sub { $session->query($WAL_WRITER) }), q{wait_event = 'WalWriterMain'});
}

# Lets every stopped process go on.
sub resume
{
	kill 'CONT', keys %stopped;
	%stopped = ();
	return;
}

# crash_and_recover(NODE, PID OF ITS WAL WRITER): kills that process.  The node needs restart_after_crash.
sub crash_and_recover
{
	my ($node, $writer) = @_;

	kill 'KILL', $writer or croak "could not kill $writer";
	delete $stopped{$writer};

	# The server's own poll_query_until dies if psql is refused before it has read the query.
	my @psql = ($node->installed_command('psql'), '-XAtd', $node->connstr('postgres'), '-c', "SELECT pid <> $writer FROM ($WAL_WRITER) w");
	poll('recovery', sub { (run_command(\@psql))[0] eq 't' });
	return;
}

# A stopped server could not be shut down after a failed test.
END
{
	resume();
}

1;
