# Servers that never talk share a tag by stripes or by ranges.

use strict;
use warnings;
use SegidTest;
use Test::More;

my @nodes = map { new_node("node$_", conf => "segid.node = $_") } 0, 2;
my ($zero, $two) = map { session($_) } @nodes;
my $ids = recorder();

$_->query(q{SELECT segid_create('t', step => 5, nodes => 3)}) for $zero, $two;
is_deeply([ $ids->add(draw($zero, 't', 3000)) ], [ map { 3 * $_ } 1 .. 3000 ], 'node 0 issues its stripe, densely');
is_deeply([ $ids->add(draw($two, 't', 3000)) ], [ map { 3 * $_ - 1 } 1 .. 3000 ], 'and node 2 its own');

$two->query(q{SELECT segid_advance('t', 1000000)});
is(scalar $ids->add(draw($two, 't', 1)), 1000001, 'an advance lands on the stripe');
$nodes[1]->stop('immediate');
$nodes[1]->start;
$two = session($nodes[1]);
is(scalar(grep { $_ % 3 != 2 } $ids->add(draw($two, 't', 100))), 0, 'and so does a restart');
$ids->is_unique('no ID came twice');

my $other = session($nodes[0]);
fails_with($other, q{SET segid.node = ''; SELECT segid_next('t')}, '55000', qr/needs a node number.*0 to 2/s, 'no node number, no ID');
fails_with($other, q{SET segid.node = 3; SELECT segid_next('t')}, '55000', qr/is 3.*allows 0 to 2/, 'nor with one too large');
fails_with($zero, q{SELECT segid_reserve('t', 10)}, '22023', qr/not contiguous/, 'a block would cross stripes');
fails_with($zero, "SELECT segid_create('u', nodes => $_)", '22023', qr/1 to 65536/, "nodes => $_ is refused") for 0, 65537;

$zero->query(q{SELECT segid_drop('t')});
fails_with($zero, "SELECT segid_create('t', nodes => $_)", '22023', qr/striped nodes=3/, "re-striping by $_ is refused") for 1, 2, 6;
$zero->query(q{SELECT segid_create('t', nodes => 3)});
cmp_ok(scalar $ids->add(draw($zero, 't', 1)), '>', 9000, 'the same stripes continue');
fails_with($zero, q{UPDATE segid.tags SET nodes = 2; SELECT segid_next('t')},
	'55000', qr/another mode or layout/, 'an edited definition stops the tag, buffer and all');
$zero->query(q{SELECT segid_create('plain'); SELECT segid_next('plain'); SELECT segid_drop('plain')});
fails_with($zero, q{SELECT segid_create('plain', nodes => 2)}, '22023', 'a plain tag that has issued cannot be striped');

for my $case (
	[ 'end', 10, 20, '12 15 18', '11 14 17 20' ],
	[ 'top', '9223372036854775800', '9223372036854775807',
		'9223372036854775800 9223372036854775803 9223372036854775806', '9223372036854775802 9223372036854775805' ])
{
	my ($tag, $start, $max, @expected) = @$case;

	for my $s ($zero, $two)
	{
		my @stripe = split / /, shift @expected;

		$s->query("SELECT segid_create('$tag', start => $start, max_value => $max, step => 2, max_step => 2, nodes => 3)");
		is_deeply([ draw_list($s, $tag, scalar @stripe) ], \@stripe, "a stripe ends at $stripe[-1]");
		fails_with($s, "SELECT segid_next('$tag')", '2200H', 'and is then exhausted');
	}
}
$zero->query(q{SELECT segid_create('none', start => 4, max_value => 5, nodes => 3)});
fails_with($zero, q{SELECT segid_next('none')}, '2200H', 'a range with no ID of the stripe is exhausted at once');

$zero->query(q{SELECT segid_create('region', max_value => 2500)});
$two->query(q{SELECT segid_create('region', start => 2501, max_value => 5000)});
is_deeply([ map { draw_list($_, 'region', 2500) } $zero, $two ], [ 1 .. 5000 ], 'disjoint ranges are used to their ends');
fails_with($zero, q{SELECT segid_next('region')}, '2200H', 'and one does not run into the next');
fails_with($zero, q{SELECT segid_advance('region', 2501)}, '22023', 'nor can it be advanced there');

done_testing();
