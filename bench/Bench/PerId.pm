# The time that one ID costs inside a statement.

package Bench::PerId;

use strict;
use warnings;

use Bench::Psql;
use Bench::Samples;
use Time::HiRes qw(time);

my $IDS = 1_000_000;
my $SERVED = '`segid_nextval`';
my ($SEGID, $FLOOR, $PLAIN, $CACHED) = ('`segid_next`', 'a function that does nothing', '`nextval`', '`nextval`, `CACHE 1000000`');

# A contender: all the connections run SQL at once, which draws COUNT IDs.
sub running
{
	my ($sql, $count, @connections) = @_;
	my $contender = sub {
		my $began = time;
		$_->start($sql) for @connections;
		$_->finish for @connections;
		return (time - $began) / ($count * @connections);
	};
	$contender->();
	return $contender;
}

sub drawing
{
	my ($call, $count, @connections) = @_;
	return running("SELECT max($call) FROM (SELECT generate_series(1, $count)) g (n)", $count, @connections);
}

sub _headline
{
	my (@connections) = @_;
	return Bench::Samples->measure(
		31,
		$FLOOR => drawing(q{floor_next('t')}, $IDS, @connections),
		$SEGID => drawing(q{segid_next('t')}, $IDS, @connections),
		$SERVED => drawing(q{segid_nextval('served')}, $IDS, @connections),
		$CACHED => drawing(q{nextval('cached')}, $IDS, @connections),
		$PLAIN => drawing(q{nextval('plain')}, $IDS, @connections));
}

sub one_client
{
	my ($report) = @_;
	my $db = Bench::Psql->new;
	my $samples = _headline($db);
	my $memory = 'SELECT sum(total_bytes) FROM pg_backend_memory_contexts';

	$report->timings('One client', 'ID', $samples, $PLAIN);
	$report->chart('Time per ID, one client', $samples, $samples->names);
	$report->at_least("One client: speed against $PLAIN", $samples->ratio($PLAIN, $SEGID), 5);
	$report->at_least('One client: speed against `CACHE 1000000`', $samples->ratio($CACHED, $SEGID), 2.4);
	$report->at_most('One client: time against the floor', $samples->ratio($SEGID, $FLOOR), 1.2);
	$report->at_most("One client: time of $SERVED against $SEGID", $samples->ratio($SERVED, $SEGID), 1.1);

	# Read as the last row of the same statement, before anything that it allocated is freed.
	my (undef, $before, $after) = map {
		$db->run("SELECT max(segid_next('t')) > 0, ($memory WHERE max(n) > 0) FROM (SELECT generate_series(1, $_)) g (n)") =~ /(\d+)$/
	} (1000, 1000, 100_000_000);
	$report->at_most('Memory gained over 100 million IDs', ($after - $before) / 1024, 64, '%d kB');
}

sub two_clients
{
	my ($report) = @_;
	my $samples = _headline(Bench::Psql->new, Bench::Psql->new);

	$report->timings('Two clients on one tag', 'ID', $samples, $PLAIN);
	$report->chart('Time per ID, two clients', $samples, $samples->names);
	$report->at_least("Two clients: speed against $PLAIN", $samples->ratio($PLAIN, $SEGID), 8);
	$report->at_least('Two clients: speed against `CACHE 1000000`', $samples->ratio($CACHED, $SEGID), 2.3);
	$report->at_most("Two clients: time of $SERVED against $SEGID", $samples->ratio($SERVED, $SEGID), 1.1);
}

sub other_kinds
{
	my ($report) = @_;
	my $db = Bench::Psql->new;
	my ($default, $wide, $scramble) = ('snowflake, default layout', 'snowflake, 16 sequence bits', '`segid_scramble`');
	my $few = $IDS / 5;
	my $has_uuidv7 = $db->run(q{SELECT to_regprocedure('uuidv7()') IS NOT NULL}) eq 't';
	my $counting = sub {
		my ($call) = @_;
		return running("SELECT count($call) FROM (SELECT generate_series(1, $few)) g", $few, $db);
	};

	$db->run(<<~"SQL");
		SELECT segid_create('striped', nodes => 4);
		SELECT segid_create_snowflake('flake', date_trunc('year', now()));
		SELECT segid_create_snowflake('wide', date_trunc('year', now()), node_bits => 6, sequence_bits => 16);
		SELECT count(segid_create('tenant_' || n)) FROM generate_series(0, 99) n;
		CREATE TEMP TABLE tenants AS SELECT 'tenant_0' AS one, 'tenant_' || n % 100 AS many FROM generate_series(1, $IDS) n;
		SET plan_cache_mode = force_generic_plan;
		PREPARE by_parameter AS SELECT max(segid_next(\$1)) FROM (SELECT generate_series(1, $IDS)) g;
		SQL
	my $samples = Bench::Samples->measure(
		11,
		$PLAIN => drawing(q{nextval('plain')}, $IDS, $db),
		'the tag in a parameter' => running(q{EXECUTE by_parameter('t')}, $IDS, $db),
		'the tag in a column' => running('SELECT max(segid_next(one)) FROM tenants', $IDS, $db),
		'100 tags in a column, in turn' => running('SELECT max(segid_next(many)) FROM tenants', $IDS, $db),
		"`cache => 'none'`" => drawing(q{segid_next('uncached')}, $IDS, $db),
		'striped' => drawing(q{segid_next('striped')}, $IDS, $db),
		$wide => drawing(q{segid_next('wide')}, $IDS, $db),
		$default => drawing(q{segid_next('flake')}, $IDS, $db),
		'`segid_reserve`, per block' =>
		  running("SELECT count(*) FROM (SELECT segid_reserve('t', 10) FROM (SELECT generate_series(1, $few)) g) r", $few, $db),
		$scramble => drawing(q{segid_scramble(n, '\x2B7E151628AED2A6ABF7158809CF4F3C')}, $few, $db),
		'`gen_random_uuid`' => $counting->('gen_random_uuid()'),
		$has_uuidv7 ? ('`uuidv7`' => $counting->('uuidv7()')) : ());

	$report->timings('Other ways to draw, one client', 'ID', $samples, $PLAIN);
	$report->at_least('Snowflake, default layout: share of 4,096,000 a second', 100 / $samples->seconds($default) / 4_096_000, 95, '%.1f%%');
	$report->at_least("Snowflake, 16 sequence bits: speed against $PLAIN", $samples->ratio($PLAIN, $wide), 2);
	$report->at_least("$scramble a second", 1e-6 / $samples->seconds($scramble), 0.5, '%.1f million');
}

1;
