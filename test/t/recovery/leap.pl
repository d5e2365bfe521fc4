# With nothing set up, a restored tag leaps past every ID that was lost, or stops if it cannot.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $LINE = 3e13;    # The line of a tag that starts at 1 has been above this since the release.
my $STEP = 'step => 10, max_step => 10';
my $dir = scratch_dir();
my $node = new_node('main', extension => 0, conf => 'segid.node = 1');
my $admin = session($node);
my %ids = map { $_ => recorder() } qw(plain striped ranged);

# Draws more than any backup has claimed, and checks that all of it is new.
sub goes_on
{
	my ($s, $event) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is_above($ids{$_}, draw($s, $_, 50), "$event: tag $_ goes on above all earlier IDs") for sort keys %ids;
	return;
}

sub restored
{
	my ($database, @command) = @_;

	$admin->query("CREATE DATABASE $database");
	runs($node, @command, '-d', $database);
	return session($node, db => $database);
}

sub mark
{
	my ($s, $tag) = @_;
	return $s->query("SELECT max_id FROM segid.marks WHERE tag = '$tag'");
}

$admin->query('CREATE DATABASE app');
my $s = session($node, db => 'app');
$s->query(qq{CREATE EXTENSION segid;
	SELECT segid_create('plain', $STEP), segid_create('striped', $STEP, nodes => 3), segid_create('idle'), segid_create('dropped'),
		segid_create('ranged', $STEP, start => 1::bigint << 48, max_value => (2::bigint << 48) - 1),
		segid_create('column'), segid_create('referred'), segid_create('parted'), segid_drop('dropped');
	CREATE TABLE narrow (id integer DEFAULT segid_next('column'));
	CREATE TABLE parent (id bigint PRIMARY KEY DEFAULT segid_next('referred'));
	CREATE TABLE child (parent integer REFERENCES parent);
	CREATE TABLE parted (id bigint DEFAULT segid_next('parted')) PARTITION BY RANGE (id)});
like($s->try_query(q{SELECT segid_create('small', max_value => 1000000)})->{stderr},
	qr/NOTICE.*will stop after a restore.*fence/s, 'the creator of a narrow tag is told that it would stop');
like($s->try_query(q{CREATE TABLE adopted (id bigserial) PARTITION BY RANGE (id); SELECT segid_adopt('adopted', 'id')})->{stderr},
	qr/NOTICE.*will stop after a restore.*partitioned/s, 'and so is whoever adopts the key of a partitioned table');
is($s->query(q{SELECT string_agg(tag, ' ' ORDER BY tag) FROM segid.status GROUP BY after_restore ORDER BY after_restore}),
	"idle plain ranged striped\nadopted_id column parted referred small", 'segid.status tells those that leap from those that stop');
like($s->query(q{SELECT problem FROM segid.health WHERE code = 'cannot_leap'}), qr/\A5 tags[^\n]*\z/, 'and health has one row for the latter');

$ids{$_}->add(draw($s, $_, 50)) for keys %ids;
$node->stop('immediate');
$node->start;
($admin, $s) = map { session($node, db => $_) } qw(postgres app);
goes_on($s, 'a crash');
cmp_ok($ids{plain}->max, '<', 1000, 'which causes no leap');

runs($node, qw(pg_dump --no-sync -d app -f), "$dir/plain.sql");
runs($node, qw(pg_dump --no-sync -Fd -j2 -d app -f), "$dir/parallel");
$s->quit;
$admin->query("CREATE DATABASE $_ TEMPLATE app") for qw(copy vouched advanced reserved held never frozen released);
$node->backup('base');
$node->stop;
system_or_bail('cp', '-RPp', $node->data_dir, $node->backup_dir . '/files');
$node->start;
($admin, $s) = map { session($node, db => $_) } qw(postgres app);
goes_on($s, 'a restart');
my $before_leaps = $ids{plain}->max;

