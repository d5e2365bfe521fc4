# The double buffer and its settings, as segid.status and segid.segments show them.
# The library is preloaded here, which must change nothing.

use strict;
use warnings;
use PostgreSQL::Test::Utils qw(slurp_file);
use SegidTest;
use Test::More;

my $node = new_node('main', conf => q{shared_preload_libraries = 'segid'});
my $s = session($node);

sub status
{
	my ($tag, $columns) = @_;
	return $s->query("SELECT $columns FROM segid.status WHERE tag = '$tag'");
}

sub segments
{
	my ($tag) = @_;
	return $s->query("SELECT role, first_id, last_id, remaining FROM segid.segments WHERE tag = '$tag'");
}

# An advance is served with or after any claim that was asked for before it.
sub settle
{
	my ($tag) = @_;
	return $s->query("SELECT segid_advance('$tag', 0)");
}

is( $s->query(
		q{SELECT string_agg(current_setting('segid.' || name), ' ')
		FROM unnest('{claim_timeout, segment_duration, prefetch_at, max_workers, log_claims}'::text[]) name}),
	'10s 1min 0.1 4 off',
	'the defaults');
is(worker_pid($s), '', 'no worker runs before the first draw');

my $BUFFER = 'mode, state, max_id, step, current_step, remaining, next_ready, used_percent';
$s->query(q{SELECT segid_create('t', step => 1000, max_step => 1000, max_value => 10000)});
is(status('t', $BUFFER), 'segment|idle|0|1000||0|f|0.00', 'a new tag has claimed nothing');
is(draw_last($s, 't', 1), 1, 'the first ID');
is(status('t', $BUFFER), 'segment|ready|1000|1000|1000|999|f|0.01', 'claims one segment');
is(segments('t'), 'current|1|1000|999', 'which is listed');

draw_last($s, 't', 149);
poll('the prefetch', sub { status('t', 'next_ready') eq 't' });
is(segments('t'), "current|1|1000|850\nnext|1001|2000|1000", 'the next is claimed once a tenth is used');
is(status('t', $BUFFER), 'segment|ready|2000|1000|1000|1850|t|1.50', 'and counted');
is(draw_last($s, 't', 900), 1050, 'the switch leaves no gap');
is($s->query(q{SELECT waits FROM segid.stats WHERE tag = 't'}), 1, 'and makes nobody wait');

$s->query(q{SET segid.prefetch_at = 0.5; SELECT segid_create('late', step => 1000, max_step => 1000)});
draw_last($s, 'late', 200);
settle('late');
is(status('late', 'max_id'), 1000, 'a larger segid.prefetch_at claims later');
draw_last($s, 'late', 400);
ok(poll('the prefetch', sub { status('late', 'max_id') == 2000 }), 'but still ahead of need');
$s->query('RESET segid.prefetch_at');

$s->query(q{SELECT segid_create('fast', step => 10, max_step => 50000)});
draw_last($s, 'fast', 300_000);
is(status('fast', 'current_step, rate > 0, time_left IS NOT NULL'), '50000|t|t', 'under load the step grows to max_step');
$s->query(q{SELECT segid_alter('fast', max_step => 20)});
settle('fast');
draw_last($s, 'fast', status('fast', 'remaining') + 1);
is(status('fast', 'current_step'), 20, 'and follows a lowered max_step');

# At most 1,000 IDs a second: a step of 10 lasts longer than 1 ms, and far less than a minute.
for my $duration (qw(1ms 1min))
{
	$s->query(<<~"SQL");
		SET segid.segment_duration = '$duration';
		SELECT segid_create('$duration', step => 10);
		DO 'BEGIN FOR i IN 1..100 LOOP PERFORM segid_next(''$duration''), pg_sleep(0.001); COMMIT; END LOOP; END';
		SQL
}
is(status('1ms', 'current_step'), 10, 'a short segid.segment_duration keeps the step small');
cmp_ok(status('1min', 'current_step'), '>', 10, 'and a long one lets it grow');

unlike(slurp_file($node->logfile), qr/segid claimed/, 'claims are not logged by default');
$s->query(q{ALTER SYSTEM SET segid.log_claims = on; SELECT pg_reload_conf(); SELECT segid_create('100%s')});
poll_sql($node, 'SHOW segid.log_claims', 'on');
draw_last($s, '100%s', 1);
like(slurp_file($node->logfile), qr/segid claimed 1 to 1000 for tag "100%s"/, 'the running worker logs them after a reload');

$s->query('SELECT count(segid_create(g::text)) FROM generate_series(1, 2000) g');
is($s->query('SELECT sum(segid_next(g::text)) FROM generate_series(1, 2000) g'), 2000, 'tags are not limited by memory set aside at start-up');

done_testing();
