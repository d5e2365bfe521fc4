# Rights follow a role and not its name: in place, through the update, a dump and a subscription.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my ($node, $other) = map { new_node($_, extension => 0, conf => 'wal_level = logical') } qw(main other);
my $s = session($node);

# Role "boss" owns an object of each kind, and "clerk" has a grant on each.
my $OBJECTS = q{
	SELECT segid_create('t'), segid_create_counter('c'), segid_create_prefix('p');
	SELECT segid_alter(n, owner => 'boss'), segid_grant(n, 'clerk') FROM unnest('{t,c,p}'::text[]) n};
my $RENAME = 'ALTER ROLE boss RENAME TO chief; ALTER ROLE clerk RENAME TO teller; CREATE ROLE boss; CREATE ROLE clerk';
my $RENAMED = 'chief:cpt teller:cpt';

# Which of those roles may use which objects.
sub users
{
	my ($session) = @_;

	return $session->query(q{
		SELECT string_agg(u, ' ' ORDER BY u) FROM (
			SELECT rolname || ':' || string_agg(n, '' ORDER BY n) FROM pg_roles, unnest('{t,c,p}'::text[]) n
			WHERE rolname IN ('boss', 'chief', 'clerk', 'teller') AND segid.may_draw(n, oid) GROUP BY rolname) r (u)});
}

sub draws
{
	my ($session, $role) = @_;
	my @states = map { try_sql($session, "SET ROLE $role; SELECT $_")->{sqlstate} } q{segid_next('t')}, q{segid_number('c')}, q{segid_public('p', 1)};

	$session->query('RESET ROLE');
	return "@states";
}

sub dump_of
{
	my (@options) = @_;

	return (run_command([ 'pg_dump', @options, $node->connstr('postgres') ]))[0];
}

sub restored
{
	my ($database, $dump) = @_;

	$other->safe_psql('postgres', "CREATE DATABASE $database");
	$other->safe_psql($database, $dump);
	return session($other, db => $database);
}

$s->query(qq{CREATE ROLE boss; CREATE ROLE clerk; CREATE ROLE gone; CREATE EXTENSION segid VERSION '1.1'; $OBJECTS;
	SELECT segid_grant('t', 'gone'); DROP ROLE gone});
is(draws($s, 'clerk'), '00000 00000 00000', 'a database at 1.1 has its grants');
my $old_dump = dump_of();
$s->query('ALTER EXTENSION segid UPDATE');
$s->query('CREATE ROLE gone');
is(draws($s, 'gone'), '42501 42501 42501', 'the grant of a role that was dropped before the update goes to nobody');
mends($s, 'missing_grantee|warning|t', qr/gone/, 'that grant');

is(draws($s, $_), '00000 00000 00000', "$_ draws after the update") for qw(boss clerk);
$s->query($RENAME);
for my $session ($s, session($node))
{
	is(draws($session, $_), '00000 00000 00000', "$_ keeps the rights of its old name") for qw(chief teller);
	is(draws($session, $_), '42501 42501 42501', "a new $_ has none") for qw(boss clerk);
}
is(problems($s), '', 'a rename is no problem');
is($s->query('SELECT DISTINCT grantee FROM (TABLE segid.grants UNION TABLE segid.grants) g'), 'teller', 'rows can be compared, and show the present name');
fails_with($s, q{SET ROLE boss; SELECT segid_drop('t')}, '42501', qr/Its owner is "chief"/, 'errors have the present name');
$s->query(q{SET ROLE chief; SELECT segid_alter('t', step => 7); RESET ROLE});
is(users($s), $RENAMED, 'altering a tag keeps its owner');

# Dumps
my $o = session($other);
$o->query('CREATE ROLE boss; CREATE ROLE clerk');
my $from_old = restored('old', $old_dump);
$o->query($RENAME);
is(users($from_old), $RENAMED, 'a dump of 1.1 is tied to the roles that it names');
is(users(restored('plain', dump_of())), $RENAMED, 'a dump has the present names');
is(users(restored('inserts', dump_of('--inserts'))), $RENAMED, 'also as INSERTs');
$o->query('ALTER ROLE teller RENAME TO away');
my $partial = restored('partial', dump_of());
is(users($partial), 'chief:cpt', 'a missing role fails no restore');
$o->query('CREATE ROLE teller');
is(users($partial), $RENAMED, 'and gets its rights when it is created');
my @advice = split /\n/, $partial->query(q{SELECT advice FROM segid.health WHERE code = 'late_role'});
is(scalar @advice, 3, 'health reports that they hang on its name');
$partial->query("@advice ALTER ROLE teller RENAME TO late; ALTER ROLE away RENAME TO teller");
is(users($partial) . ' ' . draws($partial, 'late'), 'chief:cpt 00000 00000 00000', 'and after its advice they follow the role');

