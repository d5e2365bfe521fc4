# Every kind of dump carries tags, marks and grants, and the restored tags continue above their IDs.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $dir = scratch_dir();
my $source = new_node('source', extension => 0);
my $target = new_node('target', extension => 0);
my $s = session($source);
my $t = session($target);

my $MIGRATION = q{
	CREATE EXTENSION segid;
	SELECT segid_create('order_id', step => 100, max_step => 100);
	SELECT segid_grant('order_id', 'public');
	CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('order_id'))};
my $INSERT = 'INSERT INTO orders SELECT FROM generate_series(1, 250) RETURNING id';
my $CATALOG = 'TABLE segid.tags ORDER BY 1; TABLE segid.grants ORDER BY 1, 2; SELECT tag, max_id, shape, frozen FROM segid.marks ORDER BY 1';

$s->query(qq{
	$MIGRATION;
	CREATE ROLE alice;
	CREATE ROLE bob;
	SELECT segid_create('it''s \xe8\xae\xa2\xe5\x8d\x95', start => 500, cache => 'none', description => E'two\\nlines');
	SELECT segid_create('owned'), segid_create('dropped'), segid_create('frozen'), segid_create_snowflake('flake', node_bits => 0);
	SELECT segid_alter('owned', owner => 'alice'), segid_grant('owned', 'bob');
	ALTER TABLE orders OWNER TO alice});
my %issued = map { $_ => draw($s, $_, 5) } "it's \xe8\xae\xa2\xe5\x8d\x95", qw(owned dropped flake);
$issued{order_id} = $s->query("$INSERT; BEGIN; $INSERT; $INSERT; ROLLBACK");
$s->query(q{SELECT segid_drop('dropped'), segid_freeze('frozen')});

# After a restart no claim is in flight, so the marks hold still.
$source->restart;
$s = session($source);
my $catalog = $s->query($CATALOG);
runs($source, qw(pg_dump --no-sync -d postgres -f), "$dir/$_->[0]", @$_[ 1 .. $#$_ ])
  for [qw(plain --no-owner)], [qw(custom -Fc)], [qw(directory -Fd -j2)], [qw(data --data-only)], [qw(inserts --data-only --column-inserts)];

sub issued
{
	my ($tag) = @_;
	my $ids = recorder();

	$ids->add($issued{$tag});
	return $ids;
}

sub check_continues
{
	my ($kind) = @_;

	is_above(issued('order_id'), $t->query($INSERT), "$kind: new rows get IDs above all that were issued");
	$t->query(q{SELECT segid_create('dropped')});
	is(scalar(grep { draw($t, $_) <= issued($_)->max } keys %issued), 0, "$kind: so do the other tags, a dropped one included");
	fails_with($t, q{SELECT segid_next('frozen')}, '55000', qr/is frozen/, "$kind: a frozen tag stays frozen");
	return;
}

sub check_restore
{
	my ($kind, @command) = @_;

	runs($target, @command, qw(-d postgres));
	is($t->query($CATALOG), $catalog, "$kind: tags, grants and marks are the same");
	return check_continues($kind);
}

sub empty_target
{
	return $t->query('DROP TABLE orders; DROP EXTENSION segid');
}

my @psql = qw(psql -Xq -v ON_ERROR_STOP=1);
check_restore('plain, --no-owner, without the roles', @psql, '-f', "$dir/plain");
empty_target();
check_restore('custom, --no-owner, without the roles', qw(pg_restore --no-owner), "$dir/custom");

$t->query('CREATE ROLE alice; CREATE ROLE bob; CREATE ROLE carol');
ok($t->query(q{SET ROLE bob; SELECT segid_next('owned'); RESET ROLE}), 'a grant applies once its role exists');
fails_with($t, q{SET ROLE carol; SELECT segid_next('owned'); RESET ROLE}, '42501', 'and to no other role');

empty_target();
check_restore('parallel', qw(pg_restore -j3), "$dir/directory");
empty_target();
check_restore('single transaction', qw(pg_restore --single-transaction), "$dir/custom");

for my $options ([], [qw(--if-exists --single-transaction)])
{
	empty_target();
	$t->query("$MIGRATION; INSERT INTO orders DEFAULT VALUES");
	is($t->query('SELECT state FROM segid.status'), 'ready', 'the buffer holds IDs that the dump has rows for');
	check_restore("--clean @$options", qw(pg_restore --clean), @$options, "$dir/custom");
}

my $since = recorder();
$since->add($t->query($INSERT));
runs($target, qw(pg_restore --clean -d postgres), "$dir/custom");
is_above($since, draw($t, 'order_id', 1000), '--clean takes the marks back to the dump, and the tag leaps');

for my $restore ([ 'data-only', @psql, '-f', "$dir/data" ], [ 'data-only INSERTs in one transaction', @psql, '-1', '-f', "$dir/inserts" ])
{
	empty_target();
	$t->query("$MIGRATION; SELECT segid_next('order_id')");
	check_restore(@$restore);
}

empty_target();
$t->query("$MIGRATION; SELECT segid_advance('order_id', 1000000)");
my $ahead = recorder();
$ahead->add(draw($t, 'order_id'));
runs($target, qw(pg_restore --data-only -d postgres), "$dir/custom");
is_above($ahead, draw($t, 'order_id'), 'a data-only restore never lowers a mark');

empty_target();
$t->query("$MIGRATION; SELECT segid_next('order_id')");
$target->command_fails_like([ qw(pg_restore --data-only --disable-triggers -d postgres), "$dir/custom" ],
	qr/duplicate key.*marks_pkey/, 'with --disable-triggers the marks cannot merge');
my $rows = recorder();
$rows->add($t->query('SELECT id FROM orders'));
$t->query('SELECT segid_sync()');
is_above($rows, draw($t, 'order_id'), 'and segid_sync lifts the tag above the restored rows');

empty_target();
$t->query(q{CREATE EXTENSION segid; CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('order_id'))});
$t->query(q{CREATE ROLE keeper LOGIN; ALTER DATABASE postgres OWNER TO keeper; ALTER TABLE orders OWNER TO keeper});
check_restore('data-only, by the database\'s owner', qw(pg_restore --data-only -U keeper), "$dir/custom");

empty_target();
$t->query('CREATE EXTENSION segid; CREATE TABLE orders ()');
runs($target, qw(pg_restore --data-only -n segid -t tags -d postgres), "$dir/custom");
fails_with($t, q{SELECT segid_next('order_id')}, '55000', qr/has no mark/, 'a half-finished restore issues nothing');
runs($target, qw(pg_restore --data-only -n segid -t marks -d postgres), "$dir/custom");
is_above(issued('order_id'), draw($t, 'order_id'), 'until the marks arrive');

done_testing();
