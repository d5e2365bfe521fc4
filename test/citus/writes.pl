# Every kind of write on a Citus cluster gets unique IDs, and what cannot work there refuses.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use SegidTest::Citus;
use Test::More;

my $cluster = SegidTest::Citus->new(3, 'log_statement = all');
my $s = session($cluster->coordinator);
my @workers = map { session($_) } $cluster->workers;
my $ids = recorder();

sub on_workers
{
	my ($sql) = @_;
	return join ' ', map { $_->query($sql) } @workers;
}

my ($example) = slurp_file('README.md') =~ /^```sql\n(.*?)^```$/ms;
$s->query("BEGIN; $example SELECT create_distributed_table('orders', 'id'); COMMIT");
$ids->add($s->query('SELECT id FROM orders'));
is(on_workers('SELECT start >> 48, max_value >> 48 FROM segid.tags'), '1|1 2|2 3|3', "the README's example, in one transaction, gives each node a range");

$s->query(q{
	CREATE TABLE source (tenant integer, other integer); SELECT create_distributed_table('source', 'tenant');
	INSERT INTO source SELECT g, g * 7 FROM generate_series(1, 300) g;
	CREATE TABLE lines (tenant integer, id bigint DEFAULT segid_next('order_id'), other integer, UNIQUE (tenant, other));
	SELECT create_distributed_table('lines', 'tenant');
	CREATE TABLE kinds (id bigint PRIMARY KEY DEFAULT segid_next('order_id'), name text); SELECT create_reference_table('kinds');
	CREATE SCHEMA acme; SELECT citus_schema_distribute('acme');
	CREATE TABLE acme.notes (id bigint DEFAULT segid_next('order_id'), body text)});
my %WRITES = (
	'VALUES' => 'INSERT INTO lines (tenant) VALUES (1), (2), (3)',
	'the ID as the distribution column' => q{INSERT INTO orders (item) VALUES ('a'), ('b')},
	'a pushed-down INSERT ... SELECT' => 'INSERT INTO lines (tenant) SELECT tenant FROM source',
	'a repartitioned one' => 'INSERT INTO lines (tenant) SELECT other FROM source',
	'one that makes the distribution column' => 'INSERT INTO orders (item) SELECT other::text FROM source',
	'an upsert' => 'INSERT INTO lines (tenant, other) VALUES (5, 5) ON CONFLICT (tenant, other) DO UPDATE SET id = excluded.id',
	'a reference table' => 'INSERT INTO kinds (name) SELECT other::text FROM source',
	'a reference table from itself' => 'INSERT INTO kinds (name) SELECT name FROM kinds LIMIT 20',
	'a distributed schema' => q{INSERT INTO acme.notes (body) VALUES ('x')},
	'a distributed schema from itself' => 'INSERT INTO acme.notes (body) SELECT body FROM acme.notes');
for my $name (sort keys %WRITES)
{
	my $before = $ids->count;

	$ids->add($_->query("$WRITES{$name} RETURNING id")) for $s, @workers;
	cmp_ok($ids->count, '>=', $before + 4, "$name works from every node");
}
$_->query("COPY lines (tenant, other) FROM PROGRAM 'seq 100 | sed s/\$/,/' CSV; COPY kinds (name) FROM PROGRAM 'seq 10'") for $s, @workers;
$ids->is_unique('no ID came twice');
is($s->query('SELECT count(*) = count(DISTINCT id), count(DISTINCT id >> 48) FROM (SELECT id FROM lines UNION ALL SELECT id FROM kinds) stored'),
	't|4', 'nor with COPY, and all four nodes issued some');
my $COPIES = q{SELECT count(DISTINCT result) FROM run_command_on_placements('kinds', 'SELECT sum(id) FROM %s')};
is($s->query($COPIES), 1, "a reference table's copies are alike");

$s->query('CREATE SEQUENCE free');
fails_with($s, "ALTER TABLE kinds ADD n bigint DEFAULT $_", '0A000', qr/keeps copies/, "$_ cannot fill a new column of it") for q{segid_next('order_id')}, q{segid_nextval('free')};
is($s->query(q{ALTER TABLE source ADD id bigint DEFAULT segid_next('order_id'); SELECT count(DISTINCT id) FROM source}), 300, 'but can one of a distributed table');

