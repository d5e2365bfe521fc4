# Loading a distributed table, on a coordinator and three workers. Only for a server that has Citus.

package Bench::Citus;

use strict;
use warnings;

use Bench::Psql;
use Bench::Samples;
use Carp qw(croak);
use Cwd qw(getcwd);
use IO::Socket::INET;

my $ROWS = 500_000;
my %KEYS = ('`segid_next`' => q{bigint DEFAULT segid_next('t')}, '`bigserial`' => 'bigserial');

# Returns its port. scripts/bench stops it.
sub _start_node
{
	my ($name) = @_;
	my $port = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1)->sockport;
	my $settings = join q{ }, map { "-c $_" } "port=$port", qw(listen_addresses=127.0.0.1 unix_socket_directories= shared_preload_libraries=citus
	  citus.enable_statistics_collection=off citus.local_hostname=127.0.0.1 citus.shard_count=6 max_wal_size=4GB jit=off autovacuum=off);

	system(qw(sh -ec), 'initdb --no-sync --auth=trust "$1" >"$1.log"; pg_ctl start --silent --wait -D "$1" -l "$1.log" -o "$2"', 'sh', $name, $settings) == 0
	  or croak "$name did not start";
	Bench::Psql->new('--host=127.0.0.1', "--port=$port")->run('CREATE EXTENSION citus');
	return $port;
}

sub run
{
	my ($report) = @_;
	return if !Bench::Psql->new->run(q{SELECT count(*) FROM pg_available_extensions WHERE name = 'citus'});

	my ($coordinator, @workers) = map { _start_node("citus$_") } 0 .. 3;
	my $db = Bench::Psql->new('--host=127.0.0.1', "--port=$coordinator");
	my $file = getcwd() . '/tenants.txt';

	$db->run(join '; ', "SELECT citus_set_coordinator_host('127.0.0.1', $coordinator)", map { "SELECT citus_add_node('127.0.0.1', $_)" } @workers);
	$db->run(qq{CREATE EXTENSION segid; SELECT segid_create('t'); COPY (SELECT generate_series(1, $ROWS)) TO '$file';
		CREATE TABLE source (tenant integer); SELECT create_distributed_table('source', 'tenant'); COPY source FROM '$file'});
	for my $load ([ 'COPY', "COPY loaded (tenant) FROM '$file'" ], [ '`INSERT ... SELECT`', 'INSERT INTO loaded (tenant) SELECT tenant FROM source' ])
	{
		my ($name, $sql) = @{$load};
		my $samples = Bench::Samples->measure(
			11,
			map {
				my $key = $KEYS{$_};
				($_ => sub {
					$db->run("DROP TABLE IF EXISTS loaded; CREATE TABLE loaded (tenant integer, id $key); SELECT create_distributed_table('loaded', 'tenant')");
					return $db->seconds($sql) / $ROWS;
				})
			} sort keys %KEYS);

		$report->timings("Citus: $name into a distributed table", 'row', $samples, '`bigserial`');
		$report->at_least("Citus, $name: speed against `bigserial`", $samples->ratio(sort keys %KEYS), 1);
	}
}

1;
