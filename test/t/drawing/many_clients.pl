# Many clients on a tiny step get unique, rising IDs, whatever becomes of their transactions.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $CLIENTS = 8;
my $TRANSACTIONS = 40;
my $SEED = 20_260_101;
my @TAGS = qw(statement none backend);
my @LEVELS = ('READ COMMITTED', 'REPEATABLE READ', 'SERIALIZABLE');

my $node = new_node('main', conf => q{segid.claim_timeout = '120s'});
my $admin = session($node);
$admin->query("SELECT segid_create('$_', step => 3, max_step => 3, cache => '$_')") for @TAGS;

# Prints "tag|id" for each ID.
sub random_draw
{
	my $tag = $TAGS[ rand @TAGS ];
	my $count = 1 + int rand 12;

	return "SELECT '$tag', generate_series(first_id, last_id) FROM segid_reserve('$tag', $count);" if rand() < 0.2;
	return "SELECT '$tag', segid_next('$tag') FROM generate_series(1, $count);";
}

sub random_transaction
{
	return join "\n", "BEGIN ISOLATION LEVEL $LEVELS[rand @LEVELS];", random_draw(),
	  'SAVEPOINT s;', random_draw(), rand() < 0.5 ? 'ROLLBACK TO s;' : 'RELEASE s;',
	  random_draw(), rand() < 0.5 ? 'ROLLBACK;' : 'COMMIT;';
}

srand $SEED;
my %ids = map { $_ => recorder() } @TAGS;
my @clients = map { session($node) } 1 .. $CLIENTS;
$_->start(join "\n", map { random_transaction() } 1 .. $TRANSACTIONS) for @clients;

# Each of these ends every slice, or the worker, under the clients' feet.
my @disturbances = (
	q{SELECT segid_alter(tag, description => clock_timestamp()::text) FROM segid.tags},
	q{SELECT segid_advance(tag, max_id - 1) FROM segid.marks WHERE max_id > 0},
	q{UPDATE segid.marks SET max_id = max_id + 1},
	q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'segid worker' AND state IS NOT NULL});
my $round = 0;
poll(
	'the clients',
	sub {
		$admin->query($disturbances[ $round++ % @disturbances ]);
		return !grep { !$_->is_done } @clients;
	});

for my $client (@clients)
{
	my $result = $client->finish;
	is($result->{stderr}, '', 'a client saw no error');
	my @falling = grep { !rises($ids{$_}->add($result->{stdout} =~ /^$_\|(\d+)$/mg)) } @TAGS;
	is("@falling", '', 'and its IDs rose');
}
for my $tag (@TAGS)
{
	$ids{$tag}->is_unique("cache => '$tag': no ID came twice");
	cmp_ok($ids{$tag}->max, '<=', mark_of($admin, $tag), 'and the mark covers them');
}

# Each client stays in one transaction and leaves part of a slice unused.
$admin->query(q{SELECT segid_create('ordered', step => 20, max_step => 20)});
$_->query('BEGIN ISOLATION LEVEL REPEATABLE READ') for @clients;
my $turns = recorder();
$turns->add($clients[ rand @clients ]->query(q{SELECT segid_next('ordered') FROM generate_series(1, } . (1 + int rand 9) . ')')) for 1 .. 200;
is_deeply([ $turns->ids ], [ 1 .. $turns->count ], 'clients that take turns get IDs in order, with no gaps');

done_testing();
