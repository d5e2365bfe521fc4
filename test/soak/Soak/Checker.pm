# Judges the records of a soak run.  A record is one of these lines:
#
#   tag SERVER TAG STRIDE CACHE [rewinds]           comes before the tag's other records
#   draw SERVER TAG CLIENT START END FIRST LAST...  one command's IDs, as runs in steps of STRIDE
#   advance SERVER TAG CLIENT START END PAST        a segid_advance that succeeded
#   error SERVER SQLSTATE MESSAGE
#   fault KIND END
#   loss SERVER FROM UNTIL                          a restore; comes before the commands that end after FROM
#
# A tag that rewinds, such as a sequence, may repeat after a restore what it issued between FROM and
# UNTIL.  Those commands are a lost history, and are judged only against each other and the earlier ones.
#
# Times are nanoseconds on one clock.  Each client's records are in order, but
# those of different clients may be mixed in any way.  A primary and its standby
# are one SERVER.

package Soak::Checker;

use strict;
use warnings;
use integer;

use Carp qw(croak);
use List::Util qw(any max);

our @CHECKS = qw(unique order advance progress errors);

my $MAX_EXAMPLES = 3;

# A cancel or timeout, a server that is going or coming, no segment in time, a lost connection.
my $EXPECTED_SQLSTATE = qr/^(?:57014|57P0[123]|55P03|08...)$/;

my $NUMBER = qr/[0-9]{1,19}/;
my %RECORDS = (
	tag => [qr/^\S+ \S+ [1-9][0-9]* (?:statement|backend|none)(?: rewinds)?$/, \&_add_tag],
	draw => [qr/^\S+ \S+ \S+ [0-9]+ [0-9]+ [0-9 ]+$/, \&_add_draw],
	advance => [qr/^\S+ \S+ \S+ $NUMBER $NUMBER $NUMBER$/, \&_add_advance],
	error => [qr/^\S+ \w{5} /, \&_add_error],
	fault => [qr/^\S+ $NUMBER$/, \&_add_fault],
	loss => [qr/^\S+ $NUMBER $NUMBER$/, \&_add_loss],);

# A command is an array of these.  HIGH is an advance's PAST.  HISTORY is the number of its loss, or 0.
my ($START, $END, $LOW, $HIGH, $CLIENT, $HISTORY) = (0 .. 5);

sub new
{
	my ($class) = @_;
	return bless {
		sources => {},    # by "SERVER TAG"
		strides => {},    # by tag
		runs => {},       # by tag, and by remainder and history, since only those runs may not share an ID
		losses => {},     # by server, in order
		allowed => [],
		problems => { map { $_ => { count => 0, examples => [] } } @CHECKS },
		totals => { ids => 0, draws => 0, advances => 0, faults => 0 },
		errors => {},
		faults => {},
		last_fault => 0,
	}, $class;
}

