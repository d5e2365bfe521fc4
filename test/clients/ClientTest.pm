# What every client is put through.  Programs reach the server, and the database
# under test, through the PG* environment variables.

package ClientTest;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use IPC::Run qw(run timeout);
use Test::More;

our @EXPORT_OK = qw(attempt output sql new_database with_setting is_served reads_ids_back clones_and_drops);

my $COMMAND_TIMEOUT_S = 120;
my $TWO_TO_THE_53 = 9_007_199_254_740_992;

# Tests may point the environment at a pooler; checks go straight to the server.
our $SERVER = $ENV{PGHOST};
my $items_made = 0;

# Runs a program, and returns its exit status, its output and its errors.
sub attempt
{
	my @command = @_;
	run(\@command, \undef, \my $stdout, \my $stderr, timeout($COMMAND_TIMEOUT_S));
	chomp $stdout;
	return { status => $?, stdout => $stdout, stderr => $stderr };
}

# The output of a program that must succeed.
sub output
{
	my @command = @_;
	my $result = attempt(@command);
	croak "@command failed: $result->{stdout}\n$result->{stderr}" if $result->{status};
	return $result->{stdout};
}

sub sql
{
	my ($query, $database) = @_;
	return output(qw(psql -XqAt --host), $SERVER, '--command', $query, $database // $ENV{PGDATABASE});
}

# Creates the database that PGDATABASE names.
sub new_database
{
	my ($template) = @_;
	sql("CREATE DATABASE $ENV{PGDATABASE} TEMPLATE " . ($template // 'template1'), 'postgres');
}

# Runs CODE in a new database of the second server, which has segid.serve_sequences on.
sub with_setting
{
	my ($database, $code) = @_;
	local $SERVER = $ENV{SERVING_HOST};
	local @ENV{qw(PGHOST PGDATABASE)} = ($SERVER, $database);

	new_database('template_segid');
	$code->();
}

# Asserts that segid, and not the server's own nextval, has issued COUNT keys of table orders.
sub is_served
{
	my ($count, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is(sql(q{SELECT issued FROM segid.sequence_state('orders_id_seq')}), $count, "$name: segid issued the IDs");
}

# Adds orders with ADD, a command that prints an ID for each item.  Asserts that
# these are the IDs stored, digit for digit, and above FLOOR.
sub adds_above
{
	my ($add, $floor, $count, $name) = @_;
	my @items = map { 'item' . ++$items_made } 1 .. $count;
	my @reported = split /\n/, output(@{$add}, @items);
	my $list = join q{,}, @items;
	my @stored = split /\n/, sql("SELECT id FROM orders WHERE item = ANY ('{$list}') AND id > $floor"
		  . " ORDER BY array_position('{$list}', item)");

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply([ scalar @reported, @reported ], [ $count, @stored ], $name);
}

sub reads_ids_back
{
	my @add = @_;
	adds_above(\@add, sql('SELECT coalesce(max(id), 0) FROM orders'), 20, 'each new row has the ID that was read back');

	# No sequence would follow this, and a double cannot hold the odd numbers from here on.
	sql("SELECT segid_advance('order_id', $TWO_TO_THE_53)");
	adds_above(\@add, $TWO_TO_THE_53, 3, 'IDs come from the tag, and are exact above 2^53');
}

# Other roles cannot see a superuser's backend_type.
sub has_worker
{
	my ($database) = @_;
	return output(qw(psql -XqAt --host), $SERVER, '--username', $ENV{SUPERUSER}, '--command',
		"SELECT count(*) FROM pg_stat_activity WHERE datname = '$database' AND backend_type = 'segid worker'", 'postgres');
}

# Runs a statement that needs DATABASE to itself, while segid's worker is there.  An idle one soon leaves, so an advance brings it back.
sub evicts_worker
{
	my ($database, $release, $statement, $name) = @_;
	my $deadline = time + $COMMAND_TIMEOUT_S;

	$release->($database) if $release;
	while (!has_worker($database))
	{
		croak "no worker came to $database" if time > $deadline;
		sql(q{SELECT segid_advance(tag, max_id + 1) FROM segid.marks WHERE tag = 'order_id'}, $database);
	}
	my $result = attempt(qw(psql -Xq --host), $SERVER, '--command', $statement, 'postgres');
	is_deeply([ $result->{status}, $result->{stderr} ], [ 0, q{} ], $name);
}

# RELEASE, if given, closes a pooler's connections to a database.
sub clones_and_drops
{
	my ($add, $release) = @_;
	my $original = $ENV{PGDATABASE};
	my $clone = "${original}_clone";

	output(@{$add}, 'before cloning');
	evicts_worker($original, $release, "CREATE DATABASE $clone TEMPLATE $original", 'the database is cloned right after use');
	my $highest = sql('SELECT max(id) FROM orders', $clone);
	{
		local $ENV{PGDATABASE} = $clone;
		adds_above($add, $highest, 1, 'the clone continues above the copied rows');
	}
	evicts_worker($clone, $release, "DROP DATABASE $clone", 'the clone is dropped right after use');

	# Its buffer has outlived the worker, so this forces a claim.
	$highest = sql(q{SELECT max_id FROM segid.marks WHERE tag = 'order_id'});
	sql("SELECT segid_advance('order_id', $highest)");
	adds_above($add, $highest, 1, 'the original claims again');
	evicts_worker($original, $release, "DROP DATABASE $original", 'the original is dropped right after use');
}

1;