# Subscriptions
$s->query('CREATE PUBLICATION ids FOR TABLE segid.tags, segid.grants, segid.counter_definitions, segid.prefixes');
$o->query('CREATE EXTENSION segid');
$o->query('CREATE SUBSCRIPTION ids CONNECTION ' . literal($node->connstr('postgres')) . ' PUBLICATION ids WITH (binary = true)');
poll_sql($o, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});
is(users($o), $RENAMED, 'a subscriber gets the present names');
$s->query(q{ALTER ROLE chief RENAME TO head; SELECT segid_alter('t', step => 8); SELECT segid_grant('p', 'clerk')});
$node->wait_for_catchup('ids');
is(users($o), 'chief:cpt clerk:p teller:cpt', 'and keeps an owner that only the publisher has renamed yet');
$o->query('DROP SUBSCRIPTION ids');
$s->query('DROP PUBLICATION ids; ALTER ROLE head RENAME TO chief');

# Changing the rights afterwards
$s->query(q{SELECT segid_revoke('t', 'clerk'), segid_revoke('c', 'teller')});
is(users($s), 'chief:cpt clerk:p teller:pt', 'a revoke goes by the present name');
$s->query(q{ALTER ROLE clerk RENAME TO x; ALTER ROLE teller RENAME TO clerk; ALTER ROLE x RENAME TO teller; SELECT segid_revoke('p', 'teller')});
is(users($s), 'chief:cpt clerk:pt', 'also after two roles have swapped names');
$s->query(q{DROP ROLE chief, clerk; CREATE ROLE chief; CREATE ROLE clerk; SELECT segid_alter('t', step => 9)});
is(draws($s, $_), '42501 42501 42501', "a new $_ has none of a dropped one's rights") for qw(chief clerk);
is($s->query(q{SELECT count(*) FROM segid.health WHERE code IN ('missing_owner', 'missing_grantee')}), 5, 'which health still reports');
is(users(restored('dropped', dump_of())), '', 'nor does a dump give them to it');
$s->query(q{SELECT segid_alter('c', owner => 'boss'), segid_grant('p', 'clerk'); UPDATE segid.tags SET owner = 'chief'});
is(users($s), 'boss:c chief:t clerk:p', 'they can be given again, also under the stored name');

# DROP OWNED
$s->query(q{SELECT segid_grant(n, r) FROM unnest('{t,c,p}'::text[]) n, unnest('{clerk,chief}'::text[]) r; SELECT segid_alter('p', owner => 'boss');
	GRANT chief TO teller; ALTER ROLE clerk RENAME TO leaver});
my $leaver = session($node);
is(draws($leaver, 'leaver'), '00000 00000 00000', 'a role draws');
$s->query('BEGIN; DROP OWNED BY leaver; ROLLBACK');
is(draws($leaver, 'leaver'), '00000 00000 00000', 'also after a DROP OWNED that was rolled back');
$s->query('SET ROLE leaver; DROP OWNED BY CURRENT_USER; RESET ROLE; DROP OWNED BY teller, boss');
is(draws($leaver, 'leaver'), '42501 42501 42501', 'DROP OWNED revokes its grants, in an open connection too');
is(users($s), 'boss:cp chief:cpt teller:cpt', "and leaves what a role owns, and its group's grants");

# The planner can estimate comparisons of roles.
$s->query(q{CREATE TABLE rights AS SELECT CASE WHEN n <= 10 THEN 'boss' ELSE 'chief' END::segid.role AS r FROM generate_series(1, 1000) n; ANALYZE rights});
for my $operator (qw(= < <= > >=))
{
	my $condition = "r OPERATOR(segid.$operator) 'boss'";
	my ($rows) = $s->query("EXPLAIN SELECT FROM rights WHERE $condition") =~ /rows=(\d+)/;

	is($rows, $s->query("SELECT greatest(count(*), 1) FROM rights WHERE $condition"), "the estimate of $condition");
}
like($s->query('EXPLAIN SELECT FROM rights a JOIN rights b ON a.r OPERATOR(segid.=) b.r'), qr/\A.*rows=980200 /, 'and of a join');

done_testing();
