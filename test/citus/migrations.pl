# A tag or a prefix can be used in the transaction that creates it, and sending a key shows it nowhere.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use SegidTest::Citus;
use Test::More;

my $cluster = SegidTest::Citus->new(2);
my $s = session($cluster->coordinator);

$s->query(q{CREATE EXTENSION segid; CREATE ROLE admin SUPERUSER LOGIN; CREATE ROLE migrator LOGIN});
$s->query(q{GRANT CREATE ON SCHEMA public TO migrator;
	CREATE TABLE source (tenant integer); SELECT create_distributed_table('source', 'tenant');
	INSERT INTO source SELECT generate_series(1, 100); GRANT SELECT ON source TO migrator;
	GRANT EXECUTE ON FUNCTION segid_create(text, bigint, bigint, bigint, bigint, text, text, boolean, integer, text) TO migrator});

# Runs a migration in a new connection on which Citus uses as many connections as it may.  NAME is a new name.
my $number = 0;
sub migrate
{
	my ($user, $sql) = @_;
	my $session = session($cluster->coordinator, user => $user);

	$number++;
	my $result = $session->try_query('SET citus.force_max_query_parallelization = on; BEGIN;' . ($sql =~ s/NAME/m$number/gr) . '; COMMIT');
	return $result->{sqlstate} eq '00000' ? (split /\n/, $result->{stdout})[-1] : $result->{stderr};
}
my $TAG = q{SELECT segid_create('NAME');};
my $TABLE = q{CREATE TABLE NAME (tenant integer, id bigint DEFAULT segid_next('NAME')); SELECT create_distributed_table('NAME', 'tenant');};
my $LOAD = 'INSERT INTO NAME SELECT tenant FROM source; INSERT INTO NAME VALUES (1); SELECT count(DISTINCT id) FROM NAME';
my $ANOTHER = q{CREATE TABLE NAME_2 (n integer); SELECT create_distributed_table('NAME_2', 'n');};

for my $user ($s->query('SELECT current_user'), qw(admin migrator))
{
	is(migrate($user, "$TAG $TABLE $LOAD"), 101, "$user fills a table from a new tag");
	is(migrate($user, "$TABLE $TAG $ANOTHER $LOAD"), 101, 'also between two calls of create_distributed_table');
}
my $FILL = q{CREATE TABLE NAME (tenant integer); SELECT create_distributed_table('NAME', 'tenant'); INSERT INTO NAME TABLE source;};
is(migrate('admin', qq{$TAG $FILL ALTER TABLE NAME ADD id bigint DEFAULT segid_next('NAME'); SELECT count(DISTINCT id), min(id) >> 48 FROM NAME}),
	'100|1', 'the workers fill a new column from a new tag');
my $PREFIX = q{SELECT segid_create_prefix('NAME');};
my $BACKFILL = q{ALTER TABLE NAME ADD shown text; INSERT INTO NAME SELECT tenant, segid_public('NAME', tenant) FROM source;
	SELECT count(*) FROM NAME WHERE segid_parse('NAME', shown) = tenant};
is(migrate('admin', "$PREFIX $FILL $BACKFILL"), 100, 'and from a new prefix');
like(migrate('admin', "$FILL $PREFIX $BACKFILL"), qr/does not exist on this Citus worker.*commit first/s, 'where Citus has other connections already, the error says what to do');
is(problems($s), '', 'every node has them all');

# Every way to print a statement or a plan is on.  A plan gives a value as a list of bytes.
my $prefix_owner = session($cluster->coordinator, user => 'migrator');
$prefix_owner->query(q{SELECT segid_create_prefix('ord')});
my $key = $s->query(q{SELECT encode(key, 'hex') FROM segid.prefix_keys WHERE prefix = 'ord'});
for my $node ($cluster->coordinator, $cluster->workers)
{
	$node->append_conf('postgresql.conf', <<~'CONF');
		session_preload_libraries = auto_explain
		auto_explain.log_min_duration = 0
		auto_explain.log_nested_statements = on
		auto_explain.log_verbose = on
		log_statement = all
		log_transaction_sample_rate = 1
		debug_print_plan = on
		debug_pretty_print = off
		client_min_messages = log
		citus.log_remote_commands = on
		CONF
	$node->restart;
}
my $result = session($cluster->coordinator, user => 'migrator')->try_query(q{SELECT action FROM segid_distribute('ord')});
is($result->{stdout} =~ s/\s+//gr, 'distributed', "a prefix's owner distributes it");
my $printed = join '', $result->{stderr}, map { slurp_file($_->logfile) } $cluster->coordinator, $cluster->workers;
my @spellings = ($key, map { join '\s+', unpack $_->[0], $_->[1] } [ 'c*', $key ], [ 'c*', pack 'H*', $key ], [ 'C*', pack 'H*', $key ]);
like($printed, qr/citus_receive/, 'commands were logged');
is(scalar(grep { $printed =~ /$_/ } @spellings), 0, 'and the key is in no log, notice or plan');

done_testing();
