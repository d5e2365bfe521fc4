# Many databases share a few workers: callers go first, idle workers give their slots back, and the
# rotation writes nothing to the log.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $DATABASES = 24;
my $WORKERS = q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'segid worker'};
my $node = new_node('main', extension => 0, conf => "autovacuum = off\nsegid.log_claims = on\nsegid.claim_timeout = '60s'");
my $admin = session($node);

$node->safe_psql('template1', 'CREATE EXTENSION segid');
$admin->query("CREATE DATABASE db$_ STRATEGY file_copy") for 1 .. $DATABASES;
my @clients = map { session($node, db => "db$_") } 1 .. $DATABASES;
$clients[$_]->query("SELECT segid_create('t$_', step => 10, max_step => 10), segid_create('cold')") for keys @clients;

my $log_start = -s $node->logfile;
$clients[$_]->start(draw_sql("t$_", 35)) for keys @clients;
is_deeply([ map { $_->finish->{stdout} } @clients ], [ (join "\n", 1 .. 35) x $DATABASES ], 'all draw at once');
poll('the last prefetches', sub { (() = slurp_file($node->logfile, $log_start) =~ /claimed 41 to 50 /g) == $DATABASES });
ok(poll_sql($admin, $WORKERS, 1), 'idle workers give back all slots but one');
is(join('', grep { !/segid claimed/ } split /^/, slurp_file($node->logfile, $log_start)), '', 'the rotation logs nothing');

# With the one worker stopped, every database but the first asks for a prefetch. Then the last one needs a claim.
$admin->query(q{LOAD 'segid'; ALTER SYSTEM SET segid.max_workers = 1; SELECT pg_reload_conf()});
poll_sql($_, 'SHOW segid.max_workers', 1) for @clients;
draw($clients[0], 'cold');
poll_sql($admin, $WORKERS, 1);
pause_worker($clients[0]);
$log_start = -s $node->logfile;
draw($clients[$_], "t$_", 7) for 1 .. $#clients;
my $caller = $clients[-1]->start(draw_sql('cold'));
poll_wait($admin, $caller, 'Extension') or die 'the call did not wait';
resume();
is($caller->finish->{stdout}, 1, 'a caller is served');

my $claims = poll('every prefetch', sub { my @tags = slurp_file($node->logfile, $log_start) =~ /for tag "(\w+)"/g; @tags >= $DATABASES && \@tags });
ok(scalar(grep { $_ eq 'cold' } @$claims[ 0, 1 ]), 'before the prefetches of other databases, which are served with nobody asking again');

# A tag whose authority never answers keeps the worker calling for good.
my $authority = new_node('authority');
$clients[0]->query(foreign_server('far', $authority) . q{SELECT segid_create('stuck', upstream => 'far')});
hang($authority);
$clients[0]->start(draw_sql('stuck'));
poll_wait($admin, $clients[0], 'Extension') or die 'the call did not wait';
is(draw_last($clients[1], 'cold'), 1, 'an authority that hangs does not starve another database');

done_testing();
