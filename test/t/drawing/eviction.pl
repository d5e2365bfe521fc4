# Shared memory stays within segid.max_memory, and draws go on beyond it.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => "segid.max_memory = '2MB'\nautovacuum = off");
my $s = session($node);
my %ids = map { $_ => recorder() } qw(hot all);

# One ID of each of those tags, made unique across tags. The hot tag is drawn from in between.
sub draw_in_turn
{
	my ($count) = @_;
	my $rows = $s->query(qq{SELECT segid_next(tag) * 10000 + description::integer, segid_next('hot') FROM segid.tags WHERE description::integer <= $count});

	$ids{all}->add($rows =~ /^(\d+)/mg);
	return $ids{hot}->add($rows =~ /(\d+)$/mg);
}

$s->query(q{SELECT segid_create('hot', step => 100000);
	SELECT segid_create(CASE WHEN g % 10 = 0 THEN lpad(g::text, 100, 'x') ELSE 't' || g END, description => g::text) FROM generate_series(1, 3500) g});

draw_in_turn(2000) for 1, 2;
cmp_ok($ids{all}->max, '<', 30_000, 'tags that fit keep their ranges');
cmp_ok($s->query('SELECT count(*) FROM segid.stats WHERE issued = 2 AND claims = 0'), '>', 1000, 'at the cost of cold statistics');
is(problems($s), '', 'which is no problem');

draw_in_turn(3500) for 1, 2;
cmp_ok($s->query('SELECT entries FROM segid.memory()'), '<', 3500, 'with more, entries are evicted');
cmp_ok($s->query('SELECT used_bytes FROM segid.shortages()'), '<', 2 << 20, 'and memory stays within the bound');
$ids{$_}->is_unique("no ID of $_ came twice") for sort keys %ids;
is($ids{hot}->max, $ids{hot}->count, 'a hot tag is never evicted');
mends($s, 'memory_full|warning|', qr/tags in use were evicted/, 'full memory');

# Names of every length find room, in memory that short ones have filled.
sub draws_long_names
{
	my ($name) = @_;
	my $tags = q{SELECT segid_next(tag) FROM segid.tags WHERE description = '9999'};

	is(try_sql($s, "$tags; $tags")->{sqlstate}, '00000', "long names evict cold tags $name");
	my $ids = recorder();
	$ids->add($s->query(q{SELECT segid_next(repeat('y', 255)) FROM generate_series(1, 3)}));
	return is($ids->max, draw($s, 'y' x 255) - 1, 'and keep their ranges while they are in use');
}

my $SHORT = q{SELECT count(segid_next(tag)) FROM segid.tags WHERE length(tag) < 32};
$s->query(q{SELECT segid_create(repeat('y', n), description => '9999') FROM generate_series(32, 255) n});
$node->restart;
$s = session($node);
$s->query($SHORT);
draws_long_names('at the limit');

$s->query(q{ALTER SYSTEM SET segid.max_memory = '64MB'});
$node->restart;
$s = session($node);
$s->query($SHORT);
$s->query('ALTER SYSTEM RESET segid.max_memory');
$node->reload;
poll_sql($s, 'SHOW segid.max_memory', '2MB');
draws_long_names('after the limit was lowered');

done_testing();
