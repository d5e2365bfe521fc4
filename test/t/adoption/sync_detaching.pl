# A partition whose concurrent detach was interrupted is no longer read with its parent.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main');
my ($s, $reader) = map { session($node) } 1 .. 2;

$s->query(
	q{SELECT segid_create('t');
	CREATE TABLE t (id bigint DEFAULT segid_next('t'), kind integer) PARTITION BY LIST (kind);
	CREATE TABLE leaving PARTITION OF t FOR VALUES IN (1);
	INSERT INTO t VALUES (50, 1)});
$reader->query('BEGIN; TABLE t');
$s->start('ALTER TABLE t DETACH PARTITION leaving CONCURRENTLY');
poll_sql($reader, 'SELECT inhdetachpending FROM pg_inherits');
$reader->query('SELECT pg_cancel_backend(' . $s->pid . ')');
is($s->finish->{sqlstate}, '57014', 'the detach is left pending');
$reader->query('COMMIT');
is($s->query('SELECT action, past FROM segid_sync()'), 'advanced|50', 'segid_sync reads that partition too');

done_testing();
