# A claim raises the mark before its segment is in the buffer.  In between, the mark is no sign that the tag is past its data.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main');
my $s = session($node);

$s->query(q{SELECT segid_create('t'), segid_create('other'); CREATE TABLE t (id bigint DEFAULT segid_next('t')); INSERT INTO t VALUES (500)});
$s->query(q{SELECT segid_advance('t', 1000); SELECT segid_next('other')});
is($s->query('SELECT count(*) FROM segid_sync()'), 0, 'an idle tag with a high mark is left alone');

pause_worker($s);
$s->query(q{SET segid.claim_timeout = '1ms'});
fails_with($s, q{SELECT segid_next('t')}, '55P03', 'its first claim is left in flight');
fails_with($s, 'SELECT segid_sync()', '55P03', qr/could not write the mark/, 'and now it has to be advanced');
resume();

done_testing();
