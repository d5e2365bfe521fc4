# A Citus cluster on loopback, with segid in database postgres.

package SegidTest::Citus;

use strict;
use warnings;

use SegidTest;

my $CONF = <<~'CONF';
	listen_addresses = '127.0.0.1'
	shared_preload_libraries = 'citus'
	citus.enable_statistics_collection = off
	citus.local_hostname = '127.0.0.1'
	citus.shard_count = 6
	citus.node_connection_timeout = 5s
	wal_level = logical
	max_connections = 100
	max_prepared_transactions = 100
	max_worker_processes = 16
	CONF

# A node with Citus that is in no cluster.
sub spare_node
{
	my ($name, $conf) = @_;
	my $node = new_node($name, conf => $CONF . ($conf // ''), extension => 0);

	$node->safe_psql('postgres', 'CREATE EXTENSION citus');
	return $node;
}

# copy_of(NODE, NAME, and from_backup's options): a stopped node, from a new backup.
sub copy_of
{
	my ($node, $name, @options) = @_;

	$node->backup($name);
	my $copy = from_backup($name, $node, $name, @options);
	chmod 0600, $copy->data_dir . '/server.key';
	return $copy;
}

# new(WORKER COUNT, [MORE SETTINGS])
sub new
{
	my ($class, $count, $conf) = @_;
	my $self = bless { coordinator => spare_node('coordinator', $conf), workers => [] }, $class;

	session($self->coordinator)->query("SELECT citus_set_coordinator_host('127.0.0.1', ${\ $self->coordinator->port})");
	$self->add(spare_node("worker$_", $conf)) for 1 .. $count;
	return $self;
}

sub coordinator
{
	my ($self) = @_;
	return $self->{coordinator};
}

sub workers
{
	my ($self) = @_;
	return @{ $self->{workers} };
}

# How Citus's functions name a node.
sub address
{
	my ($node) = @_;
	return q{'127.0.0.1', } . $node->port;
}

sub add
{
	my ($self, $node) = @_;

	session($self->coordinator)->query('SELECT citus_add_node(' . address($node) . ')');
	push @{ $self->{workers} }, $node;
	return $node;
}

1;
