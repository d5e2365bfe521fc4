# segid.health is empty when all is well, and each problem goes when its advice is run.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => "wal_level = logical\nsegid.health_ignore = 'cannot_leap'");
my $s = session($node);

is(problems($s), '', 'a new installation is healthy');
is( $s->query(
		q{BEGIN;
		DO $$ BEGIN PERFORM segid_create('t'); END $$;
		CREATE TABLE t (id integer PRIMARY KEY DEFAULT segid_next('t'));
		INSERT INTO t SELECT FROM generate_series(1, 5000);
		SELECT * FROM segid.health;
		COMMIT}),
	'',
	'so is a migration that has not committed');
$s->query('INSERT INTO t SELECT FROM generate_series(1, 20000)');
is(problems($s), '', 'and an integer column just after a bulk load');

# Restores
$s->query('CREATE DATABASE copy TEMPLATE postgres');
my $copy = session($node, db => 'copy');
$copy->query('ALTER TABLE t ALTER id TYPE bigint');
mends($copy, 'restored|warning|t', qr/will leap/, 'a copy that has yet to draw');
$copy->query('UPDATE segid.marks SET system_id = 2');
$copy->query(qq{\\set highest_issued 900000\nSELECT segid_next('t')});
mends($copy, 'restored|warning|t', qr/after a restore/, 'a copy that has drawn');
$copy->query(q{SET segid.hold_after = 'restore'; UPDATE segid.marks SET system_id = 1});
mends($copy, 'held|critical|t', qr/held at \d+ after a restore/, 'a held tag');

# Stopped tags. The name shows that advice quotes what users wrote.
my $odd = q{it's 100%s \\ "odd"; --};
$s->query(qq{SELECT segid_create(\$\$$odd\$\$); SELECT segid_freeze(\$\$$odd\$\$)});
mends($s, "frozen|warning|$odd", qr/frozen at 0/, 'a frozen tag');

$s->query(
	q{SELECT segid_create('lost');
	ALTER TABLE segid.marks DISABLE TRIGGER guard;
	DELETE FROM segid.marks WHERE tag = 'lost';
	ALTER TABLE segid.marks ENABLE ALWAYS TRIGGER guard});
fails_with($s, advice($s), '42601', 'advice that needs a value does not run without one');
$s->query('\set highest_issued 7000');
mends($s, 'no_mark|critical|lost', qr/no mark/, 'a tag with no mark');
is($s->query(q{SELECT segid_next('lost')}), 7001, 'and it goes on above the value given');

$s->query(q{SELECT segid_create('striped', nodes => 4); SELECT segid_create_snowflake('flake')});
$s->query('\set node 7');
is(problems($s), "no_node|critical|flake\nno_node|critical|striped", 'tags that need segid.node');
is($s->query(q{SELECT state FROM segid.status WHERE tag = 'flake'}), 'no node', 'show it in their state too');
$s->query(advice($s));
poll_sql($s, 'SHOW segid.node', 7);
$s->query('\set node 1');
mends($s, 'no_node|critical|striped', qr/from 0 to 3, and segid.node gives 7/, 'a node number out of range');

# Roles
$s->query(
	q{CREATE ROLE "Gone"; CREATE ROLE "O'Gone";
	SELECT segid_alter('t', owner => 'Gone'), segid_grant('t', 'O''Gone'), segid_grant('t', 'public')});
is(problems($s), '', 'roles that exist, and public, are no problem');
$s->query('DROP ROLE "Gone"');
mends($s, 'missing_owner|warning|t', qr/"Gone"/, 'a dropped owner');
$s->query(q{DROP ROLE "O'Gone"});
mends($s, 'missing_grantee|warning|t', qr/"O'Gone"/, 'a dropped grantee');

# Guards
$s->query('ALTER TABLE segid.marks DISABLE TRIGGER guard_truncate');
mends($s, 'guard_disabled|critical|', qr/segid.marks are disabled: guard_truncate$/, 'a disabled guard');
$s->query('ALTER TABLE segid.tags ENABLE REPLICA TRIGGER written');
mends($s, 'guard_disabled|critical|', qr/segid.tags are disabled/, 'a guard for replicas only');
$s->query("ALTER TABLE segid.$_ ENABLE TRIGGER ALL") for qw(marks tags grants nodes);
mends($s, join("\n", ('guard_disabled|warning|') x 4), qr/replicated rows/, 'guards as --disable-triggers leaves them');
my $triggers = q{SELECT pg_get_triggerdef(oid), tgenabled FROM pg_trigger ORDER BY 1};
my $installed = $s->query($triggers);
$s->query('DROP TRIGGER guard ON segid.marks; DROP TRIGGER written ON segid.grants');
mends($s, "guard_missing|critical|\nguard_missing|critical|", qr/guard on segid.marks was dropped/, 'dropped guards');
is($s->query($triggers), $installed, 'which come back as they were installed');
my $events = q{SELECT evtname, evtevent, evtfoid, evtenabled, evttags, (SELECT count(*) FROM pg_depend WHERE objid = e.oid) FROM pg_event_trigger e ORDER BY 1};
$installed = $s->query($events);
$s->query('ALTER EVENT TRIGGER segid_table_linked DISABLE; ALTER EVENT TRIGGER segid_subscription_ending ENABLE');
mends($s, "guard_disabled|warning|\nguard_disabled|warning|", qr/event trigger segid_subscription_ending/, 'event triggers that do not fire when they should');
$s->query('ALTER EXTENSION segid DROP EVENT TRIGGER segid_horizon_after; DROP EVENT TRIGGER segid_horizon_after');
mends($s, 'guard_missing|warning|', qr/event trigger segid_horizon_after was dropped/, 'a dropped event trigger');
is($s->query($events), $installed, 'which come back as they were installed too');

# A restore can pair a definition with the mark of another.
$s->query(q{SELECT segid_create('reshaped'), segid_next('reshaped')});
$s->query(q{UPDATE segid.marks SET shape = 'striped nodes=2' WHERE tag = 'reshaped'});
mends($s, 'wrong_shape|critical|reshaped', qr/"striped nodes=2"/, 'a mode that differs from the mark');
$s->query(q{SELECT segid_create('grown'), segid_next('grown'); SELECT segid_drop('grown'); SELECT segid_create_snowflake('grown')});
is(problems($s), '', 'a change of mode that is safe is no problem');

# Publications
$s->query(
	q{CREATE TABLE plain (id bigint); CREATE TABLE shared (id bigint DEFAULT segid_next('striped'));
	CREATE PUBLICATION everything FOR ALL TABLES;
	CREATE PUBLICATION unrelated FOR TABLE plain, shared;
	CREATE PUBLICATION schemas FOR TABLES IN SCHEMA public, segid});
is(problems($s), '', 'publications that have the marks, or need none');
$s->query('CREATE PUBLICATION "By Table" FOR TABLE t');
mends($s, 'marks_unpublished|warning|', qr/"By Table" carries public.t /, 'a published table');
$s->query('CREATE PUBLICATION by_schema FOR TABLES IN SCHEMA public');
mends($s, 'marks_unpublished|warning|', qr/by_schema/, 'a published schema');
$s->query(q{CREATE PUBLICATION inserts FOR ALL TABLES WITH (publish = 'insert')});
mends($s, 'marks_unpublished|warning|', qr/inserts carries .* without the updates of segid.marks/, 'a publication without updates');

$s->query(q{CREATE PUBLICATION marks FOR TABLE segid.marks; SELECT pg_create_logical_replication_slot('marks', 'pgoutput')});
$copy->query(
	'CREATE SUBSCRIPTION marks CONNECTION $$' . $node->connstr('postgres') . '$$ PUBLICATION marks WITH (create_slot = false)');
poll_sql($copy, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});
is(problems($copy), '', 'a subscriber is healthy, although its marks come from elsewhere');
$copy->query('DROP SUBSCRIPTION marks');
is(problems($copy), 'held|critical|t', 'until it is on its own');

