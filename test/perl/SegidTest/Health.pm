# For the tests of monitoring: that a problem is shown, and that its advice mends it.

package SegidTest::Health;

use strict;
use warnings;

use Exporter qw(import);
use SegidTest::Queries qw(poll);
use Test::More;

our @EXPORT_OK = qw(problems advice mends);

# problems(SESSION): a line of "code|severity|tag" for each.
sub problems
{
	my ($session) = @_;
	return $session->query('SELECT code, severity, tag FROM segid.health');
}

# advice(SESSION): that of every problem, as one script.
sub advice
{
	my ($session) = @_;
	return $session->query('SELECT DISTINCT advice FROM segid.health');
}

# mends(SESSION, PROBLEMS, PATTERN, NAME)
# Health shows just PROBLEMS, described as in PATTERN, and is empty once its advice has run.
sub mends
{
	my ($session, $expected, $pattern, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is(problems($session), $expected, "$name: reported");
	like($session->query('SELECT problem FROM segid.health'), $pattern, "$name: described");
	$session->query(advice($session));
	return ok(poll("health to clear after $name", sub { problems($session) eq '' }), "$name: mended by the advice");
}

1;
