# A Citus worker gives each right to the same role as the coordinator, whatever it is called now.

use strict;
use warnings;
use SegidTest;
use SegidTest::Citus;
use Test::More;

my $cluster = SegidTest::Citus->new(1, '');
my $s = session($cluster->coordinator);
my ($worker) = map { session($_) } $cluster->workers;
my $USERS = q{
	SELECT string_agg(rolname || ':' || n, ' ' ORDER BY rolname, n) FROM pg_roles, unnest('{t,p}'::text[]) n
	WHERE rolname IN ('boss', 'chief', 'clerk', 'teller') AND segid.may_draw(n, oid)};

$s->query(q{CREATE EXTENSION segid; CREATE ROLE boss; CREATE ROLE clerk; SELECT segid_create('t'), segid_create_prefix('p');
	SELECT segid_alter(n, owner => 'boss'), segid_grant(n, 'clerk') FROM unnest('{t,p}'::text[]) n});
$s->query('ALTER ROLE boss RENAME TO chief; ALTER ROLE clerk RENAME TO teller; CREATE ROLE boss; CREATE ROLE clerk');
is($worker->query($USERS), 'chief:p chief:t teller:p teller:t', 'renamed roles keep their rights');
$s->query('SELECT segid_distribute()');
is($worker->query($USERS), 'chief:p chief:t teller:p teller:t', 'also when the rights are sent again');
$s->query('DROP ROLE chief, teller; CREATE ROLE chief; CREATE ROLE teller; SELECT segid_distribute()');
is($worker->query($USERS), '', 'new roles get nothing of dropped ones');

$s->query(q{CREATE TABLE orders (id bigserial); GRANT USAGE ON SEQUENCE orders_id_seq TO clerk, teller;
	SELECT segid_adopt('orders', 'id'); SELECT segid_grant('orders_id', 'teller')});
is($worker->query(q{SELECT grantee, may_reserve FROM segid.grants WHERE tag = 'orders_id' AND role IN ('clerk', 'teller') ORDER BY role}),
	"clerk|f\nteller|t", 'only an explicit grant lets a role reserve');

$s->query(q{SELECT segid_grant(n, 'clerk') FROM unnest('{t,p}'::text[]) n});
$worker->query(q{SELECT segid_create('own', nodes => 2), segid_grant('own', 'clerk')});
$s->query('DROP OWNED BY clerk');
is(join('', map { $_->query(q{SELECT count(*) FROM segid.grants WHERE role = 'clerk'}) } $s, $worker), '00', 'DROP OWNED revokes on every node');

# An ordinary role's command runs on a worker only as a superuser has approved it.
$s->query('CREATE ROLE app LOGIN');
my ($app, $other) = map { session(($cluster->workers)[0], user => 'app') } 1, 2;
my $DIGEST = q{sha256('SELECT 1'::bytea || '\x00'::bytea)};
my $RUN = q{SELECT segid.citus_run_approved('SELECT 1', '')};
sub outcome
{
	my ($session, $sql) = @_;
	return $session->try_query("SAVEPOINT s; $sql; ROLLBACK TO s")->{sqlstate};
}

# A role's code also runs in a superuser's connection, as in ANALYZE, and has only that role's rights there.
for my $function (qw(citus_run_approved citus_run_here))
{
	$worker->query(qq{BEGIN; SET LOCAL citus.enable_ddl_propagation = off;
		CREATE FUNCTION apps_code() RETURNS void LANGUAGE sql SECURITY DEFINER AS \$\$SELECT segid.$function('SELECT 1', '')\$\$; ALTER FUNCTION apps_code OWNER TO app});
	fails_with($worker, 'SELECT apps_code()', '42501', qr/has approved/, "a superuser's connection does not open $function to a role's code");
	$worker->query('ROLLBACK');
}
$_->query('BEGIN') for $app, $other, $worker;
$app->query("SELECT segid.citus_request($DIGEST)");
is(outcome($app, $RUN), '42501', 'a request is not enough');
is(outcome($other, "SELECT segid.citus_approve($DIGEST)"), '42501', 'an ordinary role cannot approve');
$worker->query("SELECT segid.citus_approve($DIGEST)");
is(outcome($other, $RUN), '42501', 'the approval is for one transaction');
is(outcome($app, $_), '42501', 'and one command') for $RUN =~ s/1/2/r, $RUN =~ s/''/'x'/r;
is(outcome($app, $RUN) . ' ' . outcome($app, $RUN), '00000 42501', 'which runs once');

done_testing();