my $log_start = -s $node->logfile;
$s = restored('from_text', qw(psql -Xq -v ON_ERROR_STOP=1 -f), "$dir/plain.sql");
like($s->query(q{SELECT problem FROM segid.health WHERE code = 'restored'}), qr/will leap/, 'health says that a leap is coming');
goes_on($s, 'a plain dump');
cmp_ok($ids{plain}->max, '<', 2**53, 'the IDs are exact in JavaScript');
is($ids{striped}->max % 3, 1, 'a striped tag stays in its stripe');
is(scalar(() = slurp_file($node->logfile, $log_start) =~ /segid leaps after a restore/g), 1, 'the leap is logged once');
cmp_ok(mark($s, 'idle'), '>', $LINE, 'an idle tag leaps with the first');
fails_with($s, draw_sql($_), '55000', qr/too small to leap.*HINT.*segid_resume/s, "tag $_ stops") for qw(small column referred);
fails_with($s, draw_sql('parted'), '55000', qr/partitioned by ranges/, 'and so does one with a partitioned table');
fails_with($s, q{SELECT segid_advance('small', 5), segid_reserve('small', 5)}, '55000', qr/is held/, 'an advance does not end that');
is($s->query(q{SELECT action FROM segid_leap('small')}), 'skipped', 'and neither does segid_leap');
cmp_ok($s->query(q{SELECT segid_create('dropped'); SELECT segid_next('dropped')}), '>', $LINE, 'a dropped tag leaps when it comes back');
cmp_ok($s->query(q{ALTER TABLE narrow ALTER id TYPE bigint; SELECT segid_next('column')}), '>', $LINE, 'a stopped one leaps once it is widened');
like($s->query(q{SELECT problem FROM segid.health WHERE code = 'restored'}), qr/with a leap/, 'health shows the leap');
$s->query('SELECT segid_resume()');
is(problems($s), 'held|critical|', 'until a plain segid_resume, which releases no tag');
is($s->query(q{SELECT FROM segid_resume('referred', past => 70); SELECT segid_next('referred')}), 71, 'one with a value does');

$s->quit;
$admin->query('CREATE DATABASE nested TEMPLATE from_text');
$s = session($node, db => 'nested');
$s->query('SELECT segid_resume(nothing_lost => true)');
fails_with($s, draw_sql('small'), '55000', qr/is held/, 'that nothing was lost in a later event does not release a tag that was stopped');
is($s->query(q{SELECT FROM segid_resume('small', past => 90); SELECT segid_next('small')}), 91, 'unless it is named');

goes_on(restored('from_folder', qw(pg_restore -j2 --exit-on-error), "$dir/parallel"), 'a parallel restore of an older dump');
$admin->query('CREATE DATABASE one_transaction');
is_above($ids{plain},
	session($node, db => 'one_transaction')->query("BEGIN;\n\\o /dev/null\n\\i $dir/plain.sql\n\\o\nSELECT public.segid_next('plain') FROM generate_series(1, 50); COMMIT"),
	'the restoring transaction itself leaps');

# The second copy follows the first at once, while that one has drawn all that its line allows.
$s = session($node, db => 'reserved');
my $next = session($node, db => 'copy');
my ($first, $last) = split /[|]/, $s->query(q{SELECT * FROM segid_reserve('plain', 200000)});
is_above($ids{plain}, "$first\n$last", 'a reserve leaps too, and waits for the line');
goes_on($next, 'a template copy within a second of that leap');
fails_with($next, q{SELECT segid_reserve('plain', 500000000)}, '55P03', qr/will have enough at 20/, 'a reserve that does not fit says when it will');
is_above($ids{plain}, draw($next, 'plain', 50), 'and holds up no other call');

$s = session($node, db => 'advanced');
$s->query(q{SELECT segid_advance('plain', 1)});
cmp_ok(mark($s, 'plain'), '>', $ids{plain}->max, 'an advance leaps first');
cmp_ok($s->query(q{SELECT segid_advance('plain', 1e15::bigint); SELECT first_id FROM segid_reserve('plain', 100000000)}), '==', 1e15 + 1,
	'one above the line moves the line');
cmp_ok(session($node, db => 'frozen')->query(q{SELECT segid_freeze('plain')}), '>', $ids{plain}->max, 'a freeze leaps first');
cmp_ok(session($node, db => 'released')->query(q{CREATE TABLE t (id bigint DEFAULT segid_next('plain'));
	SELECT FROM segid_release('t', 'id'); INSERT INTO t DEFAULT VALUES RETURNING id}), '>', $ids{plain}->max, 'and so does a release');