# Dies of a line that is no record: skipping it could hide a repeat.
sub add
{
	my ($self, $line) = @_;
	my ($kind, $rest) = split / /, $line, 2;
	my $record = $RECORDS{ $kind // '' };

	croak "not a record: $line" if !$record || ($rest // '') !~ $record->[0];
	$record->[1]->($self, split / /, $rest);
	return;
}

sub _problem
{
	my ($self, $check, $count, $example) = @_;
	my $problem = $self->{problems}{$check};

	$problem->{count} += $count;
	push @{ $problem->{examples} }, $example if @{ $problem->{examples} } < $MAX_EXAMPLES;
	return;
}

sub _source
{
	my ($self, $server, $tag) = @_;
	return $self->{sources}{"$server $tag"} // croak "tag $tag was not declared for $server";
}

sub _add_tag
{
	my ($self, $server, $tag, $stride, $cache, $rewinds) = @_;

	croak "tag $tag has two strides" if ($self->{strides}{$tag} //= $stride) != $stride;
	$self->{sources}{"$server $tag"} //= {
		name => "$tag on $server", cache => $cache, losses => $rewinds ? ($self->{losses}{$server} //= []) : [],
		draws => [], advances => [], latest => {}, last_start => 0 };
	return;
}

sub _add_loss
{
	my ($self, $server, $from, $until) = @_;
	push @{ $self->{losses}{$server} }, { from => $from, until => $until };
	return;
}

# A client connects before its command starts, so the command ran before the first restore after that start.
sub _history
{
	my ($source, $start, $end) = @_;
	my $losses = $source->{losses};
	my $next = @$losses;

	$next-- while $next > 0 && $losses->[ $next - 1 ]{until} > $start;
	return $next < @$losses && $losses->[$next]{from} < $end ? $next + 1 : 0;
}

sub _add_draw
{
	my ($self, $server, $tag, $client, $start, $end, @ends) = @_;
	my $source = $self->_source($server, $tag);
	my $stride = $self->{strides}{$tag};
	my $history = _history($source, $start, $end);
	my $draw = [ 0 + $start, 0 + $end, 0 + $ends[0], 0, $client, $history ];

	while (my ($first, $last) = splice @ends, 0, 2)
	{
		croak "not a run of $source->{name}: $first" if !defined $last || $last < $first || ($last - $first) % $stride;

		# Whatever the cache, one client's IDs rise.  0 is no ID, but is what a NULL is recorded as.
		my $latest = $source->{latest}{"$client $history"} // $source->{latest}{"$client 0"} // 0;
		$self->_problem('order', 1, "$source->{name}: $client got $first after $latest") if $first <= $latest;
		$source->{latest}{"$client $history"} = $last;

		$draw->[$LOW] = 0 + $first if $first < $draw->[$LOW];
		$draw->[$HIGH] = 0 + $last if $last > $draw->[$HIGH];
		push @{ $self->{runs}{$tag}{ $first % $stride . " $history" } }, [ 0 + $first, 0 + $last, $draw ];
		$self->{totals}{ids} += ($last - $first) / $stride + 1;
	}
	push @{ $source->{draws} }, $draw;
	$source->{last_start} = $start if $start > $source->{last_start};
	$self->{totals}{draws}++;
	return;
}

sub _add_advance
{
	my ($self, $server, $tag, $client, $start, $end, $past) = @_;
	my $source = $self->_source($server, $tag);

	push @{ $source->{advances} }, [ $start, $end, $past, $past, $client, _history($source, $start, $end) ];
	$self->{totals}{advances}++;
	return;
}

sub _add_error
{
	my ($self, $server, $sqlstate, @message) = @_;

	$self->{errors}{$sqlstate}++;
	return if $sqlstate =~ $EXPECTED_SQLSTATE || any { "$sqlstate @message" =~ $_ } @{ $self->{allowed} };
	$self->_problem('errors', 1, "$sqlstate on $server: @message");
	return;
}

# For errors that a scenario's own work gives.  The patterns are matched against "SQLSTATE MESSAGE".
sub allow_errors
{
	my ($self, @patterns) = @_;
	push @{ $self->{allowed} }, @patterns;
	return;
}

sub _add_fault
{
	my ($self, $kind, $end) = @_;

	$self->{faults}{$kind}++;
	$self->{totals}{faults}++;
	$self->{last_fault} = max($self->{last_fault}, $end);
	return;
}

sub _check_unique
{
	my ($self, $tag, $runs) = @_;
	my $furthest;

	for my $run (sort { $a->[0] <=> $b->[0] } @$runs)
	{
		my ($first, $last, $draw) = @$run;

		if ($furthest && $first <= $furthest->[1])
		{
			my $until = $last < $furthest->[1] ? $last : $furthest->[1];
			$self->_problem('unique', ($until - $first) / $self->{strides}{$tag} + 1,
				"$tag: $first to $until went to $furthest->[2][$CLIENT] at $furthest->[2][$END]"
				  . " and to $draw->[$CLIENT] at $draw->[$END]");
		}
		$furthest = $run if !$furthest || $last > $furthest->[1];
	}
	return;
}

# Each draw must be above every one of the barriers that had ended when it started.
sub _check_barriers
{
	my ($self, $check, $source, $barriers) = @_;
	my @ahead = sort { $a->[$END] <=> $b->[$END] } @$barriers;
	my %highest;    # by history

	for my $draw (sort { $a->[$START] <=> $b->[$START] } @{ $source->{draws} })
	{
		while (@ahead && $ahead[0][$END] < $draw->[$START])
		{
			my $passed = shift @ahead;
			my $before = $highest{ $passed->[$HISTORY] };
			$highest{ $passed->[$HISTORY] } = $passed if !$before || $passed->[$HIGH] > $before->[$HIGH];
		}
		my ($highest) = grep { $_ && $draw->[$LOW] <= $_->[$HIGH] } @highest{ 0, $draw->[$HISTORY] };
		next if !$highest;
		$self->_problem($check, 1,
			"$source->{name}: $draw->[$CLIENT] asked at $draw->[$START] and got $draw->[$LOW],"
			  . " but $highest->[$CLIENT] had reached $highest->[$HIGH] at $highest->[$END]");
	}
	return;
}

# The "TAG on SERVER" that nobody has drawn from since the last fault.
sub stalled
{
	my ($self) = @_;
	my @names = sort map { $_->{name} } grep { $_->{last_start} <= $self->{last_fault} } values %{ $self->{sources} };
	return @names;
}

# Whether the records have shown a problem already.  Most show only in finish().
sub has_problems
{
	my ($self) = @_;
	return any { $_->{count} } values %{ $self->{problems} };
}

# The counts so far: ids, draws, advances and faults.
sub totals
{
	my ($self) = @_;
	return $self->{totals};
}

# counts('errors') by SQLSTATE, or counts('faults') by kind.
sub counts
{
	my ($self, $what) = @_;
	return $self->{$what};
}

# finish(ids => N, faults => N), the least that the run must have reached.
# Returns {count, examples} for each check.  The count of "unique" is of IDs.
sub finish
{
	my ($self, %least) = @_;

	for my $tag (sort keys %{ $self->{runs} })
	{
		$self->_check_unique($tag, $_) for values %{ $self->{runs}{$tag} };
	}
	for my $source (values %{ $self->{sources} })
	{
		$self->_check_barriers('order', $source, $source->{draws}) if $source->{cache} ne 'backend';
		$self->_check_barriers('advance', $source, $source->{advances});
	}

	$self->_problem('progress', 1, "no ID of $_ after the last fault") for $self->stalled;
	$least{ids} = max(1, $least{ids} // 0);
	for my $what (grep { $self->{totals}{$_} < $least{$_} } sort keys %least)
	{
		$self->_problem('progress', 1, "$self->{totals}{$what} $what of at least $least{$what}");
	}
	return $self->{problems};
}

1;
