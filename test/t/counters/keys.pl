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
mends($d, 'guard_disabled|warning|', qr/could erase keys/, 'health reports a disabled guard');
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