$s = session($node, db => 'vouched');
$s->query('SELECT segid_resume(margin => 1000)');
cmp_ok(draw($s, 'plain'), '<', 2000, 'there is no leap after segid_resume has vouched');
$s->query(q{CREATE TABLE t AS SELECT segid_next('plain') AS id; ALTER TABLE t ALTER id SET DEFAULT segid_next('plain')});
is($s->query('SELECT count(*) FROM segid_leap()'), 0, 'not even with segid_leap');
is_above($ids{plain}, $s->query(q{SELECT FROM segid_leap('plain'); INSERT INTO t DEFAULT VALUES RETURNING id}), 'unless the tag is named, as after a disk snapshot');
is($s->query(q{SELECT FROM segid_drop('plain', force => true); SELECT FROM segid_forget('plain');
	SELECT FROM segid_create('plain', max_value => 1e13::bigint); SELECT segid_next('plain') - min(id) FROM t}), 1, 'the manual has the way back from a leap');

$admin->query(q{ALTER DATABASE never SET segid.leap_after = 'never'; ALTER DATABASE held SET segid.hold_after = 'restore'});
$s = session($node, db => 'never');
is($s->query('SELECT DISTINCT after_restore FROM segid.status'), 'repeat', 'with segid.leap_after = never, segid.status warns of repeats');
cmp_ok(draw($s, 'plain'), '<', $before_leaps, 'and IDs do repeat');

$s = session($node, db => 'held');
fails_with($s, q{SELECT segid_advance('plain', 1), segid_next('plain')}, '55000', qr/is held.*segid_leap/s, 'a hold comes first, and outlasts an advance');
is($s->query(q{SELECT action, past > 3e13 FROM segid_leap('plain', dry_run => true)}) . $s->query(q{SELECT state FROM segid.status WHERE tag = 'plain'}),
	'would leap|theld', 'and a dry run');
is($s->query(q{SELECT FROM segid_freeze('idle'); SELECT string_agg(tag, ' ') FROM segid_leap() WHERE action = 'leapt'}),
	'plain ranged striped', 'segid_leap takes the tags that can leap and are not frozen');
goes_on($s, 'segid_leap');
$node->stop;

for my $case ([ 'a copy of the files', 'files' ], [ 'a base backup', 'base' ], [ 'a base backup with recovery.signal', 'base', 'recovery' ],
	[ 'an asynchronous failover', 'base', 'standby' ])
{
	my ($event, $backup, $signal) = @$case;
	my $copy = from_backup($signal // $backup, $node, $backup);

	$copy->append_conf('postgresql.conf', q{restore_command = 'false'});
	append_to_file($copy->data_dir . "/$signal.signal", '') if $signal;
	$copy->start;
	if (($signal // '') eq 'standby')
	{
		unlike(problems(session($copy, db => 'app')), qr/restored|held/, 'a standby is not taken for a restore');
		$copy->promote;
	}
	poll_sql($copy, 'SELECT NOT pg_is_in_recovery()');
	$s = session($copy, db => 'app');
	goes_on($s, $event);
	like($s->query(q{SELECT problem FROM segid.health WHERE code = 'restored'}), $signal ? qr/recovery, with a leap/ : qr/restore, with a leap/, "$event: health says so");
	$copy->stop('immediate');
}

my $synchronous = from_backup('synchronous', $node, 'base');
$synchronous->append_conf('postgresql.conf', q{segid.leap_after = 'restore'});
$synchronous->set_standby_mode;
$synchronous->start;
$synchronous->promote;
cmp_ok(draw(session($synchronous, db => 'app'), $_), '<', 1000, "segid.leap_after = restore lets tag $_ through a failover") for qw(plain small);

# The first promotion has lost IDs, and the second none. No tag is used between them.
my $twice = from_backup('twice', $node, 'base');
for (1, 2)
{
	$twice->stop if $_ == 2;
	$twice->set_standby_mode;
	$twice->start;
	$twice->promote;
}
$s = session($twice, db => 'app');
fails_with($s, draw_sql('small'), '55000', 'a narrow tag stops after two failovers');
$s->query('SELECT segid_resume(nothing_lost => true)');
goes_on($s, 'nothing_lost speaks only for the second of two failovers');
fails_with($s, draw_sql('small'), '55000', 'so the narrow tag is still stopped');

$ids{$_}->is_unique("no ID of tag $_ came twice") for sort keys %ids;
done_testing();
