# segid_resume after a failover and after a restore: what it releases, what it leaves, and what it refuses.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $TAGS = 50;
my $fence = scratch_dir();
my $primary = new_node('primary', extension => 0, conf => q{segid.hold_after = 'recovery'});
my %ids = map { $_ => recorder() } qw(fenced bare);
my $DRAW_ALL = q{SELECT segid_next(tag) * 100 + substr(tag, 2)::integer FROM segid.tags, generate_series(1, 25) WHERE tag LIKE 't%'};

$primary->safe_psql('postgres', "CREATE ROLE stranger LOGIN; CREATE DATABASE bare; CREATE DATABASE fenced;
	ALTER DATABASE fenced SET segid.fence_directory = '$fence'");
for my $database (keys %ids)
{
	my $s = session($primary, db => $database);

	$s->query(qq{CREATE EXTENSION segid; SELECT segid_create('t' || g, step => 10, max_step => 10) FROM generate_series(1, $TAGS) g;
		SELECT segid_create('unused'), segid_create_snowflake('flake', node_bits => 0); SELECT segid_next('flake')});
	$ids{$database}->add($s->query($DRAW_ALL));
}
$primary->safe_psql('bare', q{
	CREATE TABLE small (id smallserial); INSERT INTO small DEFAULT VALUES; SELECT segid_adopt('small', 'id');
	CREATE TABLE ahead (id bigint DEFAULT segid_next('data')); SELECT segid_create('data'); INSERT INTO ahead VALUES (70000);
	CREATE TABLE covered (id bigint DEFAULT segid_next('t1')); INSERT INTO covered VALUES (7);
	SELECT segid_create('stopped'); SELECT segid_freeze('stopped')});

$primary->backup('base');
$ids{$_}->add($primary->safe_psql($_, $DRAW_ALL)) for keys %ids;
$primary->stop('immediate');
my $node = from_backup('promoted', $primary, 'base', has_streaming => 1);
$node->start;
fails_with(session($node, db => 'bare'), 'SELECT segid_resume()', '25006', 'a standby is refused');
$node->promote;

my $s = session($node, db => 'fenced');
is(problems($s), '', 'with an intact fence, health is empty');
$ids{fenced}->add($s->query($DRAW_ALL));
is($s->query(q{SELECT segid_next('unused')}), 1, 'and every tag goes on, also one that had never claimed');
is(problems($s) . $s->query('SELECT * FROM segid_resume()'), '', 'nothing is left to do');
is(scalar(() = slurp_file($node->logfile) =~ /LOG: +segid/g), 1, 'one line is logged');

$s = session($node, db => 'bare');
my $MARKS = 'SELECT sum(max_id), sum(version) FROM segid.marks';
my $marks = $s->query($MARKS);

sub actions
{
	my ($arguments) = @_;
	return $s->query("SELECT action, CASE count(*) WHEN 1 THEN min(tag) ELSE count(*)::text END FROM segid_resume($arguments) GROUP BY 1 ORDER BY 1") =~ tr/\n/ /r;
}

is($s->query(q{SELECT tag, severity FROM segid.health WHERE code = 'held'}), '|critical', 'without a fence, all tags give one alert');
is(actions(''), 'skipped|' . ($TAGS + 5), 'with no argument, nothing is released');
is(actions('margin => 1000000, dry_run => true'), 'skipped|2 would resume|' . ($TAGS + 3), 'a dry run shows the plan');
is($s->query(q{SELECT string_agg(tag, ' ') FROM segid_resume(nothing_lost => true, dry_run => true) WHERE action = 'skipped'}), 'data stopped',
	'a failover thaws no tag that was frozen before it, and such a tag holds up no other');
fails_with($s, "SELECT segid_resume($_)", '22023', "segid_resume($_) is refused")
  for 'past => 5', q{'t1', past => 0}, 'margin => 0', q{'t1', margin => -1}, q{'small_id', past => 40000};
fails_with($s, q{SELECT segid_resume('nothing')}, '42704', 'and so is an unknown tag');
fails_with(session($node, db => 'bare', user => 'stranger'), q{SELECT segid_resume('t1', 5)}, '42501', "and another's tag");
is(session($node, db => 'bare', user => 'stranger')->query('SELECT DISTINCT action FROM segid_resume(margin => 5)'), 'skipped', 'which is otherwise skipped');
like($s->query("SELECT action, detail FROM segid_resume('data', $_)"), qr/^skipped\|A column holds ID 70000/, "the rows contradict $_")
  for 'nothing_lost => true', 'past => 60000';
like($s->query(q{SELECT action, detail FROM segid_resume('small_id', past => 1, dry_run => true)}), qr/^would resume/, 'a past that covers the rows is taken');
like($s->query(q{SELECT action, detail FROM segid_resume('t1', past => 3)}), qr/^skipped\|A column holds ID 7,/, 'one below them is not, even if the mark covers them');
is($s->query($MARKS), $marks, 'none of that has written a mark');

is(actions('margin => 1000000'), 'resumed|' . ($TAGS + 3) . ' skipped|2', 'one call resumes them');
$ids{bare}->add($s->query($DRAW_ALL));
is(draw($s, 'data'), 1_070_001, 'the margin counts from the rows, if those are ahead');
like($s->query('SELECT tag, detail FROM segid_resume(margin => 1000000)'), qr/^small_id\|The margin is over a tenth.*\nstopped\|It is frozen/,
	'it leaves a small range, and a frozen tag');
is(mark_of($s, 'small_id'), 1, 'untouched');
is(actions(q{'small_id', margin => 100}) . ' ' . draw($s, 'small_id'), 'resumed|small_id 102', 'a smaller margin fits');
is(actions(q{'stopped', nothing_lost => true}) . ' ' . draw($s, 'stopped'), 'resumed|stopped 1', 'nothing_lost thaws');
is(actions(q{'t1'}), 'unchanged|t1', 'a sound tag is left as it is');

$s->query(q{SELECT segid_freeze('t1')});
is(actions('nothing_lost => true'), 'skipped|t1', 'a tag that was frozen on this server is thawed only by name');
$s->query(q{SELECT segid_resume('t1', nothing_lost => true)});

$node->stop('immediate');
$node->start;
is(problems(session($node, db => 'bare')), '', 'a crash that keeps its timeline holds nothing');
$ids{$_}->add($node->safe_psql($_, $DRAW_ALL)) for keys %ids;
$ids{$_}->is_unique("no ID came twice in database $_") for sort keys %ids;

done_testing();
