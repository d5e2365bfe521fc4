# The library never runs with the module segid_more of another release, and a preloaded server keeps both of its own.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use SegidTest::Prefix;
use Test::More;

my $ids = recorder();
my $prefix = SegidTest::Prefix->new('today');
my $node = $prefix->node('main');
my $END_WORKER = q{SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE backend_type = 'segid worker'};

$node->safe_psql('postgres', q{CREATE EXTENSION segid; SELECT segid_create('t', step => 10, max_step => 10)});
my $s = session($node);
$ids->add(draw($s, 't', 5));

$prefix->install_library('other-layout', 'segid_more.so');
fails_with($s, q{SELECT segid_create('u')}, '55000', qr/segid_more.*connect again/s, 'the module of another release is refused');
is_above($ids, draw($s, 't', 50), 'and draws go on');

$s->query($END_WORKER);
drain($s, 't', $ids);
times_out($s, draw_sql('t'), qr/could not claim/, 'nor does a worker run it');

$prefix->install_library('today');
is_above($ids, draw($s, 't', 50), 'with the right module, claims go on');
is($s->try_query(q{SELECT segid_create('u')})->{sqlstate}, '00000', 'and the connection that was refused loads it');

$node->append_conf('postgresql.conf', 'shared_preload_libraries = segid');
$node->restart;
$prefix->install_library('other-layout');
$s = session($node);
is_above($ids, draw($s, 't', 50), 'a preloaded server claims after an upgrade of the files');
is($s->try_query(q{SELECT segid_create('v')})->{sqlstate}, '00000', 'and its other functions work');

# As a return to the package of 1.0 does.
$prefix->remove_library('segid_more.so');
$s = session($node);
is($s->try_query(q{SELECT segid_create('w')})->{sqlstate}, '00000', 'they work when the module has no file');
$s->query($END_WORKER);
is_above($ids, draw($s, 't', 50), 'and so does a new worker');

$ids->is_unique('no ID came twice');
unlike(slurp_file($node->logfile), qr/terminated by signal/, 'nothing crashed');

done_testing();
