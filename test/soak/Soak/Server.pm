# One PostgreSQL server in the current folder, and the ways to hurt it.

package Soak::Server;

use strict;
use warnings;

use Cwd qw(getcwd);
use File::Glob qw(bsd_glob);
use File::Path qw(remove_tree);
use Soak::Util qw(append capture linger now poll run);

my @SETTINGS = (
	q{listen_addresses = ''},

	# Only processes crash here, so what was written to a file survives without it.
	'fsync = off',
	'shared_buffers = 16MB',
	'max_connections = 40',
	'wal_keep_size = 256MB',
	'max_wal_size = 32MB',
	'wal_retrieve_retry_interval = 100ms',
	'restart_after_crash = on',
	'autovacuum_naptime = 5s',
	q{log_line_prefix = '%m [%p] %b: '},

	# Adaptive steps still adapt, but claims come often enough to meet the faults.
	'segid.segment_duration = 1s');

my $HEAD_START_S = 0.1;

my @servers;

# A server that has no data yet.
sub new
{
	my ($class, $name) = @_;
	my $folder = getcwd;
	my $self = bless { name => $name, data => "$folder/$name", host => "$folder/$name.socket" }, $class;

	mkdir $self->{host} or die "could not create $self->{host}: $!\n";
	push @servers, $self;
	return $self;
}

sub all
{
	return @servers;
}

sub name
{
	my ($self) = @_;
	return $self->{name};
}

# For libpq's "host".
sub hosts
{
	my ($self) = @_;
	return $self->{host};
}

sub primary
{
	my ($self) = @_;
	return $self;
}

sub configure
{
	my ($self, @settings) = @_;
	append("$self->{data}/postgresql.conf", @settings);
	return;
}

sub create
{
	my ($self, @settings) = @_;

	# Not a copy of a template: segid tells servers apart by their system identifiers.
	run('initdb', "--pgdata=$self->{data}", qw(--auth=trust --encoding=UTF8 --no-locale --no-sync --wal-segsize=1));
	$self->configure(@SETTINGS, "unix_socket_directories = '$self->{host}'", "cluster_name = '$self->{name}'", @settings);
	$self->start;
	return $self;
}

# The templates are two thirds of what each backup and each new standby would copy.
sub drop_templates
{
	my ($self) = @_;

	$self->sql('UPDATE pg_database SET datistemplate = false');
	$self->sql("DROP DATABASE template$_") for 0, 1;
	return $self;
}

sub _copy_to
{
	my ($self, $folder) = @_;

	remove_tree($folder);
	run('pg_basebackup', "--pgdata=$folder", "--host=$self->{host}", qw(--checkpoint=fast --no-sync --no-manifest --wal-method=fetch));
	return;
}

sub back_up
{
	my ($self) = @_;
	$self->{backup_began} = now();
	$self->_copy_to("$self->{data}.backup");
	return;
}

# Starts this stopped server from its backup, which is used up unless "keep".  "standby" makes it wait for a promotion.
sub restore
{
	my ($self, %options) = @_;

	push @{ $self->{losses} }, [ $self->{backup_began}, now() ];
	remove_tree($self->{data});
	rename "$self->{data}.backup", $self->{data} or die "could not restore $self->{name}: $!\n";
	run('cp', '-Rp', $self->{data}, "$self->{data}.backup") if $options{keep};
	append("$self->{data}/standby.signal") if $options{standby};
	$self->start;
	return;
}

