# A Patroni cluster with its own etcd, all on loopback.

package SegidTest::Patroni;

use strict;
use warnings;

use Carp qw(croak);
use HTTP::Tiny;
use JSON::PP;
use POSIX ();
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SegidTest;
use SegidTest::Patroni::Member;

# The least lease that later versions of Patroni allow. A shorter one can run out on a busy machine.
my %TIMING = (ttl => 20, loop_wait => 1, retry_timeout => 9);

my @children;

sub _address
{
	return '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
}

# spawn(LOG NAME, PROGRAM, ARGUMENT...): starts it with an environment that names no other cluster or proxy.
sub spawn
{
	my ($name, @command) = @_;
	my $pid = fork // croak "could not fork: $!";

	if ($pid == 0)
	{
		local %ENV = map { $_ => $ENV{$_} } grep { defined $ENV{$_} } qw(PATH HOME PYTHONPATH);
		open STDOUT, '>>', "$PostgreSQL::Test::Utils::log_path/$name.log" or POSIX::_exit(1);
		open STDERR, '>&', \*STDOUT or POSIX::_exit(1);
		exec @command or POSIX::_exit(1);
	}
	push @children, $pid;
	return $pid;
}

# Kills a process that spawn() started.
sub end_process
{
	my ($pid) = @_;

	kill 'KILL', $pid;
	waitpid $pid, 0;
	@children = grep { $_ != $pid } @children;
	return;
}

sub _configuration
{
	my ($self, $name, $etcd, $password) = @_;
	my ($api, $server) = (_address(), _address());

	return {
		scope => $self->{scope},
		name => $name,
		restapi => { listen => $api, connect_address => $api },
		etcd3 => { host => $etcd },
		watchdog => { mode => 'off' },
		bootstrap => {
			dcs => { %TIMING, maximum_lag_on_failover => 1 << 30, postgresql => { use_pg_rewind => JSON::PP::true } },
			initdb => [ { encoding => 'UTF8' }, 'no-locale', 'no-sync', 'data-checksums' ],
		},
		postgresql => {
			listen => $server,
			connect_address => $server,
			data_dir => "$self->{folder}/$name",
			pgpass => "$self->{folder}/$name.pgpass",
			use_unix_socket => JSON::PP::true,
			basebackup => [ { checkpoint => 'fast' }, 'no-sync' ],
			pg_hba => [ map { ("local $_ all trust", "host $_ all 127.0.0.1/32 scram-sha-256") } qw(all replication) ],
			authentication => {
				superuser => { username => scalar getpwuid($<), password => $password },
				replication => { username => 'replicator', password => $password },
			},
			parameters => { unix_socket_directories => $self->{sockets}, fsync => 'off', shared_buffers => '16MB' },
		},
	};
}

# new(SCOPE, MEMBER COUNT): returns once there is a leader that all others follow.
sub new
{
	my ($class, $scope, $count) = @_;
	my $self = bless { scope => $scope, folder => scratch_dir(), sockets => PostgreSQL::Test::Utils::tempdir_short() }, $class;
	my ($client, $peer) = (_address(), _address());
	my $password = join '', map { sprintf '%04x', rand 1 << 16 } 1 .. 8;

	$self->{http} = HTTP::Tiny->new(map { $_ => undef } qw(proxy http_proxy https_proxy));
	spawn(
		"${scope}_etcd", qw(etcd --name only), "--data-dir=$self->{folder}/etcd", "--initial-cluster=only=http://$peer",
		"--listen-client-urls=http://$client", "--advertise-client-urls=http://$client",
		"--listen-peer-urls=http://$peer", "--initial-advertise-peer-urls=http://$peer");
	poll('etcd', sub { $self->{http}->get("http://$client/health")->{success} });

	$self->{members} = [ map { SegidTest::Patroni::Member->new($self->_configuration("${scope}_$_", $client, $password)) } 1 .. $count ];
	$self->settle;
	return $self;
}

sub _answers
{
	my ($self, $member, $path) = @_;
	return $member->is_running && $self->{http}->get('http://' . $member->api . $path)->{status} == 200;
}

# Patroni calls a member the leader during its promotion, and for a moment after its server has crashed.
sub _accepts_writes
{
	my ($member) = @_;
	return eval { session($member)->query('SELECT pg_is_in_recovery()') eq 'f' };
}

# Waits for a leader that accepts writes, and returns it.
sub leader
{
	my ($self) = @_;
	return poll('a leader', sub { (grep { $self->_answers($_, '/primary') && _accepts_writes($_) } @{ $self->{members} })[0] });
}

# standby("sync" or "async"): waits for such a member.  After a failover Patroni still names one that needs a rewind.
sub standby
{
	my ($self, $kind) = @_;
	my $s = session($self->leader);

	return poll(
		"a $kind standby",
		sub {
			my %streams = map { $_ => 1 } split /\n/,
			  $s->query("SELECT application_name FROM pg_stat_replication WHERE state = 'streaming' AND sync_state = '$kind'");
			return (grep { $streams{ $_->name } && $self->_answers($_, "/$kind") } @{ $self->{members} })[0];
		});
}

# Starts the members that are down, and waits until all have what the leader has. Returns the leader.
sub settle
{
	my ($self) = @_;
	my @members = @{ $self->{members} };

	$_->start for grep { !$_->is_running } @members;
	my $leader = $self->leader;
	my $s = session($leader);
	my $lsn = $s->query('SELECT pg_current_wal_flush_lsn()');

	poll_sql($s, "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming' AND replay_lsn >= '$lsn'", $#members);
	for my $member (grep { $_ != $leader } @members)
	{
		poll('a replica', sub { $self->_answers($member, '/replica') });
	}
	return $leader;
}

# control(COMMAND): runs a shell command, in which patronictl acts on this cluster.
sub control
{
	my ($self, $command) = @_;
	my ($member) = grep { $_->is_running } @{ $self->{members} };
	my $pid = spawn("$self->{scope}_patronictl", 'env', 'PATRONICTL_CONFIG_FILE=' . $member->file, qw(bash -e -c), $command);

	waitpid $pid, 0;
	@children = grep { $_ != $pid } @children;
	return $? == 0 || croak "failed: $command";
}

# What "patronictl failover" asks of a member. With the leader lost, that command asks for a switchover instead.
sub force_failover
{
	my ($self, $member) = @_;
	return $self->{http}->post('http://' . $member->api . '/failover', { content => encode_json({ candidate => $member->name }) });
}

# Patroni goes first, or it would start its server again.
END
{
	my $status = $?;
	end_process($_) for reverse @{ [@children] };
	SegidTest::Patroni::Member::stop_servers();
	$? = $status;    ## no critic (RequireLocalizedPunctuationVars)
}

1;
