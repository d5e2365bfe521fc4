# Counts and keys are dumped, restored and replicated, and only those who may dump them can read them.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my ($old, $new) = map { new_node($_, conf => 'wal_level = logical') } qw(old new);
my $dump = scratch_dir() . '/dump';
my $s = session($old);
my $OPEN = q{SELECT has_table_privilege('reader', 'segid.counter_numbers', 'SELECT'), has_table_privilege('reader', 'segid.prefix_keys', 'SELECT')};
my $STATE = q{SELECT segid_public('ord', 42); SELECT * FROM segid.counters ORDER BY 1, 2; SELECT * FROM invoices ORDER BY 1, 2};

$_->safe_psql('postgres', 'CREATE ROLE reader LOGIN; CREATE ROLE keeper LOGIN; CREATE ROLE backup LOGIN IN ROLE pg_read_all_data') for $old, $new;
sub dumps_as
{
	my ($role) = @_;
	return $old->run_log([ qw(pg_dump --schema=segid --extension=segid --file), $dump, '--username', $role, 'postgres' ]);
}
ok(dumps_as('reader'), 'while there is no secret, any role can dump');

# A reader that has the table open must not see the first key before it learns that it may not.
my $spy = session($old, user => 'reader');
$spy->query('BEGIN; PREPARE look AS TABLE segid.prefix_keys; EXECUTE look');
$s->query(q{LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0; SET auto_explain.log_nested_statements = on; SET auto_explain.log_verbose = on});
$s->start(q{SELECT segid_create_prefix('ord')});
ok(poll_wait($old, $s, 'Lock'), 'the first key waits for the readers of the empty table');
$spy->query('COMMIT');
$s->finish;
fails_with($spy, 'EXECUTE look', '42501', 'who then cannot read it');
my $key = $s->query(q{SELECT encode(key, 'hex') FROM segid.prefix_keys});
unlike($s->query(q{EXPLAIN (ANALYZE, VERBOSE) SELECT segid_public('ord', 1); RESET ALL}) . slurp_file($old->logfile), qr/$key/, 'no plan or log line has the key');

$s->query(q{SELECT segid_create_counter('invoice', gapless => true, format => 'I{id}'), segid_create_counter('loose'), segid_grant('ord', 'reader');
	CREATE TABLE invoices (tenant integer, number text, place integer, PRIMARY KEY (tenant, place));
	SELECT segid_number_column('invoices', 'number', 'invoice', 'tenant', at_commit => true), segid_number_column('invoices', 'place', 'loose');
	INSERT INTO invoices VALUES (1); INSERT INTO invoices VALUES (2); INSERT INTO invoices VALUES (1)});
ok(!dumps_as('reader'), 'a dump now fails rather than leave the secrets out');
ok(dumps_as('backup'), 'but not for pg_read_all_data');
my $state = $s->query($STATE);

my %RESTORES = (
	whole => [ [] ],
	bare => [ [qw(--no-privileges --jobs=2)] ],
	apart => [ [qw(--schema-only --no-privileges)], ['--data-only'] ],
	unguarded => [ [qw(--schema-only --no-privileges)], [qw(--data-only --disable-triggers)] ],
	owner => [ [qw(--username=keeper --no-owner --no-privileges --no-comments)] ]);
runs($old, qw(pg_dump --format=custom --file), $dump, 'postgres');
for my $name (sort keys %RESTORES)
{
	$new->safe_psql('postgres', "CREATE DATABASE $name OWNER keeper");
	$new->safe_psql($name, 'CREATE EXTENSION segid') if $name eq 'owner';
	runs($new, qw(pg_restore --exit-on-error --dbname), $name, @$_, $dump) for @{ $RESTORES{$name} };

	my $copy = session($new, db => $name);
	is($copy->query("$STATE; $OPEN"), "$state\nf|f", "restore $name: the same numbers and IDs, and the secrets are closed");
	is($copy->query('INSERT INTO invoices VALUES (1); SELECT max(number), max(place) FROM invoices'), 'I3|4', "restore $name: and counting goes on");
}

# Two writers that start at the same moment, in a database that has no secret yet.
sub both_succeed
{
	my ($name, $table, @writes) = @_;

	$new->safe_psql('postgres', "CREATE DATABASE $name");
	my ($gate, @writers) = map { session($new, db => $name) } 0 .. @writes;
	$gate->query("CREATE EXTENSION segid; BEGIN; LOCK TABLE segid.$table IN SHARE MODE");
	poll_wait($new, $writers[$_]->start($writes[$_]), 'Lock') or die 'it did not wait' for keys @writes;
	$gate->query('COMMIT');
	return join '', map { $_->finish->{stderr} } @writers;
}
is(both_succeed('prefixes', 'prefix_keys', map { "SELECT segid_create_prefix('$_')" } qw(one two)), '', 'the first two prefixes do not deadlock');
is( both_succeed('jobs', 'counter_numbers', q{INSERT INTO segid.counter_numbers VALUES ('c', '', '', 1)}, q{SELECT segid_create_counter('d')}),
	'', 'nor do the first count and the first counter, as in a parallel restore');

my ($counts, $rows) = map { session($new, db => 'apart') } 1, 2;
$counts->query(q{BEGIN; INSERT INTO segid.counter_numbers VALUES ('invoice', '7', '', 5)});
poll_wait($new, $rows->start(q{INSERT INTO invoices VALUES (8, 'I1', 1), (7, 'I1', 1)}), 'Lock') or die 'it did not wait';
is($counts->try_query(q{INSERT INTO segid.counter_numbers VALUES ('invoice', '8', '', 6); COMMIT})->{stderr} . $rows->finish->{stderr},
	'', 'nor loads of counts and of numbered rows, with their scopes in different orders');
is($rows->query(q{SELECT segid_number('invoice', 7), segid_number('invoice', 8)}), '6|7', 'and the counts hold');

my $copy = session($new, db => 'whole');
runs($new, qw(pg_restore --exit-on-error --data-only --schema=segid --dbname=whole), $dump);
is($copy->query(q{SELECT segid_number('invoice', 1), segid_number('loose')}), '4|5', 'an older dump lowers no count');

my $subscriber = session($new);
$s->query('CREATE PUBLICATION everything FOR ALL TABLES');
$subscriber->query(q{CREATE TABLE invoices (tenant integer, number text, place integer, PRIMARY KEY (tenant, place))});
$subscriber->query('CREATE SUBSCRIPTION copy CONNECTION ' . literal($old->connstr('postgres')) . ' PUBLICATION everything');
poll_sql($subscriber, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});
$s->query('INSERT INTO invoices VALUES (2); INSERT INTO invoices VALUES (3)');
poll_sql($subscriber, $STATE, $s->query($STATE));
is($subscriber->query($OPEN), 'f|f', 'a subscriber gets the same, and closes its tables too');
fails_with($subscriber, "SELECT segid_number('$_')", '55000', qr/on a subscriber/, "it does not count $_") for qw(invoice loose);
$subscriber->query('DROP SUBSCRIPTION copy');
is($subscriber->query(q{SELECT segid_number('invoice', 2), segid_number('loose')}), '3|6', 'until the cutover');

$old->backup('base');
my $standby = from_backup('standby', $old, 'base', has_streaming => 1);
$standby->start;
my $ID = q{SELECT segid_public('ord', 42), segid_parse('ord', segid_public('ord', 42))};
is(session($standby, user => 'reader')->query($ID), $s->query($ID), 'public IDs work on a standby');

done_testing();
