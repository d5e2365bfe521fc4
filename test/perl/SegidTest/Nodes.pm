# Making servers, and connecting them to each other.

package SegidTest::Nodes;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SegidTest::Queries qw(poll_sql);
use Test::More;

our @EXPORT_OK = qw(needs init_node new_node from_backup make_synchronous catch_up foreign_server runs);

my @nodes;

# needs(WHAT, IS PRESENT): without it, "make installcheck" skips the file.  "make test" has installed it, and fails.
sub needs
{
	my ($what, $present) = @_;
	return if $present;
	croak "$what is not installed" if $ENV{SEGID_CLUSTER_TEMPLATE};
	return plan(skip_all => "needs $what");
}

# init_node(NAME, conf => TEXT, install_path => PREFIX, has_archiving => 1)
# A stopped node that standbys can follow, without the extension.
sub init_node
{
	my ($name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name, install_path => $options{install_path});
	my $template = $ENV{SEGID_CLUSTER_TEMPLATE};

	if ($template && !$options{install_path})
	{
		mkdir $node->backup_dir;
		mkdir $node->archive_dir;
		PostgreSQL::Test::Utils::system_or_bail('cp', '-RPp', $template, $node->data_dir);
	}
	else
	{
		$node->init(extra => [qw(--encoding=UTF8 --no-locale --wal-segsize=1 --data-checksums)]);
	}

	my ($port, $host) = ($node->port, $node->host);
	$node->append_conf('postgresql.conf', <<~"CONF");
		port = $port
		listen_addresses = ''
		unix_socket_directories = '$host'
		fsync = off
		restart_after_crash = off
		shared_buffers = 16MB
		max_connections = 50
		max_prepared_transactions = 10
		wal_level = replica
		max_wal_senders = 10
		wal_keep_size = 64MB
		wal_retrieve_retry_interval = 100ms
		log_line_prefix = '%m [%p] %q%a '
		log_statement = none
		CONF
	$node->append_conf('postgresql.conf', $options{conf}) if defined $options{conf};
	$node->enable_archiving if $options{has_archiving};
	push @nodes, $node;
	return $node;
}

# new_node(NAME, extension => 0, and init_node's options)
# A started node with the extension in database postgres.
sub new_node
{
	my ($name, %options) = @_;
	my $node = init_node($name // 'main', %options);

	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION segid') if $options{extension} // 1;
	return $node;
}

# from_backup(NAME, NODE, BACKUP, and init_from_backup's options): a stopped node.
sub from_backup
{
	my ($name, @source) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init_from_backup(@source);
	$node->append_conf('postgresql.conf', "archive_mode = off\ncluster_name = '$name'");
	return $node;
}

# make_synchronous(PRIMARY): has its commits wait for its one standby, which must be running.
sub make_synchronous
{
	my ($primary) = @_;

	$primary->append_conf('postgresql.conf', q{synchronous_standby_names = '*'});
	$primary->reload;
	return poll_sql($primary, q{SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'});
}

# catch_up(PRIMARY_SESSION, STANDBY_SESSION)
sub catch_up
{
	my ($primary, $standby) = @_;
	my $lsn = $primary->query('SELECT pg_current_wal_flush_lsn()');

	return poll_sql($standby, "SELECT pg_last_wal_replay_lsn() >= '$lsn'");
}

# foreign_server(NAME, NODE or [NODES], OPTION => VALUE, ...)
# SQL that creates a server for those nodes, with a mapping for the current user.
sub foreign_server
{
	my ($name, $nodes, %options) = @_;
	my @nodes = ref $nodes eq 'ARRAY' ? @$nodes : $nodes;
	my %all = (
		host => join(',', map { $_->host } @nodes),
		port => join(',', map { $_->port } @nodes),
		dbname => 'postgres',
		%options);
	my $list = join ', ', map { "$_ '$all{$_}'" } sort keys %all;

	return "CREATE EXTENSION IF NOT EXISTS postgres_fdw;
		CREATE SERVER $name FOREIGN DATA WRAPPER postgres_fdw OPTIONS ($list);
		CREATE USER MAPPING FOR CURRENT_USER SERVER $name;";
}

# runs(NODE, PROGRAM, ARGUMENT...): dies unless it succeeds.
sub runs
{
	my ($node, @command) = @_;

	$node->run_log(\@command) or croak "failed: @command";
	return;
}

# The usual immediate shutdown would lose the coverage counts of live processes.
END
{
	my $status = $?;
	if ($ENV{GCOV_PREFIX})
	{
		$_->stop('fast', fail_ok => 1) for @nodes;
	}
	$? = $status;    ## no critic (RequireLocalizedPunctuationVars)
}

1;
