# The scenarios of one server: with a synchronous standby, with a fence, and the control on native sequences.

package Soak::Single;

use strict;
use warnings;

use Cwd qw(getcwd);
use Soak::Pair;
use Soak::Server;

my $CLIENTS = 6;
my $SNOWFLAKE_CLIENTS = 2;

my %SMALL = (options => 'step => 20, max_step => 20', bulk => 100, reserve => 100, advance => 100, insert => 10);
my %ADAPTIVE = (options => 'step => 100', bulk => 50_000, reserve => 1000, advance => 100_000, insert => 10);
my @TAGS = (
	{ name => 'small', cache => 'statement', %SMALL },
	{ name => 'small_backend', cache => 'backend', %SMALL },
	{ name => 'small_none', cache => 'none', %SMALL },
	{ name => 'adaptive', cache => 'statement', %ADAPTIVE },
	{ name => 'adaptive_backend', cache => 'backend', %ADAPTIVE },
	{ name => 'adaptive_none', cache => 'none', %ADAPTIVE, bulk => 5000 },);
my $SNOWFLAKE = { name => 'snowflake', cache => 'statement', bulk => 10_000, advance => 10_000, insert => 10 };

our @SERVER_FAULTS = qw(cancel_backend terminate_backend kill_backend crash stop standby_outage
  failover failover_in_outage failover_without_postmaster);
my @RESTORE_FAULTS = qw(crash restore asynchronous_failover);
our @WORKER_FAULTS = qw(cancel_worker terminate_worker kill_worker);

# "load" and "line" tell a client which IDs its COPY got.
sub table
{
	my ($function, $tag) = @_;
	my $source = $tag->{source} // "DEFAULT $function('$tag->{name}')";
	return "CREATE TABLE $tag->{name}_rows (id bigint PRIMARY KEY $source, load text, line integer) ${\ ($tag->{partitioning} // '') };";
}

sub segid_schema
{
	return join '',
	  'CREATE EXTENSION segid;',
	  (map { "SELECT segid_create('$_->{name}', cache => '$_->{cache}', $_->{options});" } @TAGS),
	  q{SELECT segid_create_snowflake('snowflake', '2020-01-01');},
	  (map { table('segid_next', $_) } @TAGS, $SNOWFLAKE);
}

sub start_clients
{
	my ($clients, $target, $count) = @_;

	$clients->start(on => $target, tags => \@TAGS) for 1 .. $count;

	# Clients of its own, since after a restart it waits for the end of its lease.
	$clients->start(on => $target, tags => [$SNOWFLAKE]) for 1 .. $SNOWFLAKE_CLIENTS;
	return;
}

sub _segid_scenario
{
	my ($clients, $target, @faults) = @_;

	start_clients($clients, $target, $CLIENTS);
	return { faults => [ map { [ $_, $target ] } @faults, @WORKER_FAULTS ] };
}

sub with_standby
{
	my ($clients) = @_;
	return _segid_scenario($clients, Soak::Pair->new('main', segid_schema(), 'segid.node = 1'), @SERVER_FAULTS);
}

sub with_fence
{
	my ($clients) = @_;
	my $fence = getcwd . '/fence';

	mkdir $fence or die "could not create $fence: $!\n";
	my $server = Soak::Server->new('main')->create('segid.node = 1', "segid.fence_directory = '$fence'")->drop_templates;
	$server->sql(segid_schema());
	return _segid_scenario($clients, $server, @RESTORE_FAULTS);
}

# A sequence has no worker, and cannot safely reserve or advance.
sub with_sequences
{
	my ($clients) = @_;
	my @tags = map { +{ %$_, reserve => 0, advance => 0 } } grep { $_->{cache} eq 'statement' } @TAGS;
	my $pair = Soak::Pair->new('main', join '', map { "CREATE SEQUENCE $_->{name};" . table('nextval', $_) } @tags);

	$clients->start(on => $pair, tags => \@tags, function => 'nextval') for 1 .. $CLIENTS;
	return { faults => [ map { [ $_, $pair ] } @SERVER_FAULTS ] };
}

1;
