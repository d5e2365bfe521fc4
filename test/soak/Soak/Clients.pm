# The client processes of a run, and the way of their records to the checker.

package Soak::Clients;

use strict;
use warnings;

use Fcntl qw(SEEK_CUR);
use IO::File;
use POSIX qw(WNOHANG);
use Soak::Util qw(append now poll);

my $MAX_SEED = 2**31;
my $DRIVER_RECORDS = 'driver.records';

# The clients take all the time that they can get, which would slow down the driver, and so the faults.
my $NICENESS = 5;

# A generic plan keeps a parameter from becoming a constant.  The timeout lets a client move on to other tags in an outage.
my $OPTIONS = '-c plan_cache_mode=force_generic_plan -c segid.claim_timeout=200ms';

# new(FOLDER, CHECKER): the folder has the programs of client.c and repeater.c.
sub new
{
	my ($class, $programs, $checker) = @_;
	return bless { programs => $programs, checker => $checker, running => {}, readers => [] }, $class;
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

# record_loss(SERVER, FROM, UNTIL): a restore may have undone what the server did between those times.
sub record_loss
{
	my ($self, $server, @times) = @_;
	$self->_record(sprintf 'loss %s %.0f %.0f', $server->name, map { $_ * 1e9 } @times);
	return;
}

# What the driver itself has done: record_command("draw" or "advance", SERVER, TAG, START, NUMBER...)
sub record_command
{
	my ($self, $kind, $server, $tag, $began, @numbers) = @_;
	$self->_record(sprintf '%s %s %s driver %.0f %.0f %s', $kind, $server->name, $tag, $began * 1e9, now() * 1e9, "@numbers");
	return;
}

# start(on => SERVER, tags => [TAG...], database => NAME, user => NAME, function => NAME)
# A TAG is a hash of name and cache, and of the limits that client.c describes.  With "rewinds", it goes back in a restore.
sub start
{
	my ($self, %client) = @_;
	my @arguments = ($client{function} // 'segid_next');

	for my $tag (@{ $client{tags} })
	{
		my $stride = $tag->{stride} // 1;
		$self->_record(join ' ', 'tag', $client{on}->name, $tag->{name}, $stride, $tag->{cache}, $tag->{rewinds} ? 'rewinds' : ());
		push @arguments, join ':', $tag->{name}, $stride, map { $_ // 0 } @$tag{qw(bulk reserve advance insert)};
	}
	$self->_launch('client', \%client, @arguments);
	return;
}

# repeat(on => SERVER, commands => [SQL...], pause_ms => N, user => NAME, settings => OPTIONS, lasts => BOOLEAN)
# One that lasts goes on after finish().
sub repeat
{
	my ($self, %client) = @_;
	$self->_launch('repeater', \%client, $client{pause_ms}, @{ $client{commands} });
	return;
}

sub _conninfo
{
	my ($client, $number) = @_;
	return sprintf q{host='%s' dbname=%s %s target_session_attrs=read-write application_name=soak_%d options='%s -c synchronous_commit=%s %s'},
	  $client->{on}->hosts, $client->{database} // 'postgres', $client->{user} ? "user=$client->{user}" : '',
	  $number, $OPTIONS, $number % 2 ? 'off' : 'on', $client->{settings} // '';
}

sub _launch
{
	my ($self, $program, $client, @own) = @_;
	my $number = 1 + @{ $self->{readers} };
	my $name = "$program$number";
	my @arguments = ($name, int rand $MAX_SEED, $client->{on}->name, _conninfo($client, $number), @own);

	append("$name.records");
	my $file = IO::File->new("$name.records", '<') or die "could not read $name.records: $!\n";
	push @{ $self->{readers} }, { file => $file, rest => '' };

	my $pid = fork // die "could not fork: $!\n";
	if ($pid == 0)
	{
		open(STDOUT, '>>', "$name.records") or POSIX::_exit(1);
		POSIX::nice($NICENESS);
		exec "$self->{programs}/$program", @arguments or POSIX::_exit(1);
	}
	$self->{running}{$pid} = $name;
	$self->{lasting}{$pid} = 1 if $client->{lasts};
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

		sysread($file, $reader->{rest}, (-s $file) - sysseek($file, 0, SEEK_CUR), length $reader->{rest}) // die "could not read a record: $!\n";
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
	my $ending = sub { grep { !$self->{lasting}{$_} } keys %$running };

	kill 'USR1', $ending->();
	poll(
		sub { 'the last draws of ' . join ', ', sort @$running{ $ending->() } },
		sub {
			for my $pid ($ending->())
			{
				next if waitpid($pid, WNOHANG) == 0;
				my $name = delete $running->{$pid};
				die "$name failed\n" if $? != 0;
			}
			return !$ending->();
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