# Running out
$s->query(q{SELECT segid_create('capped', start => 1000001, max_value => 1001000); SELECT segid_advance('capped', 1000700)});
is(problems($s), '', 'a narrow range counts from its start');
$s->query(q{SELECT segid_advance('capped', 1000800)});
is(problems($s), 'running_out|warning|capped', 'a warning at 80% of max_value');
$s->query(q{SELECT segid_next('capped') FROM generate_series(1, 100)});
like($s->query('SELECT problem FROM segid.health'), qr/90% used, with 100 IDs left \(\d+ \w+ at the current rate\)/, 'with the time left');
$s->query(q{SELECT segid_next('capped') FROM generate_series(1, 100)});
mends($s, 'running_out|critical|capped', qr/no IDs left: max_value is 1001000/, 'an exhausted tag');

$s->query(
	q{SELECT segid_create('int', start => 2000000000, max_value => 2147483647);
	CREATE TABLE "Parts" ("I d" integer DEFAULT segid_next('int'), kind text) PARTITION BY LIST (kind);
	CREATE TABLE "A part" PARTITION OF "Parts" DEFAULT});
mends($s, 'running_out|warning|int', qr/93% used.*public."Parts"."I d" holds at most 2147483647/, 'an integer column that starts high');
$s->query(
	q{SELECT segid_create('small'); SELECT segid_advance('small', 32000);
	CREATE DOMAIN small AS smallint DEFAULT segid_next('small'); CREATE TABLE smalls (id small)});
mends($s, 'running_out|critical|small', qr/at most 32767/, 'a smallint domain under a tag with no limit');
is($s->query('INSERT INTO smalls DEFAULT VALUES RETURNING id'), 32001, 'which keeps its default');
$s->query(q{SELECT segid_create('end'); SELECT segid_advance('end', 9223372036854775807)});
mends($s, 'running_out|critical|end', qr/no IDs left/, 'the end of bigint');

# 2^41 ms are 25,451.7 days.
$s->query(q{SELECT segid_create_snowflake('js', now() - 25421 * interval '24 h', 4, 8, max_value => 9007199254740991)});
mends($s, 'epoch_ending|critical|js', qr/epoch has 31 days left/, 'an epoch that max_value ends');
$s->query(qq{\\set new_tag young\n\\set above_every_id 9100000000000000000});
$s->query(q{SELECT segid_create_snowflake('old', now() - 24851 * interval '24 h')});
mends($s, 'epoch_ending|warning|old', qr/epoch has 601 days left/, 'an epoch that fills a bigint');

done_testing();
