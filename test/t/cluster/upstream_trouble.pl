# An authority that is up, and short of IDs, stuck on some tags, or set up against its callers.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $STUCK = 8;
my ($authority, $shard) = map { new_node($_) } qw(authority shard);
my ($auth, $s, $other) = map { session($_) } $authority, $shard, $shard;

sub create
{
	my ($tag, $max_value) = @_;

	$auth->query("SELECT segid_create('$tag', max_value => $max_value)");
	return $s->query("SELECT segid_create('$tag', step => 10, max_step => 10, upstream => 'authority')");
}

$s->query(foreign_server('authority', $authority));
$_->query(q{SET segid.claim_timeout = '3min'}) for $s, $other;

create('block', 100_000);
my $buffered = fill_buffer($s, 'block', recorder());
hang($authority);
$s->start(q{SELECT * FROM segid_reserve('block', 200000)});
poll_wait($other, $s, 'Extension') or die 'the call did not wait';
$other->start("SELECT segid_next('block') FROM generate_series(0, $buffered)");
poll_sql($shard, q{SELECT remaining FROM segid.status WHERE tag = 'block'}, 0);
resume();
is($s->finish->{sqlstate}, '2200H', 'a block that the authority does not have is refused');
is($other->finish->{sqlstate}, '00000', 'but not a draw that waited for the same claim');
cmp_ok($auth->query(q{SELECT segid_next('block')}), '<', 100, 'and the authority keeps its IDs');
is(problems($s), '', 'which is no problem of the tag');

$other->start(q{SET segid.claim_timeout = '10s'; SELECT count(segid_next('block')) FROM generate_series(1, 2000)});
poll('the draws to end', sub { $s->try_query(q{SELECT * FROM segid_reserve('block', 200000)}); $other->is_done });
is($other->finish->{stdout}, 2000, 'a client that keeps asking for it does not starve the others');

create('few', 5);
draw($s, 'few', 5);
fails_with($s, q{SELECT segid_next('few')}, '2200H', 'the authority runs out');
like($s->query('SELECT tag, code, problem FROM segid.health'), qr/^few\|claims_failing\|.*no IDs left/, q{and the shard's health says so});
$auth->query(q{SELECT segid_alter('few', max_value => 1000)});
ok(poll('health to clear', sub { problems($s) eq '' }), 'until it has more');

my $holder = session($authority);
create($_, 1000) for 'free', map { "stuck $_" } 1 .. $STUCK;
$holder->query(q{BEGIN; SELECT FROM segid.marks WHERE tag LIKE 'stuck%' FOR UPDATE});
$other->try_query("SET segid.claim_timeout = '1ms'; SELECT segid_next('stuck $_')") for 1 .. $STUCK;
poll_sql($s, q{SELECT min(claim_failures) > 0 FROM segid.stats WHERE tag LIKE 'stuck%'});
my $failures = q{SELECT sum(claim_failures) FROM segid.stats WHERE tag LIKE 'stuck%'};
my ($before, undef, $after) = split /\n/, $s->query("$failures; SELECT segid_next('free'); $failures");
cmp_ok($after - $before, '<=', $STUCK / 2, 'a tag goes ahead of those that are stuck on the authority');
$holder->query('COMMIT');

$auth->query('CREATE DATABASE hostile');
my $hostile = session($authority, db => 'hostile');
$hostile->query(
	q{CREATE EXTENSION segid; SELECT segid_create('slow');
	ALTER FUNCTION segid_reserve RENAME TO real_reserve;
	CREATE FUNCTION segid_reserve(text, bigint, OUT first_id bigint, OUT last_id bigint) LANGUAGE sql
		AS 'SELECT pg_sleep(0.01); SELECT * FROM public.real_reserve($1, $2)';
	ALTER DATABASE hostile SET statement_timeout = '1ms';
	ALTER DATABASE hostile SET default_transaction_isolation = serializable});
$s->query(foreign_server('hostile', $authority, dbname => 'hostile') . q{SELECT segid_create('slow', upstream => 'hostile')});
is(try_sql($s, q{SET segid.claim_timeout = '30s'; SELECT segid_next('slow')})->{stdout}, 1, q{the defaults of the authority's database do not stop claims});

$hostile->query('ALTER DATABASE hostile SET default_transaction_read_only = on');
$s->query(foreign_server('retired', $authority, dbname => 'hostile') . q{SELECT segid_create('moved', upstream => 'retired')});
times_out($s, q{SELECT segid_next('moved')}, qr/read-only/, 'but one that was made read-only is taken to be retired');

done_testing();
