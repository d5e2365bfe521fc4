# What a restart skips is in proportion to the load, and to what a column can hold.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $LOAD = 200_000;
my $node = new_node('main', conf => q{segid.health_ignore = 'cannot_leap'});
my $s = session($node);

$s->query(qq{
	SELECT segid_create('bulk'), segid_create('wide'), segid_create('parted', max_step => 1000);
	SELECT count(segid_next('bulk')) FROM generate_series(1, $LOAD);
	CREATE TABLE adopted (id smallserial); SELECT segid_adopt('adopted', 'id');
	CREATE TABLE narrow (id smallint DEFAULT segid_next('wide')); INSERT INTO narrow SELECT FROM generate_series(1, 2500);
	CREATE TABLE parted (id bigint DEFAULT segid_next('parted')) PARTITION BY RANGE (id);
	CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (0) TO (1500);
	CREATE TABLE parted_rest PARTITION OF parted DEFAULT;
	INSERT INTO parted DEFAULT VALUES});
is(problems($s), '', 'a partition that has room for the buffer is no problem');
$s->query('INSERT INTO parted SELECT FROM generate_series(1, 200)');
poll_sql($s, q{SELECT next_ready FROM segid.status WHERE tag = 'parted'});
$s->query('\set new_partition parted_2');
mends($s, 'partitions_ending|warning|parted', qr/after a restart it goes on above 2000.*end at 1500.*default partition/, 'a restart would pass the last partition');

my @small;
for (1 .. 3)
{
	push @small, $s->query('INSERT INTO adopted DEFAULT VALUES RETURNING id');
	$s->query('INSERT INTO adopted SELECT FROM generate_series(1, 5)');
	$node->restart;
	$s = session($node);
}
cmp_ok($small[$_] - $small[ $_ - 1 ], '<=', 32_767 * 0.002, 'a restart costs a smallserial at most 0.2% of its range') for 1, 2;
cmp_ok($s->query('INSERT INTO narrow DEFAULT VALUES RETURNING id'), '<=', 2501 + 32_767 * 0.002, 'and so it does a smallint column on any tag');
cmp_ok(draw($s, 'bulk') - $LOAD, '<=', 8 * $LOAD + 2000, 'after a load it skips at most 8 times as many, and two steps');

done_testing();
