# Clients that keep ordering from shops while something else happens.  Half of them keep their
# connection, and the others reconnect after each batch.

package SegidTest::Load;

use strict;
use warnings;

use List::Util qw(all);
use SegidTest;
use Test::More;

my $COMMANDS_IN_BATCH = 10;
my $ORDERS_IN_COMMAND = 7;

# new(NODE, SHOP...): starts them.
sub new
{
	my ($class, $node, @shops) = @_;
	my @clients = map { ({ shop => $_, batches => 0 }, { shop => $_, batches => 0, reconnects => 1 }) } @shops;
	my $self = bless { node => $node, clients => \@clients, errors => [] }, $class;

	$self->_start($_) for @clients;
	return $self;
}

# run_until(WHAT, CODE): keeps the clients busy until CODE is true.
sub run_until
{
	my ($self, $what, $done) = @_;

	return poll(
		$what,
		sub {
			for my $client (grep { $_->{session}->is_done } @{ $self->{clients} })
			{
				$self->_finish($client);
				$self->_start($client);
			}
			return $done->();
		});
}

# Until each client has run a whole batch that began after this call.
sub run_a_while
{
	my ($self) = @_;
	my @clients = @{ $self->{clients} };
	my @goals = map { $_->{batches} + 2 } @clients;

	return $self->run_until('more orders', sub { all { $clients[$_]{batches} >= $goals[$_] } keys @clients });
}

# beside(SESSION, SQL): the result, as from try_query.
sub beside
{
	my ($self, $session, $sql) = @_;

	$session->start($sql);
	$self->run_until($sql, sub { $session->is_done });
	return $session->finish;
}

# stop(NAME): one assertion, that no order failed.
sub stop
{
	my ($self, $name) = @_;

	$self->run_a_while;
	$self->_finish($_) for @{ $self->{clients} };
	$self->{clients} = [];

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is_deeply($self->{errors}, [], $name);
}

sub _start
{
	my ($self, $client) = @_;

	$client->{session} = $client->{shop}->session_on($self->{node}, 'shop_app') if $client->{reconnects} || !$client->{session};
	return $client->{session}->start($client->{shop}->order_sql($ORDERS_IN_COMMAND) x $COMMANDS_IN_BATCH);
}

sub _finish
{
	my ($self, $client) = @_;
	my $result = $client->{session}->finish;

	$client->{shop}->add_orders($result->{stdout});
	push @{ $self->{errors} }, $result->{stderr} if $result->{sqlstate} ne '00000';
	return $client->{batches}++;
}

1;