$s->query(q{CREATE ROLE app LOGIN; SELECT segid_grant('order_id', 'app'), segid_alter('order_id', step => 7, max_value => 9007199254740991)});
my $STATE = 'SELECT step, max_value >> 48, (SELECT count(*) FROM segid.grants) FROM segid.tags';
is($s->query($STATE) . ' ' . on_workers($STATE), '7|0|1 7|1|1 7|2|1 7|3|1', 'a grant and a change reach every node');
$s->query(q{BEGIN; SELECT segid_create('undone'), segid_revoke('order_id', 'app'); ROLLBACK});
is(on_workers($STATE), '7|1|1 7|2|1 7|3|1', 'and a rollback reaches none');
fails_with($s, q{SELECT segid_alter('order_id', max_value => 1000000000000)}, '0A000', qr/too small.*upstream/s, 'a range cannot become too small');
fails_with($workers[0], "SELECT $_", '55000', qr/on a Citus worker/, "a worker refuses $_")
  for q{segid_create('own')}, q{segid_create_snowflake('own')}, 'segid_sync()', q{segid_alter('order_id', max_value => 9223372036854775807)},
  q{segid_drop('order_id', force => true)}, q{segid_create_counter('own')}, q{segid_create_prefix('own')};

$s->query(q{SELECT segid_create_snowflake('flake')});
my $NODE = q{SELECT node FROM segid_decode('flake', segid_next('flake'))};
is($s->query($NODE) . ' ' . on_workers($NODE), '0 1 2 3', "a snowflake tag's node is the group");

$s->query(q{SELECT segid_freeze('order_id')});
fails_with($workers[1], draw_sql('order_id'), '55000', qr/frozen/, 'a freeze stops every node');
$s->query(q{SELECT segid_thaw('order_id'), segid_advance('order_id', 1000000)});
$ids->add(draw($_, 'order_id')) for $s, @workers;
fails_with($s, q{SELECT segid_advance('order_id', 1::bigint << 49)}, '22023', qr/node group 2/, "the coordinator is not advanced into a worker's range");
my $ahead = $s->query('INSERT INTO lines VALUES (1, (2::bigint << 48) + 900000000) RETURNING id');
$s->query('SELECT segid_sync()');
cmp_ok(draw($workers[1], 'order_id'), '>', $ahead, 'segid_sync moves a worker past a stored ID');
fails_with($s, "SELECT segid_$_('lines', 'id')", '0A000', qr/undistribute_table/, "segid_$_ refuses a Citus table") for qw(adopt release);

$s->query(q{CREATE TABLE old (tenant integer, id bigserial); SELECT create_distributed_table('old', 'tenant')});
my $serial = recorder();
$serial->add($_->query('INSERT INTO old VALUES (1), (2) RETURNING id')) for $s, @workers;
like($s->query(q{SELECT action, detail FROM segid_attach('old')}), qr/^skipped.*Citus table/, 'segid_attach skips one');
$s->query(q{SELECT undistribute_table('old'); SELECT segid_adopt('old', 'id'); SELECT create_distributed_table('old', 'tenant')});
$serial->add($_->query('INSERT INTO old VALUES (1), (2) RETURNING id')) for $s, @workers;
$serial->is_unique("after the hint's steps, every node goes on above what its bigserial gave");

