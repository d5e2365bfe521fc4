# The client processes of a run, and the way of their records to the checker.

package Soak::Clients;

use strict;
use warnings;

use IO::File;
use POSIX qw(WNOHANG);
use Soak::Util qw(append now poll);

my $MAX_SEED = 2**31;
my $DRIVER_RECORDS = 'driver.records';

# A generic plan keeps a parameter from becoming a constant.  The timeout lets a client move on to other tags in an outage.
my $OPTIONS = '-c plan_cache_mode=force_generic_plan -c segid.claim_timeout=200ms';

sub new
{
	my ($class, $program, $checker) = @_;
	return bless { program => $program, checker => $checker, running => {}, readers => [] }, $class;
}

sub _record
{
	my ($self, $line) = @_;

	append($DRIVER_RECORDS, $line);
	$self->{checker}->add($line);
	return;
}

sub record_fault
{
	my ($self, $kind) = @_;
	$self->_record(sprintf 'fault %s %.0f', $kind, now() * 1e9);
	return;
}

# What the driver itself has done: record_command("draw" or "advance", SERVER, TAG, START, NUMBER...)
sub record_command
{
	my ($self, $kind, $server, $tag, $began, @numbers) = @_;
	$self->_record(sprintf '%s %s %s driver %.0f %.0f %s', $kind, $server->name, $tag, $began * 1e9, now() * 1e9, "@numbers");
	return;
}

# start(on => SERVER, tags => [TAG...], database => NAME, function => NAME)
# A TAG is a hash of name and cache, and of the limits that client.c describes.
sub start
{
	my ($self, %client) = @_;
	my $server = $client{on}->name;
	my $number = 1 + @{ $self->{readers} };
	my $name = "client$number";
	my $conninfo = sprintf q{host='%s' dbname=%s target_session_attrs=read-write application_name=soak options='%s -c synchronous_commit=%s'},
	  $client{on}->hosts, $client{database} // 'postgres', $OPTIONS, $number % 2 ? 'off' : 'on';
	my @arguments = ($name, int rand $MAX_SEED, $server, $conninfo, $client{function} // 'segid_next');

	for my $tag (@{ $client{tags} })
	{
		my $stride = $tag->{stride} // 1;
		$self->_record("tag $server $tag->{name} $stride $tag->{cache}");
		push @arguments, join ':', $tag->{name}, $stride, map { $_ // 0 } @$tag{qw(bulk reserve advance insert)};
	}

	append("$name.records");
	my $file = IO::File->new("$name.records", '<') or die "could not read $name.records: $!\n";
	push @{ $self->{readers} }, { file => $file, rest => '' };

	my $pid = fork // die "could not fork: $!\n";
	if ($pid == 0)
	{
		open(STDOUT, '>>', "$name.records") or POSIX::_exit(1);
		exec $self->{program}, @arguments or POSIX::_exit(1);
	}
	$self->{running}{$pid} = $name;
	return;
}

# Passes on the whole lines that the clients have written since the last call.
sub collect
{
	my ($self) = @_;
	my @running = keys %{ $self->{running} };

	# They can write faster than this reads, and each backlog would then be longer than the last.
	kill 'STOP', @running;
	for my $reader (@{ $self->{readers} })
	{
		my $file = $reader->{file};

		sysread($file, $reader->{rest}, -s $file, length $reader->{rest}) // die "could not read a record: $!\n";
		my @lines = split /\n/, $reader->{rest}, -1;
		$reader->{rest} = pop(@lines) // '';
		$self->{checker}->add($_) for @lines;
	}
	kill 'CONT', @running;
	return;
}

# Has each client draw once more from each of its tags, and waits for that.
sub finish
{
	my ($self) = @_;
	my $running = $self->{running};

	kill 'USR1', keys %$running;
	poll(
		sub { 'the last draws of ' . join ', ', sort values %$running },
		sub {
			for my $pid (keys %$running)
			{
				next if waitpid($pid, WNOHANG) == 0;
				my $name = delete $running->{$pid};
				die "$name failed\n" if $? != 0;
			}
			return !%$running;
		});
	return;
}

# Ends the clients that are left, and collects the last records.
sub stop
{
	my ($self) = @_;

	for my $pid (keys %{ $self->{running} })
	{
		kill 'KILL', $pid;
		waitpid $pid, 0;
	}
	$self->{running} = {};
	$self->collect;
	return;
}

1;
