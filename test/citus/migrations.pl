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
my $COLUMN = q{ALTER TABLE NAME ADD id bigint DEFAULT segid_next('NAME'); SELECT count(DISTINCT id), min(id) >> 48 FROM NAME};
my $PREFIX = q{SELECT segid_create_prefix('NAME');};
my $BACKFILL = q{ALTER TABLE NAME ADD shown text; INSERT INTO NAME SELECT tenant, segid_public('NAME', tenant) FROM source;
	SELECT count(*) FROM NAME WHERE segid_parse('NAME', shown) = tenant};
my $SEQUENTIAL = 'SET LOCAL citus.multi_shard_modify_mode = sequential;';
my %BEFORE = (
	'first' => '',
	'after statements on single shards' => 'SELECT FROM source WHERE tenant = 1; DELETE FROM source WHERE tenant = 0;',
	'after sequential statements' => "$SEQUENTIAL SELECT count(*) FROM source;");
$s->query('GRANT DELETE ON source TO migrator');
for my $user (qw(admin migrator))
{
	for my $when (sort keys %BEFORE)
	{
		is(migrate($user, "$BEFORE{$when} $TAG $FILL $COLUMN"), '100|1', "the workers fill a column from a tag that $user creates $when");
		is(migrate($user, "$BEFORE{$when} $PREFIX $FILL $BACKFILL"), 100, 'and from a prefix');
	}
}
is(migrate('admin', "SET LOCAL ROLE migrator; $TAG RESET ROLE; SELECT segid_alter('NAME', step => 5); SET LOCAL ROLE migrator; $FILL $COLUMN"),
	'100|1', 'also between changes of role');
is(migrate('migrator', "SAVEPOINT s; $PREFIX ROLLBACK TO s; $PREFIX $FILL $BACKFILL"), 100, 'and after a savepoint has undone the first try');

# After a parallel statement, Citus cannot show its own new objects to the workers.
for my $sql (q{CREATE TYPE NAME_type AS ENUM ('a')}, q{CREATE FUNCTION NAME_function() RETURNS integer LANGUAGE sql AS 'SELECT 1'})
{
	like(migrate('migrator', "$FILL $sql"), qr/ERROR.*because there was a parallel operation/, "after a parallel statement, Citus refuses $sql");
}
like(migrate('migrator', "$FILL $_"), qr/does not exist on this Citus worker.*commit first/s, 'and segid says what to do') for "$PREFIX $BACKFILL", "$TAG $COLUMN";
is(migrate('migrator', "SET citus.force_max_query_parallelization = off; SET citus.executor_slow_start_interval = '1min'; SELECT count(*) FROM source; $PREFIX
	SET citus.executor_slow_start_interval = 0; SET citus.prevent_incomplete_connection_establishment = on; SET citus.enable_cost_based_connection_establishment = off;
	SELECT count(segid_public('NAME', tenant)) FROM source"), 100, 'unless that statement needed only one connection to each node');

# Some connections would still have the old key, and give other texts without an error.
my $REPLACE = q{SELECT segid_drop('old'); SELECT segid_forget('old'); SELECT segid_create_prefix('old');};
my $AGREE = q{SELECT count(*) FROM source WHERE segid_public('old', tenant * 0) = :'here'};
my $HERE = qq{SELECT segid_public('old', 0) AS here \\gset\n};
$s->query(q{SELECT segid_create_prefix('old')});
my $GRANT = q{SELECT segid_grant('old', 'public');};
$s->query($GRANT);
is(migrate('admin', "$REPLACE $GRANT $HERE $AGREE"), 100, 'a replaced key is used on the workers at once');
for my $case (
	[ 'a parallel statement', "SELECT count(*) FROM source; $REPLACE" ],
	[ 'another role', "$REPLACE $GRANT SET LOCAL ROLE migrator;" ],
	[ 'a role that has used it', "SET LOCAL ROLE migrator; $SEQUENTIAL $HERE $AGREE; RESET ROLE; $REPLACE $GRANT SET LOCAL ROLE migrator;" ])
{
	like(migrate('admin', "$case->[1] $HERE $AGREE"), qr/still has the old key.*Commit/s, "the connections of $case->[0] refuse the old one");
}
is(migrate('admin', "SELECT count(*) FROM source; $REPLACE $GRANT COMMIT; BEGIN; SET LOCAL ROLE migrator; $HERE $AGREE"), 100, 'until the commit');
is(migrate('admin', "SAVEPOINT s; $REPLACE ROLLBACK TO s; SET LOCAL ROLE migrator; $HERE $AGREE"), 100, 'or a rollback');
$s->query("BEGIN; $REPLACE");
is(migrate('migrator', "$HERE $AGREE"), 100, 'other clients use the old key meanwhile');
$s->query('ROLLBACK');

# These roles cannot connect to the workers, so a superuser's connections serve.
is(migrate('admin', "CREATE ROLE NAME $_ IN ROLE migrator; SET LOCAL ROLE NAME; $TAG $PREFIX SELECT 'made'" =~ s/prefix[(]'NAME/prefix('NAME_p/r), 'made', "a new role with $_ creates both")
  for qw(LOGIN NOLOGIN);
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
session(($cluster->workers)[0])->query(q{SET session_replication_role = replica; ALTER TABLE segid.prefix_keys DISABLE TRIGGER guard;
	UPDATE segid.prefix_keys SET key = sha256('') WHERE prefix = 'ord'; ALTER TABLE segid.prefix_keys ENABLE ALWAYS TRIGGER guard});
my $refused = session($cluster->coordinator, user => 'migrator')->try_query(q{SELECT segid_distribute('ord')});
like($refused->{stderr}, qr/has another key/, 'a worker refuses a key that differs from its own');
my $printed = join '', $result->{stderr}, $refused->{stderr}, map { slurp_file($_->logfile) } $cluster->coordinator, $cluster->workers;
my @spellings = ($key, map { join '\s+', unpack $_->[0], $_->[1] } [ 'c*', $key ], [ 'c*', pack 'H*', $key ], [ 'C*', pack 'H*', $key ]);
like($printed, qr/citus_receive/, 'commands were logged');
is(scalar(grep { $printed =~ /$_/ } @spellings), 0, 'and the key is in no log, notice or plan');

done_testing();
