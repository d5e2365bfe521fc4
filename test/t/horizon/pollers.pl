# Pollers miss no row and read none twice, by index or by scan, beside writers that commit out of
# order. One with no bound does. Health reports a horizon that is stuck.
#
# Needs Debian packages: libfaketime

use strict;
use warnings;
use SegidTest;
use SegidTest::Clock qw(move_clock set_clock start_on_clock);
use Test::More;

set_clock(1_800_000_000_000);
my $node = start_on_clock(init_node('main'));
my $s = session($node);

$s->query(q{
	CREATE EXTENSION segid; SELECT segid_create('tag');
	CREATE TABLE by_tag (id bigint PRIMARY KEY DEFAULT segid_next('tag'));
	CREATE TABLE by_sequence (id bigserial PRIMARY KEY); SELECT FROM segid_attach('by_sequence')});
my $WRITE = q{DO $$BEGIN FOR i IN 1..700 LOOP
	INSERT INTO by_tag SELECT FROM generate_series(1, 1 + i % 5); INSERT INTO by_sequence SELECT FROM generate_series(1, 1 + i % 3);
	PERFORM count(*) FROM generate_series(1, (random() * 3000)::integer);
	IF i % 7 = 0 THEN ROLLBACK; ELSE COMMIT; END IF; END LOOP; END$$};

my @pollers;
for my $source ([ by_tag => 'tag' ], [ by_sequence => 'by_sequence_id_seq' ])
{
	my ($table, $name) = @$source;
	my %BOUNDS = (index => "segid_horizon('$name')", scan => "segid_horizon('$name')", unbounded => 'id');

	for my $kind (sort keys %BOUNDS)
	{
		my $session = session($node);

		$session->query('SET enable_indexscan = off; SET enable_indexonlyscan = off; SET enable_bitmapscan = off') if $kind eq 'scan';
		$session->query("PREPARE poll (bigint) AS SELECT id FROM $table WHERE id > \$1 AND id <= $BOUNDS{$kind} ORDER BY id");
		push @pollers, { table => $table, kind => $kind, session => $session, ids => [0] };
	}
}

sub poll_all
{
	push @{ $_->{ids} }, split /\n/, $_->{session}->query("EXECUTE poll ($_->{ids}[-1])") for @pollers;
	return;
}

# Commits that are surely out of order, so that the poller with no bound misses a row on any machine.
my $ONE_EACH = 'INSERT INTO by_tag DEFAULT VALUES; INSERT INTO by_sequence DEFAULT VALUES';
my $late = session($node);
$late->query("BEGIN; $ONE_EACH");
$s->query($ONE_EACH);
poll_all();
$late->query('COMMIT');

my @writers = map { session($node)->start($WRITE) } 1 .. 4;
poll_all() while grep { !$_->is_done } @writers;
is(join('', map { $_->finish->{stderr} } @writers), '', 'the writers ran');
poll_all();
for my $poller (@pollers)
{
	my $got_all = join("\n", @{ $poller->{ids} }) eq $s->query("SELECT 0 UNION ALL SELECT id FROM $poller->{table} ORDER BY 1");
	my $name = "$poller->{table}, $poller->{kind}";

	ok($poller->{kind} eq 'unbounded' ? !$got_all : $got_all, $got_all ? "$name: every row, once" : "$name: rows were missed");
}

$writers[0]->query(q{SELECT segid_create('unpolled')});
$writers[0]->query(q{BEGIN; SELECT segid_next('tag'), segid_next('unpolled')});
is(problems($s), '', 'a short hold is no problem');
move_clock(600_000);
like($s->query('SELECT segid_metrics()'), qr/^segid_horizon_held_seconds\{.*name="tag"\} 600\b/m, 'the metrics show a long one');
mends($s, 'horizon_stuck|warning|tag', qr/held at \d+ for 10 minutes, by process ${\ $writers[0]->pid}/, 'a stuck horizon that is polled');

done_testing();
