# A prefix's key is not lost to a plain drop, nor shown by a failed restore or subscription.  And a dump
# that is running when the first counter or prefix is created finishes.

use strict;
use warnings;
use IPC::Run;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => "wal_level = logical\ntrack_commit_timestamp = on\nwal_retrieve_retry_interval = 100ms");
my $dump = scratch_dir() . '/dump';
my $s = session($node);
my $PUBLIC = q{SELECT segid_public('ord', 1)};

# A new database with the extension, and a session in it.
sub database
{
	my ($name, $sql) = @_;

	$s->query("CREATE DATABASE $name");
	my $session = session($node, db => $name);
	$session->query('CREATE EXTENSION segid;' . ($sql // ''));
	return $session;
}

sub keeps_key
{
	my ($session, $name) = @_;
	return fails_with($session, 'DROP EXTENSION segid', '2BP01', qr/key of prefix "ord".*segid_forget/s, $name);
}

$s->query('CREATE ROLE installer SUPERUSER; CREATE ROLE reader LOGIN');
my $d = database('dropped', q{SELECT segid_create('t'), segid_create_counter('c');
	DROP EXTENSION segid; SET ROLE installer; CREATE EXTENSION segid; RESET ROLE; SELECT segid_create_prefix('ord')});
keeps_key($d, 'an extension with no key drops plainly, and one with a key does not');
fails_with($d, $_, '2BP01', qr/key of prefix/, "nor with $_")
  for 'DROP EXTENSION IF EXISTS missing, segid', 'DROP OWNED BY reader, installer', 'DO $$ BEGIN DROP EXTENSION segid; END $$',
  'BEGIN; SET LOCAL session_replication_role = replica; DROP EXTENSION segid';
$d->query('ROLLBACK');
is($d->try_query('DROP OWNED BY reader; CREATE EXTENSION tcn; DROP EXTENSION tcn')->{sqlstate}, '00000', 'other drops go through');
fails_with(session($node, db => 'dropped', user => 'reader'), 'DROP EXTENSION segid', '42501', 'a stranger is refused as before');
$d->query('ALTER EVENT TRIGGER segid_guard_drop DISABLE');
mends($d, 'guard_disabled|warning|', qr/segid_guard_drop/, 'health reports a disabled guard');
$d->query(q{SELECT segid_drop('ord')});
keeps_key($d, "a dropped prefix's key is kept too");
is($d->try_query('BEGIN; DROP EXTENSION segid CASCADE; ROLLBACK; BEGIN; DROP OWNED BY installer CASCADE; ROLLBACK')->{sqlstate}, '00000', 'CASCADE drops it');
is($d->try_query(q{SELECT segid_forget('ord'); BEGIN; DROP EXTENSION segid; ROLLBACK})->{sqlstate}, '00000', 'as does a plain drop once it is forgotten');

my $creator = session($node, db => 'dropped');
$creator->query(q{BEGIN; SELECT segid_create_prefix('ord')});
poll_wait($node, $d->start('DROP EXTENSION segid'), 'Lock') or die 'it did not wait';
$creator->query('COMMIT');
is($d->finish->{sqlstate}, '2BP01', 'a key that is committed while the drop waits counts');

$s->query(q{SELECT segid_create_prefix('ord'); CREATE PUBLICATION keys FOR TABLE segid.prefixes, segid.prefix_keys});
my $public = $s->query($PUBLIC);

# Only its start, since some messages cut a long value short.
my $key = $s->query(q{SELECT left(encode(key, 'hex'), 16) FROM segid.prefix_keys});
my $restored = database('restored');
runs($node, qw(pg_dump --format=custom --file), $dump, 'postgres');
runs($node, qw(pg_restore --exit-on-error --dbname=restored), $dump);
keeps_key($restored, 'a restored key is kept');

# The dump has neither of the later prefixes, and another key for ord.
my $LATER = q{SELECT segid_create_prefix('later'); SELECT segid_public('later', 1)};
my $later = $restored->query($LATER);
$restored->query(q{SELECT segid_drop('ord'); SELECT segid_forget('ord'); SELECT segid_create_prefix('ord'), segid_create_prefix('unwanted')});
runs($node, qw(pg_restore --clean --dbname=restored), $_, $dump) for qw(--single-transaction --jobs=2);
is($restored->query($PUBLIC), $public, "a restore with --clean brings the dump's keys");
is($restored->query($LATER), $later, 'and keeps one that the dump lacks, for a new prefix of that name');
$restored->query(q{SELECT segid_forget('unwanted')});
is($restored->query('SELECT prefix FROM segid.prefix_keys ORDER BY 1'), "later\nord", 'or until it is forgotten');

# The restore ends after its DROP, or the session is an application's that has a dump's settings.
my $AS_DUMP = q{SELECT set_config('search_path', '', false); SET check_function_bodies = off; SET row_security = off;};
my $interrupted = database('interrupted', q{SELECT segid_create_prefix('ord'); ALTER DEFAULT PRIVILEGES FOR ROLE installer, CURRENT_USER GRANT ALL ON TABLES TO reader;
	ALTER DEFAULT PRIVILEGES FOR ROLE installer, CURRENT_USER GRANT ALL ON SCHEMAS TO reader; CREATE PUBLICATION everything FOR ALL TABLES;
	CREATE ROLE keeper LOGIN; ALTER DATABASE interrupted OWNER TO keeper; CREATE ROLE backup LOGIN; GRANT SELECT ON segid.prefix_keys TO backup});
my $dumps = sub { join ' ', grep { run_log([ 'pg_dump', "--username=$_", '--file', "$dump.kept", $node->connstr('interrupted') ]) } qw(keeper backup reader) };
is($dumps->(), 'keeper backup', 'the roles that may read the keys can dump');
my $given_out = $interrupted->query($PUBLIC);
$interrupted->query(qq{$AS_DUMP BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1});
$node->safe_psql('interrupted', q{SELECT segid_create_prefix('unseen')});
fails_with($interrupted, 'DROP EXTENSION segid', '40001', 'a key that the snapshot lacks is not left behind');
$interrupted->query(q{ROLLBACK; SELECT pg_create_logical_replication_slot('watch', 'pgoutput')});
like($interrupted->try_query('SET ROLE installer; DROP EXTENSION segid')->{stderr}, qr/NOTICE:.*kept in table segid_kept/, 'a drop with those settings says where the keys are');
$interrupted->quit;
$interrupted = session($node, db => 'interrupted');
is($interrupted->query(q{SELECT has_table_privilege('reader', oid, 'SELECT'), relpersistence FROM pg_class WHERE relname = 'prefix_keys'}), 'f|p', 'they are secret there, and durable');
is($dumps->(), 'keeper backup', 'the same roles can dump');
fails_with(session($node, db => 'interrupted', user => 'reader'), 'CREATE TABLE segid_kept.in_the_way ()', '42501', 'nobody can put anything beside them');
is( $interrupted->query(q{SELECT count(*) FROM pg_logical_slot_get_binary_changes('watch', NULL, NULL, 'proto_version', '1', 'publication_names', 'everything')
		WHERE get_byte(data, 0) = ascii('I'); SELECT pg_drop_replication_slot('watch')}) =~ s/\s//gr, 0, 'and not published');
runs($node, qw(pg_dump --schema=segid_kept --file), "$dump.kept", 'interrupted');
$interrupted->query('DROP OWNED BY installer; ALTER SCHEMA segid_kept OWNER TO reader');
fails_with($interrupted, 'CREATE EXTENSION segid', '42501', qr/segid_kept/, "an ordinary role's table is not taken for them");
is($interrupted->query(q{ALTER SCHEMA segid_kept OWNER TO installer; CREATE EXTENSION segid; SELECT FROM segid_create_prefix('ord');} . $PUBLIC), $given_out, 'another session gets them back');
is($interrupted->query(q{SELECT to_regnamespace('segid_kept')}), '', 'and no copy is left');

# A dump that was made meanwhile brings the table to a database that has the extension.
my $both = database('both_kinds', q{SELECT segid_create_prefix('ord'), segid_create_prefix('own')});
$node->safe_psql('both_kinds', "\\i $dump.kept");
fails_with($both, "$AS_DUMP DROP EXTENSION segid", '55000', qr/"ord" has another key/, 'a restore does not choose between two keys of one prefix');
is( $both->query(q{SELECT FROM public.segid_drop('ord'); SELECT FROM public.segid_forget('ord'); DROP EXTENSION segid; CREATE EXTENSION segid SCHEMA public;
		SELECT string_agg(prefix, ' ' ORDER BY prefix) FROM segid.prefix_keys}), '~ord ~own ~unseen', 'and otherwise keeps those of both tables');

# Loads a dump of the data into a database in which the prefix has another key.  Returns the errors.
my $other = database('other', q{SELECT segid_create_prefix('ord')});
sub load
{
	my (@options) = @_;

	runs($node, qw(pg_dump --data-only --file), $dump, @options, 'postgres');
	return ($node->psql('other', "\\set VERBOSITY verbose\n\\i $dump", on_error_stop => 0))[2];
}
my %errors = (copy => load(), inserts => load('--inserts'), unguarded => load('--disable-triggers'));
like($errors{$_}, qr/has another key|prefix_keys_pkey/, "a restore ($_) of another key fails") for sort keys %errors;
unlike(join('', values %errors), qr/$key/, 'and no error has the key');
unlike($other->try_query("INSERT INTO segid.prefix_keys VALUES ($_)")->{stderr}, qr/\A\z|0123abcd/, "nor has the error for the row $_")
  for q{'new', '\x0123abcd'}, q{NULL, '\x0123abcd0123abcd0123abcd0123abcd'};

# Both fail before any trigger runs, and the COPY is the first statement of its connection.
$node->psql('other', "COPY segid.prefix_keys FROM stdin;\nnew\t\\\\x$key\textra\n\\.\n");
$other->try_query("INSERT INTO segid.prefix_keys VALUES ('new', '\\x$key', 'extra')");
like(slurp_file($node->logfile), qr/extra data after.*more expressions.*VALUES [(]'new', '\\x[*]+'/s, 'a damaged line and a failed INSERT are logged');
unlike(slurp_file($node->logfile), qr/$key/, 'without the key');

# In each of these a new connection meets the key before it has written anything.
$s->query('CREATE TABLE stops_a_second_restore ()');
runs($node, qw(pg_dump --inserts --file), "$dump.whole", 'postgres');
runs($node, qw(pg_dump --inserts --data-only --table=segid.prefix_keys --file), "$dump.hex", 'postgres');
{
	local $ENV{PGOPTIONS} = '-c bytea_output=escape';
	runs($node, qw(pg_dump --inserts --data-only --table=segid.prefix_keys --file), "$dump.escaped", 'postgres');
}
my ($escaped) = slurp_file("$dump.escaped") =~ /VALUES [(]'ord', '(.{16})/ or die 'no key in the dump';
for my $case (
	[ 'permission denied', "SET ROLE reader;\n\\i $dump.hex" ],
	[ 'permission denied', "SET ROLE reader;\n\\i $dump.escaped" ],
	[ 'read-only', "SET default_transaction_read_only = on;\n\\i $dump.hex" ],
	[ 'is aborted', "BEGIN;\n\\i $dump.whole" ])
{
	my ($error, $script) = @$case;
	my $start = -s $node->logfile;

	$node->psql('postgres', $script, on_error_stop => 0);
	my $log = slurp_file($node->logfile, $start);
	ok($log =~ /$error.*INSERT INTO segid.prefix_keys/s && $log !~ /$key|\Q$escaped\E/, "an INSERT is logged without its key: $error") or diag($log);
}

sub subscribe
{
	my ($session, $name) = @_;

	$s->query("SELECT pg_create_logical_replication_slot('$name', 'pgoutput')");
	return $session->query("CREATE SUBSCRIPTION $name CONNECTION ${\ literal($node->connstr('postgres'))} PUBLICATION keys WITH (create_slot = false, disable_on_error = true)");
}
$other->query('ALTER TABLE segid.prefix_keys ENABLE ALWAYS TRIGGER guard; ALTER TABLE segid.prefixes ENABLE ALWAYS TRIGGER guard');
my $subscriber = database('subscriber');
my $log_start = -s $node->logfile;
subscribe($subscriber, 'good');
subscribe($other, 'bad');
poll_sql($other, q{SELECT NOT subenabled FROM pg_subscription WHERE subname = 'bad'});
like(slurp_file($node->logfile, $log_start), qr/has another key/, "a subscription's first copy of another key fails");
poll_sql($subscriber, 'SELECT count(*) = 1 FROM segid.prefix_keys');
keeps_key($subscriber, "a subscriber's key is kept");

# To PostgreSQL 18 this is a conflict, since the row came with the first copy.  A new worker meets it, which
# has run none of segid's triggers.
$s->query(q{SELECT segid_drop('ord')});
poll_sql($subscriber, 'SELECT count(*) = 0 FROM segid.prefixes');
$subscriber->query(q{SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_subscription WHERE subname = 'good'});
$s->query(q{SELECT segid_forget('ord')});
poll_sql($subscriber, 'SELECT count(*) = 0 FROM segid.prefix_keys');
is($subscriber->try_query('DROP SUBSCRIPTION good')->{sqlstate} . $subscriber->try_query('DROP EXTENSION segid')->{sqlstate}, '00000' x 2, 'until the publisher forgets it');
unlike(slurp_file($node->logfile), qr/$key/, 'the log has no key');

# Each dump stops in the middle of table big, since nothing reads its output.
for my $case ([ counter => 'pg_dump' ], [ prefix => 'nightly' ])
{
	my ($kind, $application) = @$case;
	my $admin = database("first_$kind", 'CREATE TABLE big AS SELECT md5(n::text) FROM generate_series(1, 50000) n; GRANT SELECT ON big TO reader');
	my $bystander = session($node, db => "first_$kind", user => 'reader');
	my ($output, $errors) = ('', '');
	local $ENV{PGAPPNAME} = $application;

	$bystander->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	my $running = IPC::Run::start([ qw(pg_dump --username=reader), $node->connstr("first_$kind") ], '>', \$output, '2>', \$errors);
	poll_sql($s, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE query LIKE 'COPY public.big%'});
	$admin->start("SELECT segid_create_$kind('first')");
	poll_wait($node, $admin, 'virtualxid');
	ok($running->finish, "a dump named $application that is running at the first $kind finishes") or diag($errors);
	like($admin->finish->{stderr}, qr/NOTICE:.*waiting for the dump/, 'the call says that it waits, and does not wait for other transactions');
}

my $migration = database('migrated', 'CREATE TABLE orders ()');
$migration->query('BEGIN; ALTER TABLE orders ADD id bigint');
my $blocked = IPC::Run::start([ 'pg_dump', '--file', $dump, $node->connstr('migrated') ]);
poll_sql($s, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = 'migrated' AND wait_event = 'relation'});
is($migration->try_query(q{SELECT segid_create_prefix('ord'); COMMIT})->{sqlstate}, '00000', 'a dump that waits for the migration is not waited for');
ok($blocked->finish, 'and finishes after it');

done_testing();