# A pair of times for each restore since the last call.  What the server did between them may be lost.
sub take_losses
{
	my ($self) = @_;
	return @{ delete $self->{losses} // [] };
}

# Replaces the data of this stopped server with a standby of another.
sub follow
{
	my ($self, $primary) = @_;

	$primary->_copy_to($self->{data});
	$self->configure("unix_socket_directories = '$self->{host}'",
		"primary_conninfo = 'host=''$primary->{host}'' application_name=standby'");
	append("$self->{data}/standby.signal");
	$self->start;
	return;
}

sub _control
{
	my ($self, @arguments) = @_;
	run('pg_ctl', "--pgdata=$self->{data}", '--wait', @arguments);
	return;
}

sub start
{
	my ($self) = @_;
	$self->_control('start', "--log=$self->{data}.log");
	return;
}

sub stop
{
	my ($self) = @_;
	$self->_control('stop', '--mode=fast');
	return;
}

# Loses the WAL that is still in memory.  The signal goes first, so that a frozen server does nothing more.
sub crash
{
	my ($self) = @_;
	my $postmaster = $self->_postmaster;

	kill 'QUIT', $postmaster, @{ $self->{frozen} // [] };
	$self->thaw;
	poll("$self->{name} to end", sub { !-e "$self->{data}/postmaster.pid" });
	return;
}

# Kills the postmaster alone.  The processes that meet the condition run last, and so find what the others did as they died.
sub kill_postmaster
{
	my ($self, $condition) = @_;
	my %runs_last = map { $_ => 1 } split /\n/, $self->sql("SELECT pid FROM pg_stat_activity WHERE $condition");

	$self->freeze;
	my ($postmaster, @children) = @{ $self->{frozen} };
	kill 'KILL', $postmaster;
	poll("the postmaster of $self->{name} to end", sub { !_any_alive($postmaster) });
	$self->{frozen} = [ grep { $runs_last{$_} } @children ];
	kill 'CONT', grep { !$runs_last{$_} } @children;
	linger($HEAD_START_S);
	$self->thaw;
	poll("the processes of $self->{name} to end", sub { !_any_alive(@children) });
	unlink "$self->{data}/postmaster.pid", bsd_glob("$self->{host}/.s.PGSQL.*", 0);
	return;
}

# In a container, nobody may be there to reap an orphan.
sub _any_alive
{
	my (@pids) = @_;
	my (undef, $states) = capture('ps', '-o', 'state=', '-p', join ',', @pids);
	return $states =~ /[^Z\s]/ ? 1 : 0;
}

sub promote
{
	my ($self) = @_;
	$self->_control('promote');
	return;
}

sub is_running
{
	my ($self) = @_;
	return -e "$self->{data}/postmaster.pid";
}

sub _postmaster
{
	my ($self) = @_;

	open(my $file, '<', "$self->{data}/postmaster.pid") or die "$self->{name} is not running\n";
	my $pid = <$file>;
	close $file;
	return 0 + $pid;
}

sub _children
{
	my ($self) = @_;
	my (undef, $pids) = capture('pgrep', '-P', $self->_postmaster);
	return $pids =~ /^([0-9]+)$/mg;
}

sub freeze
{
	my ($self) = @_;

	# The postmaster first, so that it starts no more children.
	$self->{frozen} = [ $self->_postmaster ];
	kill 'STOP', @{ $self->{frozen} };
	push @{ $self->{frozen} }, $self->_children;
	kill 'STOP', @{ $self->{frozen} };
	return;
}

sub thaw
{
	my ($self) = @_;
	kill 'CONT', @{ delete $self->{frozen} // [] };
	return;
}

sub _psql
{
	my ($self, $sql, $database) = @_;
	return ('psql', "--host=$self->{host}", '--dbname=' . ($database // 'postgres'),
		qw(--no-psqlrc --quiet --no-align --tuples-only), "--command=$sql");
}

# sql(SQL, [DATABASE])
sub sql
{
	my ($self, @query) = @_;
	return run($self->_psql(@query));
}

# await(SQL, [DATABASE]): the first result that is not empty, through any restart.
sub await
{
	my ($self, @query) = @_;
	my $output;

	poll(
		"a row on $self->{name} from $query[0]",
		sub {
			(my $succeeded, $output) = capture($self->_psql(@query));
			return $succeeded && length $output;
		});
	return $output;
}

# Signals one of the processes in pg_stat_activity that meet a condition.
sub signal
{
	my ($self, $signal, $condition) = @_;
	my $choice = rand;
	my $victim = poll(
		"a process to signal on $self->{name}",
		sub {
			my @pids = split /\n/, $self->await("SELECT pid FROM pg_stat_activity WHERE $condition ORDER BY pid");
			my $pid = $pids[ $choice * @pids ];

			# It may have exited since, and its number may be someone else's.
			return (grep { $_ eq $pid } $self->_children) && kill($signal, $pid) && $pid;
		});

	# Once it has reaped the victim, the postmaster refuses connections until it has recovered.
	if ($signal eq 'KILL')
	{
		poll("process $victim to end", sub { !kill 0, $victim });
		$self->await('SELECT 1');
	}
	return;
}

# The lines of the log that tell of a crash that no fault explains.
sub own_crashes
{
	my ($self) = @_;

	open(my $log, '<', "$self->{data}.log") or return;
	my @lines = grep { /PANIC:|TRAP:|terminated by signal (?![39]\b)/ } <$log>;
	close $log;
	chomp @lines;
	return map { "$self->{name}: $_" } @lines;
}

1;
