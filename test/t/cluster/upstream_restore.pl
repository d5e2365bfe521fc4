# A shard refuses the segments of an authority that was restored from an old backup and has not leapt.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $authority = new_node('authority');
my $shard = new_node('shard');
my $s = session($shard);
my $ids = recorder();
my $next = q{SELECT segid_next('t')};
my $behind = qr/its authority is behind this server.*segid_resume/s;

$authority->safe_psql('postgres', q{SELECT segid_create('t', step => 10, max_step => 10)});
$authority->backup('old');
$s->query(foreign_server('authority', $authority)
	  . q{SELECT segid_create('t', step => 100, max_step => 100, upstream => 'authority')});
$ids->add(draw($s, 't', 550));
poll_sql($s, 'SELECT next_ready FROM segid.status');

$authority->stop;
my $restored = from_backup('restored', $authority, 'old');
$restored->append_conf('postgresql.conf', q{segid.leap_after = 'never'});
$restored->start;
my $auth = session($restored);
$s->query(q{ALTER SERVER authority OPTIONS (SET port '} . $restored->port . q{')});

is(scalar(() = $ids->add(draw_buffered($s, 't'))), 150, 'what was buffered before the restore is still issued');
fails_with($s, $next, '55000', $behind, 'a segment below the mark is refused');
is($s->query('SELECT state, max_id FROM segid.status'), 'held|700', 'the tag is held, and its mark stays');
like($s->query(q{SELECT problem FROM segid.health WHERE tag = 't'}), qr/authority/, 'segid.health shows it');

my $issued = $auth->query('SELECT issued FROM segid.stats');
$s->try_query($next) for 1 .. 10;
is($auth->query('SELECT issued FROM segid.stats'), $issued, 'refused calls take nothing from the authority');

$s->query(q{SELECT segid_resume('t', past => 1)});
fails_with($s, $next, '55000', $behind, 'released too early, it is refused again');

# Passing this shard's mark is not passing every shard's.
$auth->query(q{SELECT segid_advance('t', 5000)});
$shard->restart;
$s = session($shard);
fails_with($s, $next, '55000', $behind, 'the refusal outlasts a restart, and the authority passing the mark');
$s->query(q{SELECT segid_drop('t'); SELECT segid_create('t', upstream => 'authority')});
fails_with($s, $next, '55000', $behind, 'and re-creating the tag');

fails_with($s, "SELECT segid_advance('t', 0); $next", '55000', $behind, 'and an advance');

$s->query(q{SELECT segid_resume('t', past => 1)});
is(scalar $ids->add($s->query($next)), 5001, 'segid_resume ends it');
is($s->query(q{SELECT count(*) FROM segid.health WHERE problem LIKE '%authority%'}), 0, 'and clears segid.health');
$ids->is_unique('no ID came twice');

$s->query(q{SELECT segid_advance('t', 1000000)});
fails_with($s, $next, '55000', $behind, 'advancing a shard does not advance its authority');

$auth->query(q{SELECT segid_create('was_local')});
$s->query(q{SELECT segid_create('was_local'); SELECT segid_next('was_local'); SELECT segid_drop('was_local');
	SELECT segid_create('was_local', upstream => 'authority')});
fails_with($s, q{SELECT segid_next('was_local')}, '55000', $behind, 'a local tag that gets an upstream does not start over');

$auth->query(q{SELECT segid_create('loaded')});
$s->query(q{SELECT segid_create('loaded', upstream => 'authority')});
my $loader = session($shard);
$loader->query(q{BEGIN; INSERT INTO segid.marks (tag, max_id) VALUES ('loaded', 100000)});
$auth->query('BEGIN; LOCK segid.tags');
$s->start(q{SET segid.claim_timeout = '3min'; SELECT segid_next('loaded')});
poll_sql($restored, q{SELECT count(*) > 0 FROM pg_stat_activity WHERE application_name = 'segid' AND query ~ 'loaded' AND state = 'active'});
$loader->query('COMMIT');
$auth->query('COMMIT');
like($s->finish->{stderr}, $behind, 'nor is a segment used that was asked for just before a higher mark was restored');

$restored->stop;
my $leaping = from_backup('leaping', $authority, 'old');
$leaping->start;
$s->query(q{ALTER SERVER authority OPTIONS (SET port '} . $leaping->port . q{'); SELECT segid_resume('t', past => 1)});
is_above($ids, draw($s, 't', 3000), 'with default settings the authority leaps, and the shard goes on');

done_testing();
