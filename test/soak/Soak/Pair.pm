# A primary and its synchronous standby, which swap roles at each failover.

package Soak::Pair;

use strict;
use warnings;

use Soak::Server;

# new(NAME, SQL, SETTING...): runs SQL on the primary before it has a standby.
sub new
{
	my ($class, $name, $sql, @settings) = @_;
	my ($primary, $standby) = map { Soak::Server->new("${name}_$_") } qw(a b);

	$primary->create(@settings)->drop_templates->sql($sql);
	$primary->configure(q{synchronous_standby_names = 'standby'});
	$primary->sql('SELECT pg_reload_conf()');
	$standby->follow($primary);

	my $self = bless { name => $name, primary => $primary, standby => $standby }, $class;
	$self->{hosts} = join ',', $primary->hosts, $standby->hosts;
	$self->await_standby;
	return $self;
}

sub name
{
	my ($self) = @_;
	return $self->{name};
}

sub hosts
{
	my ($self) = @_;
	return $self->{hosts};
}

sub primary
{
	my ($self) = @_;
	return $self->{primary};
}

sub standby
{
	my ($self) = @_;
	return $self->{standby};
}

sub await_standby
{
	my ($self) = @_;
	$self->{primary}->await(q{SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'});
	return;
}

# The standby keeps synchronous_standby_names, so it commits nothing alone until the other is back.
sub fail_over
{
	my ($self) = @_;
	my ($old, $new) = @$self{qw(primary standby)};

	$old->crash if $old->is_running;
	$new->start if !$new->is_running;
	$new->promote;
	@$self{qw(primary standby)} = ($new, $old);
	$old->follow($new);
	$self->await_standby;
	return;
}

1;
