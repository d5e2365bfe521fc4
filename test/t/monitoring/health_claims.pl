# segid.health on what keeps claims from working: locks, slowness, the authority and worker slots.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main');
my $s = session($node);

sub holding
{
	my ($sql) = @_;
	my $session = session($node);

	$session->query("BEGIN; $sql");
	return $session;
}

$s->query(q{SELECT segid_create('row'), segid_create('table'), segid_create('slow', step => 2, max_step => 2)});
for my $case ([ row => q{SELECT FROM segid.marks WHERE tag = 'row' FOR UPDATE} ], [ table => 'LOCK segid.marks IN SHARE MODE' ])
{
	my ($tag, $lock) = @$case;
	my $holder = holding($lock);
	my $pid = $holder->pid;

	try_sql($node, "SET segid.claim_timeout = '1ms'; SELECT segid_next('$tag')");
	poll_sql($s, "SELECT claim_failures > 0 AND timeouts = 1 FROM segid.stats WHERE tag = '$tag'");
	mends($s, "claims_failing|critical|$tag", qr/with 0 IDs buffered; last error, \d+ s ago: .* locked by process $pid$/, "a locked $tag");
}

my $holder = holding('LOCK segid.tags');
mends($s, 'catalog_locked|critical|', qr/is locked/, 'a catalog that cannot be read');

# A claim that outlasts a tenth of the timeout, as the reader has set it.
my $reader = session($node);
$s->query(q{SELECT count(segid_next('slow')) FROM generate_series(1, 200)});
$reader->query(q{SET segid.claim_timeout = '1h'});
is(problems($reader), '', 'claims that are well within the timeout are not slow');
pause_worker($s);
$s->start(q{SELECT count(segid_next('slow')) FROM generate_series(1, 20)});
$reader->query(q{SET segid.claim_timeout = '250ms'});
poll_sql($reader, q{SELECT state FROM segid.status WHERE tag = 'slow'}, 'failing');
resume();
$s->finish;
poll_sql($s, q{SELECT next_ready FROM segid.status WHERE tag = 'slow'});
$reader->query(q{SET segid.claim_timeout = '2s'});
mends($reader, 'claims_slow|warning|slow', qr/take up to \d+ ms, and a segment lasts \d+ ms/, 'slow claims');

# An authority in another database of the same server.
$s->query('CREATE DATABASE authority');
my $authority = session($node, db => 'authority');
$authority->query(q{CREATE EXTENSION segid; SELECT segid_create('up')});
$s->query(
	q{CREATE FOREIGN DATA WRAPPER bare; CREATE SERVER far FOREIGN DATA WRAPPER bare;
	SELECT segid_create('up', upstream => 'far'); DROP SERVER far});
my %variables = (wrapper => 'bare', host => $node->host, port => $node->port, dbname => 'authority', password => 'unused');
$variables{user} = $s->query('SELECT current_user');
$s->query("\\set $_ $variables{$_}") for keys %variables;
mends($s, 'missing_upstream|critical|up', qr/server far/, 'a dropped foreign server');
is($s->query(q{SELECT segid_next('up')}), 1, 'which then works');

$s->query(q{SELECT segid_advance('up', 50000)});
fails_with($s, q{SELECT segid_next('up')}, '55000', 'an authority that is behind stops its shard');
$_->query('\set highest_issued 50000') for $s, $authority;
$authority->query(advice($s));
mends($s, 'upstream_behind|critical|up', qr/authority offered IDs at or below this server's mark, 50000/, 'an authority behind');
is($s->query(q{SELECT segid_next('up')}), 50001, 'and the shard goes on');

# The logical replication launcher takes one slot.
$node->append_conf('postgresql.conf', 'max_worker_processes = 2');
$node->restart;
$s = session($node);
is(problems($s), '', 'one free slot is enough');
$s->query(q{SELECT segid_next('row')});
is(problems($s), '', 'also once the worker has it');
is(problems(session($node, db => 'authority')), '', 'and for a database that it would make way for');

$node->append_conf('postgresql.conf', 'max_worker_processes = 1');
$node->restart;
$s = session($node);
poll_sql($s, q{SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'logical replication launcher'});
is(problems($s), 'no_worker_slot|critical|', 'a full server is reported before any call fails');
$s->query(advice($s));
$node->restart;
$s = session($node);
is(problems($s), '', 'and mended by the advice');
ok($s->query(q{SELECT segid_next('row')}), 'so that claims work');

done_testing();
