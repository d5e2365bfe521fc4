# Drawing IDs, and comparing them with earlier ones.

package SegidTest::Ids;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use SegidTest::Queries qw(literal poll);
use SegidTest::Recorder;
use Test::More;

our @EXPORT_OK = qw(recorder draw_sql draw draw_list draw_last draw_buffered fill_buffer drain mark_of is_above repeats rises);

my $MOST_BUFFERED = 10_000;
my $SHORT_TIMEOUT = '100ms';

sub recorder
{
	return SegidTest::Recorder->new;
}

# draw_sql(TAG, [COUNT]): a query for that many IDs, by default one.
sub draw_sql
{
	my ($tag, $count) = @_;
	return sprintf 'SELECT segid_next(%s) FROM generate_series(1, %s)', literal($tag), $count // 1;
}

# draw(SESSION, TAG, [COUNT]): the IDs as one string, a line each.
sub draw
{
	my ($session, $tag, $count) = @_;
	return $session->query(draw_sql($tag, $count));
}

# draw_list(SESSION, TAG, [COUNT]): the IDs as a list.
sub draw_list
{
	my (@arguments) = @_;
	return split /\n/, draw(@arguments);
}

# draw_last(SESSION, TAG, [COUNT]): only the greatest of the IDs.
sub draw_last
{
	my ($session, $tag, $count) = @_;
	return $session->query('SELECT max(id) FROM (' . draw_sql($tag, $count) . ') drawn (id)');
}

# draw_buffered(SESSION, TAG): draws the IDs that are in the tag's buffer now.
sub draw_buffered
{
	my ($session, $tag) = @_;
	return draw($session, $tag, $session->query('SELECT remaining FROM segid.status WHERE tag = ' . literal($tag)));
}

# fill_buffer(SESSION, TAG, RECORDER, [IDS AT A TIME]): draws until the next segment is ready, so that
# no claim is in flight, and returns how many IDs are buffered.
sub fill_buffer
{
	my ($session, $tag, $ids, $count) = @_;

	return poll(
		"a full buffer for tag $tag",
		sub {
			$ids->add(draw($session, $tag, $count));
			return $session->query('SELECT remaining FROM segid.status WHERE next_ready AND tag = ' . literal($tag));
		});
}

# drain(SESSION, TAG, RECORDER): draws one ID at a time until a call fails, and returns how many it got.
sub drain
{
	my ($session, $tag, $ids) = @_;

	$session->query("SET segid.claim_timeout = '$SHORT_TIMEOUT'");
	for my $drawn (0 .. $MOST_BUFFERED)
	{
		my $result = $session->try_query(draw_sql($tag));
		if ($result->{sqlstate} ne '00000')
		{
			$session->query('RESET segid.claim_timeout');
			return $drawn;
		}
		$ids->add($result->{stdout});
	}
	croak "tag $tag never stopped";
}

# mark_of(SESSION, TAG): the highest ID that the tag has claimed.
sub mark_of
{
	my ($session, $tag) = @_;
	return $session->query('SELECT max_id FROM segid.marks WHERE tag = ' . literal($tag));
}

# is_above(RECORDER, OUTPUT, NAME): one assertion, that new IDs exceed all that were recorded.  Records them.
sub is_above
{
	my ($ids, $output, $name) = @_;
	my $highest = $ids->max // croak 'no ID was recorded';
	my ($lowest) = sort { $a <=> $b } $ids->add($output);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return cmp_ok($lowest, '>', $highest, $name);
}

# repeats(RECORDER, OUTPUT): how many of these IDs were recorded before.  Does not record them.
sub repeats
{
	my ($ids, $output) = @_;
	my %seen = map { $_ => 1 } $ids->ids;

	return scalar grep { $seen{$_} } split /\n/, $output;
}

# rises(ID...): whether there are several, each above the one before.
sub rises
{
	my (@ids) = @_;
	return @ids > 1 && !grep { $ids[$_] <= $ids[ $_ - 1 ] } 1 .. $#ids;
}

1;
