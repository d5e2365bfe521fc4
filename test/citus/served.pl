# segid.serve_sequences changes nothing for a Citus table: the same statements give the same answers with it and without.

use strict;
use warnings;
use SegidTest;
use SegidTest::Citus;
use Test::More;

my $cluster = SegidTest::Citus->new(2, q{shared_preload_libraries = 'citus, segid'});
my @nodes = ($cluster->coordinator, $cluster->workers);
my $s = session($cluster->coordinator);

$s->query('CREATE EXTENSION segid');
$s->query(q{CREATE TABLE source (tenant integer); SELECT create_distributed_table('source', 'tenant'); INSERT INTO source SELECT generate_series(1, 300)});

my %COLUMNS = (big => 'bigserial', narrow => 'serial', identity => 'bigint GENERATED ALWAYS AS IDENTITY');
my @STATEMENTS = (
	'INSERT INTO NAME (tenant) VALUES (1), (2), (3)',
	'INSERT INTO NAME (tenant) SELECT tenant FROM source',
	'INSERT INTO NAME (tenant) SELECT generate_series(1, 300)',
	q{COPY NAME (tenant) FROM PROGRAM 'seq 300'},
	'INSERT INTO NAME (tenant) VALUES (4)');
my $READS = q{SELECT currval(pg_get_serial_sequence('NAME', 'id')), lastval(), count(*), count(DISTINCT id), sum(id) FROM NAME};

# Runs every statement on every node, and returns what each gave.
sub transcript
{
	my ($table, $column) = @_;
	my @lines;

	$s->query("CREATE TABLE $table (tenant integer, id $column); SELECT create_distributed_table('$table', 'tenant')");
	for my $session (map { session($_) } @nodes)
	{
		for my $statement (@STATEMENTS)
		{
			my $result = $session->try_query("$statement; $READS" =~ s/NAME/$table/gr);
			push @lines, "$statement: $result->{sqlstate} $result->{stdout}";
		}
	}
	return \@lines;
}

my %native = map { $_ => transcript("native_$_", $COLUMNS{$_}) } sort keys %COLUMNS;
for my $node (@nodes)
{
	$node->append_conf('postgresql.conf', 'segid.serve_sequences = on');
	$node->restart;
}
$s = session($cluster->coordinator);
for my $kind (sort keys %COLUMNS)
{
	like($native{$kind}[$#STATEMENTS], qr/: 00000 (\d+)\|\1\|904\|904\|/, "$kind: the coordinator's statements work without the setting");
	is_deeply(transcript("served_$kind", $COLUMNS{$kind}), $native{$kind}, "$kind: every node gives the same with it");
}

$s->query('CREATE TABLE own (id bigserial, tenant integer); INSERT INTO own (tenant) SELECT generate_series(1, 1000)');
is($s->query(q{SELECT served FROM segid.sequences WHERE sequence = 'own_id_seq'::regclass}), 't', "the coordinator's own tables are served");
is($s->query('INSERT INTO own (tenant) SELECT tenant FROM source; SELECT lastval(), count(DISTINCT id) FROM own'), '1300|1300', 'and can be filled from a Citus table');
$s->query(q{SELECT create_distributed_table('own', 'tenant')});
session($_)->query('INSERT INTO own (tenant) SELECT tenant FROM source') for @nodes;
is($s->query('SELECT count(DISTINCT id), count(DISTINCT id >> 48) FROM own'), '2200|3', 'or be distributed later');

# The table now holds values from the workers' ranges, which the coordinator's sequence must not enter.
is(problems($s), '', 'health does not take them for values that the coordinator will issue');
is($s->query(q{INSERT INTO own VALUES (5000, 1); SELECT tag, past FROM segid_sync()}), 'public.own_id_seq|5000', "segid_sync goes by the coordinator's own range");

done_testing();
