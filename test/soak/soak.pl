# Runs one scenario of the soak in the current folder, which must be empty, and
# prints "ok" or "FAILED" for each check.  scripts/soak calls it.
#
# usage: soak.pl PROGRAM_FOLDER SCENARIO SEED FAULTS IDS SECONDS

use strict;
use warnings;

use FindBin;
use lib $FindBin::Bin;

use List::Util qw(shuffle);
use Soak::Checker;
use Soak::Clients;
use Soak::Cluster;
use Soak::Faults;
use Soak::Features;
use Soak::Server;
use Soak::Single;
use Soak::Util qw(linger now pick poll);

my $CALM_S = 0.3;
my %SCENARIOS = (
	single => \&Soak::Single::with_standby,
	fenced => \&Soak::Single::with_fence,
	unfenced => \&Soak::Features::with_no_fence,
	cluster => \&Soak::Cluster::with_segid,
	features => \&Soak::Features::with_standby,
	native => \&Soak::Single::with_sequences,);

my ($programs, $name, $seed, $least_faults, $least_ids, $seconds) = @ARGV;
my $checker = Soak::Checker->new;
my $clients = Soak::Clients->new($programs, $checker);
my $totals = $checker->totals;
my $began = now();

# Waits for an ID of each tag.  A snowflake tag waits out its lease after a restart, so it counts only if asked for.
sub await_progress
{
	my (%options) = @_;
	my @stalled;

	poll(
		sub { 'an ID of ' . join ', ', @stalled },
		sub {
			$clients->collect;
			die "the records show a violation\n" if $name ne 'native' && $checker->has_problems;
			@stalled = grep { $options{snowflake} || !/^snowflake / } $checker->stalled;
			return !@stalled;
		});
	return;
}

sub cause_fault
{
	my ($scenario, $kind, @targets) = @_;
	my $target = pick(@targets);

	linger($CALM_S);
	($scenario->{own_faults}{$kind} // sub { Soak::Faults::inflict($kind, @_) })->($target);
	$clients->record_loss($target, @$_) for $target->primary->take_losses;
	$clients->record_fault($target->name . ":$kind");
	await_progress();
	return;
}

# Faults come in shuffled rounds, so that even the shortest run has one of each.
sub soak
{
	my $scenario = $SCENARIOS{$name}->($clients, $checker);
	my $unfinished = $scenario->{unfinished} // sub { 0 };

	do
	{
		await_progress(snowflake => 1);
		for my $fault (shuffle @{ $scenario->{faults} })
		{
			die "the run did not end within $seconds s\n" if now() - $began > $seconds;
			cause_fault($scenario, @$fault);
			$scenario->{after_fault}->() if $scenario->{after_fault};
		}
	} while ($totals->{faults} < $least_faults || $totals->{ids} < $least_ids || $unfinished->());
	$clients->finish;
	$scenario->{finish}->() if $scenario->{finish};
	return;
}

sub verdict
{
	my ($passed, $claim, @details) = @_;

	print $passed ? 'ok' : 'FAILED', " $name: $claim\n", map { "    $_\n" } @details;
	return $passed;
}

sub listed
{
	my ($counts) = @_;
	return join(', ', map { "$_ $counts->{$_}" } sort keys %$counts) || 'none';
}

local $| = 1;
local @SIG{qw(INT TERM HUP)} = (sub { die "interrupted\n" }) x 3;
srand $seed;

my $completed = eval { soak(); 1 };
chomp(my $failure = $@);
$_->thaw for Soak::Server::all();
$clients->stop;
$_->crash for grep { $_->is_running } Soak::Server::all();

printf "%s: seed %d, %d IDs in %d commands, %d advances, %d faults, %.0f s\n",
  $name, $seed, @$totals{qw(ids draws advances faults)}, now() - $began;
print "    $_: ", listed($checker->counts($_)), "\n" for qw(faults errors);

my $problems = $checker->finish(ids => $least_ids, faults => $least_faults);
my @crashes = map { $_->own_crashes } Soak::Server::all();
my @verdicts = (
	verdict($completed, 'the run came to its end', $completed ? () : $failure),
	verdict(!@crashes, 'no process crashed by itself', @crashes));

for my $check (@Soak::Checker::CHECKS)
{
	my ($count, $examples) = @{ $problems->{$check} }{qw(count examples)};

	if ($name eq 'native' && $check eq 'unique')
	{
		push @verdicts, verdict($count > 0, "the checker finds a sequence's repeats: $count IDs");
	}
	elsif ($name ne 'native' || $check eq 'progress' || $check eq 'errors')
	{
		push @verdicts, verdict($count == 0, "$check: $count violations", @$examples);
	}
}
exit((grep { !$_ } @verdicts) ? 1 : 0);
