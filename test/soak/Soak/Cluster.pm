# The scenario of many servers.  A coordinator and three shards take upstream
# tags from an authority that has a synchronous standby.  In a second database,
# two of the shards stripe a tag and replicate to each other.

package Soak::Cluster;

use strict;
use warnings;

use Soak::Pair;
use Soak::Server;

my $SHARDS = 3;
my $REGIONS = 2;
my $REGION_DATABASE = 'region';

# A shard that skipped ahead of its authority would be held, so there an advance goes no further than the last ID.
our @UPSTREAM_TAGS = (
	{ name => 'orders', cache => 'statement', options => 'step => 50, max_step => 50', bulk => 200, reserve => 100, advance => 1, insert => 20 },
	{ name => 'events', cache => 'backend', options => 'step => 100', bulk => 20_000, reserve => 1000, advance => 1 },);
our @AUTHORITY_TAGS = map { +{ %$_, cache => 'statement', advance => 10_000, insert => 0 } } @UPSTREAM_TAGS;
my $SNOWFLAKE = { name => 'snowflake', cache => 'statement', bulk => 1000 };
our @STRIPED_TAGS = (
	{ name => 'striped', cache => 'statement', options => 'step => 50, max_step => 50', stride => $REGIONS, bulk => 200, advance => 100, insert => 20 },
	{ name => 'striped_adaptive', cache => 'statement', options => 'step => 100', stride => $REGIONS, bulk => 20_000, advance => 10_000 },);

sub _create_tags
{
	my ($more, @tags) = @_;
	return join '', map { "SELECT segid_create('$_->{name}', cache => '$_->{cache}', $_->{options}$more);" } @tags;
}

sub _foreign_server
{
	my ($server) = @_;
	my ($name, $hosts) = ($server->name, $server->hosts);
	return "CREATE SERVER $name FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$hosts', dbname 'postgres');
		CREATE USER MAPPING FOR CURRENT_USER SERVER $name;";
}

sub authority_schema
{
	return _create_tags('', @AUTHORITY_TAGS);
}

sub upstream_schema
{
	my ($authority) = @_;
	return 'CREATE EXTENSION postgres_fdw;' . _foreign_server($authority) . _create_tags(", upstream => '${\ $authority->name }'", @UPSTREAM_TAGS);
}

sub striped_schema
{
	return _create_tags(", nodes => $REGIONS", @STRIPED_TAGS);
}

sub _member
{
	my ($name, $authority, @settings) = @_;
	my $server = Soak::Server->new($name)->create(@settings);

	$server->sql('CREATE EXTENSION segid;'
		  . upstream_schema($authority)
		  . q{SELECT segid_create_snowflake('snowflake', '2020-01-01', upstream => 'authority')});

	# After a failover, the authority would give out no new node number until someone confirmed its list.
	$server->sql(q{SELECT segid_next('snowflake')});
	return $server;
}

sub _shard_table
{
	my ($coordinator, @shards) = @_;

	$coordinator->sql("CREATE TABLE orders_rows (id bigint DEFAULT segid_next('orders'), shard int DEFAULT floor(random() * $SHARDS))
		PARTITION BY LIST (shard)");
	while (my ($number, $shard) = each @shards)
	{
		my $name = $shard->name;

		$shard->sql("CREATE TABLE orders_rows (id bigint PRIMARY KEY DEFAULT segid_next('orders'), shard int DEFAULT $number)");
		$coordinator->sql(_foreign_server($shard)
			  . "CREATE FOREIGN TABLE $name PARTITION OF orders_rows FOR VALUES IN ($number) SERVER $name OPTIONS (table_name 'orders_rows')");
	}
	return;
}

# The row filter keeps rows from being sent back, as PostgreSQL 15 has no "origin = none".
sub _replicate_both_ways
{
	my (@regions) = @_;

	while (my ($number, $region) = each @regions)
	{
		$region->sql("CREATE DATABASE $REGION_DATABASE");
		$region->sql(
			'CREATE EXTENSION segid;'
			  . striped_schema()
			  . "CREATE TABLE striped_rows (id bigint PRIMARY KEY DEFAULT segid_next('striped'), region int DEFAULT $number);
				CREATE PUBLICATION rows FOR TABLE striped_rows WHERE (region = $number) WITH (publish = 'insert');
				CREATE PUBLICATION marks FOR TABLE segid.marks",
			$REGION_DATABASE);
	}
	while (my ($number, $region) = each @regions)
	{
		my $host = $regions[ 1 - $number ]->hosts;
		$region->sql(
			"CREATE SUBSCRIPTION other CONNECTION 'host=''$host'' dbname=$REGION_DATABASE' PUBLICATION rows, marks WITH (copy_data = false)",
			$REGION_DATABASE);
	}
	return;
}

# A repeated key, or a mark that could not be applied, would have stalled replication.
sub _await_replication
{
	my (@regions) = @_;

	while (my ($number, $region) = each @regions)
	{
		my $id = $region->sql('INSERT INTO striped_rows DEFAULT VALUES RETURNING id', $REGION_DATABASE);
		$regions[ 1 - $number ]->await("SELECT id FROM striped_rows WHERE id = $id AND region = $number", $REGION_DATABASE);
	}
	return;
}

sub with_segid
{
	my ($clients) = @_;
	my $authority = Soak::Pair->new('authority', 'CREATE EXTENSION segid;' . authority_schema());
	my $coordinator = _member('coordinator', $authority);
	my @shards = map { _member("shard$_", $authority, 'wal_level = logical', "segid.node = $_") } 0 .. $SHARDS - 1;
	my @regions = @shards[ 0 .. $REGIONS - 1 ];

	_shard_table($coordinator, @shards);
	_replicate_both_ways(@regions);

	$clients->start(on => $authority, tags => \@AUTHORITY_TAGS);
	$clients->start(on => $_, tags => \@UPSTREAM_TAGS) for $coordinator, $coordinator, @shards, $shards[-1];
	$clients->start(on => $_, tags => [$SNOWFLAKE]) for @shards[ -2, -1 ];
	$clients->start(on => $_, tags => \@STRIPED_TAGS, database => $REGION_DATABASE) for @regions;

	return {
		faults => [
			(map { [ $_, $authority ] } qw(stop freeze crash terminate_worker)),
			(map { [ $_, $authority ] } qw(failover failover_in_outage failover_when_frozen)),
			(map { [ $_, @shards ] } qw(kill_worker cancel_worker)),
			[ 'crash', @regions ],
			[ 'crash', $coordinator, $shards[-1] ],
		],
		finish => sub { _await_replication(@regions) },
	};
}

1;
