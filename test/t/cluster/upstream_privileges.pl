# An upstream tag connects under postgres_fdw's rules, and never shows a password.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $authority = new_node('authority');
my $shard = new_node('shard', conf => "log_min_messages = debug1\nsegid.log_claims = on");
my ($auth, $admin) = map { session($_) } $authority, $shard;
my $superuser = $admin->query('SELECT current_user');
my $next = q{SELECT segid_next('t')};
my $shown = '';

$auth->query(q{CREATE ROLE shards LOGIN PASSWORD 'secret-right'; SELECT segid_create('t')});
unlink $authority->data_dir . '/pg_hba.conf';
$authority->append_conf('pg_hba.conf', "local all shards scram-sha-256\nlocal all all trust");
$authority->restart;
$auth = session($authority);

$admin->query(foreign_server('authority', $authority) . <<~'SQL');
	CREATE ROLE app LOGIN;
	CREATE ROLE guest LOGIN;
	GRANT EXECUTE ON FUNCTION segid_create TO app;
	SQL
my $app = session($shard, user => 'app');

# Empties the buffer too, so that the next call has to connect.
sub map_app
{
	my ($options) = @_;

	$admin->query("DROP USER MAPPING IF EXISTS FOR app SERVER authority; CREATE USER MAPPING FOR app SERVER authority OPTIONS ($options);
		SELECT segid_freeze('t'); SELECT segid_thaw('t')");
	return;
}

sub is_refused
{
	my ($cause, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	times_out($app, $next, $cause, $name);
	$shown .= $app->try_query("SET segid.claim_timeout = 1; $next; RESET segid.claim_timeout")->{stderr};
	$shown .= $admin->query("SELECT * FROM segid.$_") for qw(stats health);
	return;
}

my $create = q{SELECT segid_create('t', upstream => 'authority')};
fails_with($app, $create, '42501', qr/foreign server authority/, 'creating the tag needs USAGE on the server');
$admin->query('GRANT USAGE ON FOREIGN SERVER authority TO app');
$app->query($create);
is_refused(qr/user mapping not found/, q{the superuser's mapping is not borrowed});

map_app("user '$superuser'");
is_refused(qr/a password is required/, 'a mapping without a password is refused');
map_app("user '$superuser', password 'secret-unused'");
is_refused(qr/did not ask for a password/, 'so is one whose password the authority never checks');

my $passfile = $shard->basedir . '/pgpass';
append_to_file($passfile, "*:*:*:shards:secret-right\n");
chmod 0600, $passfile;
$admin->query("ALTER SERVER authority OPTIONS (ADD passfile '$passfile')");
map_app(q{user 'shards', password ''});
is_refused(qr/a password is required/, q{the server's password file is not lent});

map_app(q{user 'shards', password 'secret-wrong'});
is_refused(qr/password authentication failed for user "shards"/, 'a wrong password is reported');
map_app(q{user 'shards', password 'secret-right'});
is_refused(qr/permission denied for tag.*On the authority/s, q{the authority's own grants apply});
is($auth->query('SELECT issued FROM segid.stats'), 0, 'none of those got an ID');

$auth->query(q{SELECT segid_grant('t', 'shards')});
is($app->query($next), 1, 'a password and a grant are enough');

map_app(q{user 'shards', password 'secret-right'});
$app->query(q{SELECT segid_grant('t', 'guest')});
is(session($shard, user => 'guest')->query($next), 1001, q{a grantee draws through the owner's mapping});

$admin->query('REVOKE USAGE ON FOREIGN SERVER authority FROM app');
map_app(q{user 'shards', password 'secret-right'});
is_refused(qr/permission denied for foreign server/, 'revoking USAGE stops the next claim, even on an open connection');
$admin->query('GRANT USAGE ON FOREIGN SERVER authority TO app');

map_app("user '$superuser', password_required 'false'");
is($app->query($next), 2001, 'a superuser can waive the password');
fails_with($app, "SELECT segid_alter('t', owner => '$superuser')", '42501', 'the tag cannot be handed to a role with a better mapping');

$admin->query("ALTER DATABASE postgres OWNER TO app");
fails_with($app, "SELECT segid_alter('t', owner => '$superuser')", '42501', q{not even by the database's owner});
fails_with(
	$app, "INSERT INTO segid.tags (tag, mode, owner, start, step, max_step, max_value, cache, nodes, upstream)
		VALUES ('u', 'segment', '$superuser', 1, 1, 1, 9, 'none', 1, 'authority')",
	'42501', qr/privileges of role/, 'who cannot insert such a tag either');

# A wrapper without postgres_fdw's validator lets its users waive the password themselves.
$admin->query('CREATE FOREIGN DATA WRAPPER lax; GRANT USAGE ON FOREIGN DATA WRAPPER lax TO app');
$app->query(sprintf <<~'SQL', $authority->host, $authority->port, $superuser);
	CREATE SERVER lax FOREIGN DATA WRAPPER lax OPTIONS (host '%s', port '%d', dbname 'postgres');
	CREATE USER MAPPING FOR app SERVER lax OPTIONS (user '%s', password_required 'false');
	SELECT segid_drop('t');
	SELECT segid_create('t', upstream => 'lax');
	SELECT segid_freeze('t');
	SELECT segid_thaw('t');
	SQL
is_refused(qr/must use postgres_fdw/, 'a server of another wrapper is refused');

$shown .= $admin->query("SELECT * FROM $_") for qw(segid.tags segid.marks segid.status segid_metrics() pg_stat_activity);
$shown .= slurp_file($_->logfile) for $shard, $authority;
like($shown, qr/could not raise the mark.*Connection matched/s, 'both logs have failures in them');
unlike($shown, qr/secret-/, 'no password is in an error, a view or a log');

done_testing();