my $served = recorder();
$s->query(q{CREATE TABLE served (tenant integer, id bigserial); SELECT segid_attach('served'); SELECT create_distributed_table('served', 'tenant')});
$served->add($_->query('INSERT INTO served VALUES (1), (2) RETURNING id; INSERT INTO served SELECT tenant FROM source RETURNING id')) for $s, @workers;
$served->is_unique('a bigserial that was attached first works on every node');
$s->query(q{CREATE TABLE narrow (tenant integer, id serial); SELECT segid_attach('narrow'); SELECT create_distributed_table('narrow', 'tenant')});
is($s->query('INSERT INTO narrow VALUES (1) RETURNING id'), 1, 'a serial works on the coordinator');
fails_with($workers[0], 'INSERT INTO narrow VALUES (1)', 'XX000', qr/not supported/, 'Citus refuses it on a worker');
my $narrow = recorder();
$narrow->add(session($cluster->coordinator)->query("INSERT INTO narrow SELECT $_ RETURNING id"))
  for 'tenant FROM source', 'other FROM source', 'tenant FROM source WHERE tenant = 1', '1 FROM kinds LIMIT 9', 'tenant FROM source GROUP BY 1';
is($narrow->count, 910, 'INSERT ... SELECT works on the coordinator, in the first query of a connection');
$narrow->is_unique('with no value twice');
fails_with($s, "SELECT segid_horizon('$_')", '55000', qr/Citus cluster/, "$_ has no horizon") for qw(order_id served_id_seq);

$s->query(q{SELECT segid_create_counter('n', gapless => true); CREATE TABLE counted (tenant integer, n bigint DEFAULT segid_number('n'));
	SELECT create_distributed_table('counted', 'tenant'); BEGIN; INSERT INTO counted VALUES (1); ROLLBACK});
is($s->query('INSERT INTO counted VALUES (1), (2); SELECT sum(n) FROM counted'), 3, 'a counter works on the coordinator');
fails_with($s, 'INSERT INTO counted SELECT tenant FROM source', '42704', qr/Counters are on the coordinator/, 'and refuses on a worker');

$s->query(q{SELECT segid_create_prefix('ord'), segid_grant('ord', 'app')});
$s->query(q{CREATE VIEW shown AS SELECT segid_public('ord', id) AS public_id, item FROM orders});
my $public = $s->query(q{SELECT segid_public('ord', 1)});
is(session(($cluster->workers)[2], user => 'app')->query(q{SELECT segid_public('ord', 1)}), $public, 'a prefix gives the same text on a worker');
is($s->query("SELECT item FROM orders WHERE id = segid_parse('ord', '$public'); SELECT segid_public('ord', id) FROM orders WHERE item = 'tea'"),
	"tea\n$public", 'and works in distributed queries');
is($_->query("SELECT item FROM shown WHERE public_id = '$public'; SELECT item FROM shown WHERE public_id IN ('$public', upper('$public'))"),
	"tea\ntea", 'and so does a view') for $s, $workers[0];
fails_with($s, 'DROP EXTENSION segid', '2BP01', qr/key of prefix/, 'its key is kept');

my $small = recorder();
my $book = runbook('citus.md#A tag with a small range', q{host 'coordinator'} => "host '127.0.0.1', port '${\ $cluster->coordinator->port}'", q{dbname 'app'} => q{dbname 'postgres'},
	q{user 'segid'} => "user '${\ $s->query('SELECT current_user')}'");
like($s->try_query($book->text)->{stderr}, qr/only on the coordinator/, 'a small tag stays on the coordinator');
fails_with($s, q{SELECT segid_distribute('ticket_id')}, '0A000', qr/too small.*upstream/s, 'and cannot be distributed');
$book->sql($s);
$book->is_finished;
$small->add(draw($_, 'ticket_id', 50)) for $s, @workers;
$small->is_unique("the manual's steps give it to every node");

is(problems($s), 'cannot_leap|warning|ticket_id', 'health has only the small tag');
is(scalar(() = runbook('citus.md#The status of all nodes')->sql($s) =~ /\|order_id\|/g), 4, "the manual's query shows every node");
$s->query(q{DROP VIEW shown; SELECT segid_drop('flake'), segid_forget('flake'), segid_drop('ord')});
is(on_workers(q{SELECT (SELECT count(*) FROM segid.marks WHERE tag = 'flake') + (SELECT count(*) FROM segid.prefixes)}), '0 0 0', 'a drop reaches every node');
$ids->is_unique('no ID came twice in all of this');
note('IDs recorded: ' . ($ids->count + $serial->count + $served->count + $small->count));

done_testing();
