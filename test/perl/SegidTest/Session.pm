# One connection that stays open, through psql.  PostgreSQL's own class for this
# differs between versions and does not report SQLSTATEs.

package SegidTest::Session;

use strict;
use warnings;

use Carp qw(croak);
use IO::Select;
use IPC::Open3 qw(open3);
use PostgreSQL::Test::Utils;
use Symbol qw(gensym);

# psql prints this on both streams once it has dealt with a query.
my $END_MARK = '--segid-end-of-query--';
my $READ_BYTES = 1 << 16;

sub new
{
	my ($class, $node, %options) = @_;
	my $self = bless { stdin => '', stdout => '', stderr => '', owner => $$ }, $class;
	my @command = (
		$node->installed_command('psql'),
		qw(-XAtq -v VERBOSITY=verbose -f - -d),
		$node->connstr($options{db} // 'postgres') . ' client_encoding=UTF8');

	$command[-1] .= " host='$options{host}'" if defined $options{host};
	push @command, '-U', $options{user} if defined $options{user};
	$self->{psql} = open3(my $stdin, my $stdout, my $stderr = gensym, @command);
	$stdin->blocking(0);
	$self->{input} = $stdin;
	$self->{outputs} = IO::Select->new([ $stdout, 'stdout' ], [ $stderr, 'stderr' ]);
	$self->{pid} = $self->query('SELECT pg_backend_pid()');
	return $self;
}

# The backend's process ID.
sub pid
{
	my ($self) = @_;
	return $self->{pid};
}

# Sends SQL without waiting for it.  Each statement is a client command of its
# own, and those after a failed one still run.
sub start
{
	my ($self, $sql) = @_;

	croak 'the session has quit' if !$self->{psql};
	croak "still running: $self->{sql}" if defined $self->{sql};
	$self->{sql} = $sql;
	$sql .= $sql =~ /--.*\z/ ? "\n;" : ';' if $sql !~ /;\s*\z/ && $sql !~ /^\s*\\.*\s*\z/m;
	utf8::encode($sql) if utf8::is_utf8($sql);
	$self->{stdin} .= "$sql\n\\echo $END_MARK\n\\warn $END_MARK\n";
	$self->_pump_until(sub { $self->{stdin} eq '' });
	return $self;
}

# Whether what was started has ended, without waiting.
sub is_done
{
	my ($self) = @_;

	$self->_pump(0);
	return $self->_has_answer || !$self->{outputs}->count;
}

# Waits for what was started, and returns {stdout, stderr, sqlstate}.  The
# SQLSTATE is the first error's, 00000 for none, or 08006 for a connection that
# was lost without one.
sub finish
{
	my ($self) = @_;

	croak 'nothing was started' if !defined $self->{sql};
	$self->_pump_until(sub { $self->_has_answer });

	# psql may report a closed connection and only give up at the next query.
	my $lost = !$self->_has_answer || $self->{stderr} =~ /server closed the connection/;
	my %result = map { $_ => $self->{$_} =~ s/\Q$END_MARK\E\n\z//r } qw(stdout stderr);
	my ($sqlstate) = $result{stderr} =~ /\b(?:ERROR|FATAL|PANIC):  ([0-9A-Z]{5}): /;

	chomp $result{stdout};
	$result{sqlstate} = $sqlstate // ($lost ? '08006' : '00000');
	$self->{$_} = '' for qw(stdout stderr);
	delete $self->{sql};
	return \%result;
}

sub try_query
{
	my ($self, $sql) = @_;
	return $self->start($sql)->finish;
}

# Returns the rows as psql -At prints them, and dies on an error.
sub query
{
	my ($self, $sql) = @_;
	my $result = $self->try_query($sql);

	croak "$sql\nfailed with $result->{sqlstate}: $result->{stderr}" if $result->{sqlstate} ne '00000';
	return $result->{stdout};
}

# Disconnects, even in the middle of a query.
sub quit
{
	my ($self) = @_;
	my $psql = delete $self->{psql} or return;

	kill 'KILL', $psql if defined $self->{sql};

	# Closing the pipe is not enough if a forked child has it open too.
	syswrite $self->{input}, "\\q\n";
	close $self->{input};
	waitpid $psql, 0;
	return;
}

sub DESTROY
{
	my ($self) = @_;

	# At exit the pipes may be gone already, and psql ends when its input does.
	return if ${^GLOBAL_PHASE} eq 'DESTRUCT' || $self->{owner} != $$;
	local $? = 0;
	return $self->quit;
}

sub _has_answer
{
	my ($self) = @_;
	my $tail = "$END_MARK\n";

	return !grep { length $self->{$_} < length $tail || substr($self->{$_}, -length $tail) ne $tail } qw(stdout stderr);
}

# Moves what is ready through the pipes.  Returns false if nothing was in time.
sub _pump
{
	my ($self, $timeout) = @_;
	local $! = 0;
	my $input = length $self->{stdin} ? IO::Select->new($self->{input}) : undef;
	my ($readable, $writable) = IO::Select->select($self->{outputs}, $input, undef, $timeout)
	  or return $!{EINTR};

	if (@$writable)
	{
		# If psql has gone, what it printed still counts.
		my $written = syswrite($self->{input}, $self->{stdin}) // ($!{EAGAIN} ? 0 : length $self->{stdin});
		substr $self->{stdin}, 0, $written, '';
	}
	for my $output (@$readable)
	{
		my ($pipe, $name) = @$output;
		sysread $pipe, $self->{$name}, $READ_BYTES, length $self->{$name} or $self->{outputs}->remove($output);
	}
	return 1;
}

sub _pump_until
{
	my ($self, $done) = @_;

	while (!$done->() && $self->{outputs}->count)
	{
		$self->_pump($PostgreSQL::Test::Utils::timeout_default) or croak "timed out in: $self->{sql}";
	}
	return;
}

1;
