# Interleaved measurements, and ratios between them.
#
# Every round measures each contender once, in an order that rotates.  A ratio
# is the median of the rounds' own ratios, so a machine that slows down for a
# while affects both sides alike.

package Bench::Samples;

use strict;
use warnings;

use List::Util qw(pairs);

# A slow machine gets fewer rounds, so that the whole run stays short.
my $BUDGET_S = 45;
my $FEWEST_ROUNDS = 7;

sub quantile
{
	my ($share, @values) = @_;
	@values = sort { $a <=> $b } @values;
	return $values[ int($share * $#values + 0.5) ];
}

# measure(ROUNDS, NAME => FUNCTION, ...): each function returns seconds for one unit of work.
sub measure
{
	my ($class, $rounds, @contenders) = @_;
	my $deadline = time + $BUDGET_S;
	my @order = pairs @contenders;
	my $self = bless { names => [ map { $_->key } @order ] }, $class;

	for my $round (1 .. $rounds)
	{
		last if $round > $FEWEST_ROUNDS && time > $deadline;
		push @{ $self->{seconds}{ $_->key } }, $_->value->() for @order;
		push @order, shift @order;
	}
	return $self;
}

sub names
{
	my ($self) = @_;
	return @{ $self->{names} };
}

sub seconds
{
	my ($self, $name) = @_;
	return quantile(0.5, @{ $self->{seconds}{$name} });
}

# How many times as long the first takes as the second.
sub ratio
{
	my ($self, $slow, $fast) = @_;
	my ($top, $bottom) = @{ $self->{seconds} }{ $slow, $fast };
	return quantile(0.5, map { $top->[$_] / $bottom->[$_] } 0 .. $#{$top});
}

1;
