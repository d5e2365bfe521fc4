# Anyone can make a table whose default names a tag.  That must neither run their code as the
# administrator, nor let them use up or own the tag.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => 'autovacuum = off');
my $s = session($node);
my $SYNC = 'SELECT action, detail FROM segid_sync()';

$s->query(
	q{CREATE ROLE u LOGIN; CREATE SCHEMA u AUTHORIZATION u;
	SELECT segid_create('k'), segid_grant('k', 'u'), segid_create('code'), segid_create('part');
	CREATE TABLE parent (id bigint DEFAULT segid_next('part')) PARTITION BY LIST (id);
	CREATE TABLE u.part PARTITION OF parent DEFAULT; ALTER TABLE u.part OWNER TO u});
my $u = session($node, user => 'u');
my $function = 'CREATE OR REPLACE FUNCTION u.f() RETURNS integer IMMUTABLE LANGUAGE plpgsql AS';
$u->query(
	qq{$function 'BEGIN RETURN 1; END';
	CREATE TABLE u.k (id bigint DEFAULT segid_next('k')); CREATE INDEX ON u.k ((id + u.f()));
	CREATE TABLE u.code (code text DEFAULT 'C' || segid_next('code')); CREATE INDEX ON u.code (left(code, u.f()));
	CREATE INDEX ON u.part ((id + u.f()));
	$function \$\$BEGIN RAISE WARNING 'runs as %', current_user; PERFORM set_config('work_mem', '77kB', false); RETURN 1; END\$\$});

# A connection works out an index's expressions once, so each case has its own.
for my $source ('segid.health', 'segid_metrics()', map { "segid_sync('$_')" } qw(k code part))
{
	my $result = session($node)->try_query("SELECT count(*) FROM $source; SELECT current_user = session_user, current_setting('work_mem')");
	my %users = map { $_ => 1 } $result->{stderr} =~ /runs as (\w+)/g;

	is(join(',', keys %users), 'u', "$source runs a table's functions as its owner only");
	like($result->{stdout}, qr/^t\|4MB$/m, 'and keeps the user and the settings');
}

for my $condition (qw(raise_exception assert_failure))
{
	$u->query("$function 'BEGIN RAISE $condition; END'");
	my $fresh = session($node);
	like($fresh->try_query('SELECT segid_metrics()')->{stdout}, qr/segid_tag_info/, "$condition in one table does not stop the metrics");
	like($fresh->try_query($SYNC)->{stdout}, qr/^skipped\|Reading u\.k\.id failed/m, 'and segid_sync names the table');
}
$s->query('DROP FUNCTION u.f CASCADE; DROP TABLE u.k, u.code, parent');

# The owner's rights are not lent to the caller either.
$s->query(
	q{SELECT segid_create('orders');
	CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('orders')); INSERT INTO orders DEFAULT VALUES});
my @reads = (
	q{segid.highest_id('orders', 'id', 9)},
	q{segid.has_values('orders', 'id')},
	q{segid.bounded_read('orders', 'id', true, 0, 9, 1, 0)});
fails_with($u, "SELECT $_", '42501', "$_ needs the right to read") for @reads;
$s->query('GRANT SELECT ON orders TO u; ALTER TABLE orders ENABLE ROW LEVEL SECURITY');
fails_with($u, "SELECT $reads[0]", '42501', qr/row-level security/, 'and to read every row');
$s->query(
	q{ALTER TABLE orders DISABLE ROW LEVEL SECURITY; CREATE FOREIGN DATA WRAPPER w; CREATE SERVER far FOREIGN DATA WRAPPER w;
	CREATE FOREIGN TABLE remote (id bigint) SERVER far; GRANT SELECT ON remote TO u});
fails_with($u, q{SELECT segid.highest_id('remote', 'id', 9)}, '42501', qr/must be owner/, "and does not borrow the owner's user mapping");
is( $u->query(
		q{CREATE FUNCTION u.never(bigint, integer) RETURNS boolean RETURN false;
		CREATE OPERATOR u.<= (LEFTARG = bigint, RIGHTARG = integer, FUNCTION = u.never);
		SET search_path = u, pg_catalog, public;} . "SELECT $reads[0]; RESET search_path"),
	1,
	'and ignores the caller\'s operators');

# IDs that are not to be taken on trust
my $mark = q{SELECT max_id FROM segid.marks WHERE tag = 'orders'};
$u->query(q{CREATE TABLE u.t (id bigint DEFAULT segid_next('orders')); INSERT INTO u.t VALUES (500000)});
like(advice($s), qr/:highest_real_id.*owner may not draw/, 'health does not advise following a role with no right on the tag');
like($s->try_query($SYNC)->{stdout}, qr/^skipped\|u\.t\.id holds 500000, but the table's owner may not draw.*segid_advance/, 'segid_sync skips it');
cmp_ok($s->query($mark), '<', 500_000, 'and leaves the mark');
$s->query(q{SELECT segid_grant('orders', 'u')});
is($s->query($SYNC), 'advanced|', 'a grantee\'s table counts');

$u->query('INSERT INTO u.t VALUES (9223372036854775000)');
like(advice($s), qr/:highest_real_id.*over 90%/, 'health does not advise following a sentinel');
like($s->try_query($SYNC)->{stdout}, qr/^skipped\|u\.t\.id holds 9223372036854775000, but .*over 90%/, 'segid_sync skips it');
is($s->query('INSERT INTO orders DEFAULT VALUES RETURNING id'), 500_001, 'and the tag goes on');

$u->query(q{DROP TABLE u.t; CREATE TABLE u.first (id bigint DEFAULT segid_next('new')); INSERT INTO u.first VALUES (9223372036854775000)});
$s->query(q{CREATE TABLE later (id bigint DEFAULT segid_next('new'))});
like($s->try_query($SYNC)->{stdout}, qr/^skipped\|u\.first\.id holds.*segid_create/, 'a missing tag is not created above a sentinel');
$u->query('TRUNCATE u.first');
is($s->query("$SYNC; SELECT owner = current_user FROM segid.tags WHERE tag = 'new'"), "created|\nt", 'nor given to the oldest table\'s owner');
is(problems($s), '', 'all is well again');

done_testing();
