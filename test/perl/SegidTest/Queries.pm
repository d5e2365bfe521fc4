# Connecting, waiting for something to happen, and asserting how SQL fails.

package SegidTest::Queries;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Utils;
use SegidTest::Session;
use Test::More;
use Time::HiRes qw(time sleep);

our @EXPORT_OK = qw(session session_of literal try_sql fails_with times_out poll poll_sql poll_wait);

my $FIRST_POLL_S = 0.005;
my $LONGEST_POLL_S = 0.1;
my @CLAIM_TIMEOUTS_MS = map { 100 << $_ } 0 .. 7;

# session(NODE, db => NAME, user => NAME, host => FOLDER OF A POOLER'S SOCKET)
sub session
{
	my (@arguments) = @_;
	return SegidTest::Session->new(@arguments);
}

# literal(TEXT): quoted for SQL.
sub literal
{
	my ($text) = @_;
	return q{'} . ($text =~ s/'/''/gr) . q{'};
}

# session_of(TARGET): a TARGET is a session, or a node for a new connection to postgres.
sub session_of
{
	my ($target) = @_;
	return $target->isa('SegidTest::Session') ? $target : session($target);
}

# try_sql(TARGET, SQL): the result, as from SegidTest::Session::try_query.
sub try_sql
{
	my ($target, $sql) = @_;
	return session_of($target)->try_query($sql);
}

# fails_with(TARGET, SQL, SQLSTATE, [PATTERN,] NAME)
# One assertion.  PATTERN sees the message, the detail and the hint.
sub fails_with
{
	my ($target, $sql, $sqlstate, @rest) = @_;
	my $name = pop @rest;
	my $pattern = $rest[0] // qr/^/;
	my $result = try_sql($target, $sql);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($result->{sqlstate} eq $sqlstate && scalar($result->{stderr} =~ $pattern), $name)
	  || diag("expected $sqlstate and $pattern, got $result->{sqlstate}:\n$result->{stderr}$result->{stdout}");
}

# times_out(SESSION, SQL, CAUSE, NAME): one assertion, that SQL fails with 55P03, that cause and a hint.
# The error has the cause only once the worker has met the fault, so the timeout grows until then.
sub times_out
{
	my ($session, $sql, $cause, $name) = @_;
	my $result;

	for my $timeout (@CLAIM_TIMEOUTS_MS)
	{
		$session->query("SET segid.claim_timeout = $timeout");
		$result = $session->try_query($sql);
		last if $result->{sqlstate} ne '55P03' || $result->{stderr} =~ $cause;
	}
	$session->query('RESET segid.claim_timeout');

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like($result->{stderr}, qr/ERROR:  55P03: (?=.*HINT:).*$cause/s, $name);
}

# poll(WHAT, CODE): returns CODE's first true value; dies if none comes in time.
sub poll
{
	my ($what, $code) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	my $pause = $FIRST_POLL_S;

	while (time < $deadline)
	{
		my $value = $code->();
		return $value if $value;
		sleep $pause;
		$pause *= 2 if $pause < $LONGEST_POLL_S;
	}
	croak "timed out waiting for $what";
}

# poll_sql(TARGET, SQL, [EXPECTED]): waits until SQL gives EXPECTED, by default "t".
sub poll_sql
{
	my ($target, $sql, $expected) = @_;
	my $session = session_of($target);

	$expected //= 't';
	return poll("\"$expected\" from $sql", sub { $session->query($sql) eq $expected });
}

# poll_wait(TARGET, SESSION, EVENT): whether what SESSION has started comes to wait for EVENT, rather
# than end.  EVENT is a wait event or a type of them.
sub poll_wait
{
	my ($target, $session, $event) = @_;
	my $watcher = session_of($target);
	my $waits = "SELECT '$event' IN (wait_event, wait_event_type) FROM pg_stat_activity WHERE pid = " . $session->pid;

	poll("a wait for $event, or an answer", sub { $session->is_done || $watcher->query($waits) eq 't' });
	return !$session->is_done;
}

1;
