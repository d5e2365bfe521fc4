# A shard outlasts an authority that is down, hung, or loses its reply.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $authority = new_node('authority');

# The worker gives a call half of the server's segid.claim_timeout.
my $shard = new_node('shard', conf => q{segid.claim_timeout = '4s'});
my ($auth, $s) = map { session($_) } $authority, $shard;
my $ids = recorder();
my $next = q{SELECT segid_next('t')};
my $follow = foreign_server('authority', $authority)
  . q{SELECT segid_create('t', step => 100, max_step => 100, upstream => 'authority')};
my $calling = q{SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'segid' AND wait_event = 'advisory'};

sub refill
{
	$s->query(q{SET segid.claim_timeout = '3min'});
	return fill_buffer($s, 't', $ids, 11);
}

$auth->query(q{SELECT segid_create('t')});
$s->query($follow);
$s->query(q{SELECT segid_create('local', step => 1, max_step => 1)});
$s->query(q{CREATE TABLE shared (id bigint DEFAULT segid_next('t'))});
fails_with($s, q{SELECT segid_release('shared', 'id')}, '0A000', 'an upstream tag cannot become a sequence');
$s->query('DROP TABLE shared');

refill();
$authority->stop;
cmp_ok(scalar(() = $ids->add(draw_buffered($s, 't'))), '>=', 100, 'with the authority down, the shard issues its buffer');
times_out($s, $next, qr/server "authority": connection to server .* failed/, 'and then stops with the cause');
like($s->query(q{SELECT state, last_error FROM segid.status JOIN segid.stats USING (tag) WHERE tag = 't'}),
	qr/^failing\|server "authority"/, 'which the views show');
$s->start("SET segid.claim_timeout = '3min'; $next");
$authority->start;
is(scalar(() = $ids->add($s->finish->{stdout})), 1, 'a waiting call is served when the authority is back');

# From here the authority reserves a block, and holds its reply until it gets a lock.
$auth = session($authority);
$auth->query(<<~'SQL');
	CREATE SEQUENCE last_reserved;
	ALTER FUNCTION segid_reserve RENAME TO real_reserve;
	CREATE FUNCTION segid_reserve(tag text, count bigint, OUT first_id bigint, OUT last_id bigint) LANGUAGE plpgsql AS $$
	BEGIN
		SELECT * INTO first_id, last_id FROM public.real_reserve(tag, count);
		PERFORM setval('public.last_reserved', last_id), pg_advisory_xact_lock_shared(1);
	END $$ SET lock_timeout = 0;
	SQL

my %losses = (
	'the connection is cut' => sub {
		$auth->query(q{SELECT pg_terminate_backend(pid, 180000) FROM pg_stat_activity WHERE application_name = 'segid'});
	},
	'the worker dies' => sub { $s->query('SELECT pg_terminate_backend(' . worker_pid($s) . ', 180000)') });
for my $loss (sort keys %losses)
{
	refill();
	$auth->query('SELECT pg_advisory_lock(1)');
	$ids->add(draw_buffered($s, 't'));
	poll_sql($auth, $calling);
	poll_sql($s, 'SELECT wait_event FROM pg_stat_activity WHERE backend_type = $$segid worker$$ AND datname = current_database()',
		$s->query('SHOW server_version_num') >= 170_000 ? 'SegidUpstream' : 'Extension');
	my $high = $auth->query('SELECT last_value FROM last_reserved');
	$losses{$loss}->();
	$auth->query('SELECT pg_advisory_unlock(1)');
	cmp_ok(scalar $ids->add($s->query($next)), '>', $high, "when $loss before the reply, the block is only a gap");
}

refill();
$auth->query(<<~'SQL');
	CREATE OR REPLACE FUNCTION segid_reserve(tag text, count bigint, OUT first_id bigint, OUT last_id bigint)
	LANGUAGE sql AS 'SELECT first_id, last_id + 1 FROM public.real_reserve(tag, count)';
	SQL
$ids->add(draw_buffered($s, 't'));
times_out($s, $next, qr/the reply makes no sense/, 'a block of another size than was asked for is not used');
$auth->query('DROP FUNCTION segid_reserve; ALTER FUNCTION real_reserve RENAME TO segid_reserve');

$s->query('CREATE DATABASE doomed');
my $doomed = session($shard, db => 'doomed');
$doomed->query("CREATE EXTENSION segid; $follow");

refill();
hang($authority);
cmp_ok(scalar(() = $ids->add(draw_buffered($s, 't'))), '>=', 100, 'with the authority hung, the shard issues its buffer');
times_out($s, $next, qr/Server "authority" has not answered|did not answer in time|timed out/, 'and then stops with the cause');

# Each of these IDs is a claim, and the worker's attempts to call and to connect both fall in this time.
my $waiter = session($shard)->start("SET segid.claim_timeout = '3min'; $next");
my $local = session($shard);
my @delayed;
$local->query(q{SET segid.claim_timeout = '1s'});
poll(
	'a connection attempt to time out',
	sub {
		push @delayed, grep { $_ ne '00000' } $local->try_query(q{SELECT segid_next('local')})->{sqlstate};
		$s->query(q{SELECT last_error FROM segid.stats WHERE tag = 't'}) =~ /connection attempt timed out/;
	});
is("@delayed", '', 'a local tag never waits a second meanwhile');

# From here nothing may depend on the worker giving up.
$doomed->query(q{ALTER SERVER authority OPTIONS (ADD connect_timeout '3600')});
$s->query(q{ALTER SERVER authority OPTIONS (ADD connect_timeout '3600')});
times_out($doomed, $next, qr/has not answered/, 'another database is left calling the hung authority');
$doomed->quit;
is($s->try_query('DROP DATABASE doomed')->{sqlstate}, '00000', 'and can be dropped');

resume();
is(scalar(() = $ids->add($waiter->finish->{stdout})), 1, 'a waiting call is served when the authority wakes');

refill();
poll_sql($auth, q{SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'segid'});
hang($authority);
$ids->add(draw_buffered($s, 't'));
times_out($s, $next, qr/has not answered/, 'the worker is left connecting to the hung authority');
ok($shard->stop('fast', fail_ok => 1), 'and the shard shuts down');
resume();

$ids->add(draw($auth, 't', 1000));
$ids->is_unique('no ID came twice');

done_testing();
