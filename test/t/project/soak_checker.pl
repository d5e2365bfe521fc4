# The soak's checker accepts good records, and finds each kind of bad one.

use strict;
use warnings;

use lib 'test/soak';
use Soak::Checker;
use Test::More;

my $TOP = 9_223_372_036_854_775_807;
my @ONE_SERVER = ('tag a t 1 statement');
my @TWO_SERVERS = (@ONE_SERVER, 'tag b t 1 statement');
my @STRIPED = ('tag a t 2 statement', 'tag b t 2 statement');
my @KEPT = ('tag a t 1 backend');

sub checker_of
{
	my (@records) = @_;
	my $checker = Soak::Checker->new;

	$checker->add($_) for @records;
	return $checker;
}

# finds(NAME, {CHECK => COUNT}, RECORD...): and nothing else.
sub finds
{
	my ($name, $expected, @records) = @_;
	my $problems = checker_of(@records)->finish;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	is_deeply({ map { $_ => $problems->{$_}{count} } grep { $problems->{$_}{count} } keys %$problems }, $expected, $name);
}

finds('adjoining runs are good', {}, @ONE_SERVER, 'draw a t x 1 2 1 10', 'draw a t y 3 4 11 11 20 30');
finds('two tags may share an ID', {}, @ONE_SERVER, 'tag a u 1 none', 'draw a t x 1 2 1 10', 'draw a u x 3 4 1 10');
finds('one shared end is a repeat', { unique => 1 }, @ONE_SERVER, 'draw a t x 1 4 1 10', 'draw a t y 2 3 10 20');
finds(
	'runs inside a long one are all counted',
	{ unique => 7 },
	@ONE_SERVER, 'draw a t x 1 9 1 100', 'draw a t y 2 3 10 11 50 54');
finds('a repeat within a command', { unique => 1, order => 1 }, @ONE_SERVER, 'draw a t x 1 2 1 5 5 5');
finds('a repeat between servers', { unique => 3 }, @TWO_SERVERS, 'draw a t x 1 2 1 10', 'draw b t y 3 4 8 20');
finds('stripes interleave', {}, @STRIPED, 'draw a t x 1 2 2 10', 'draw b t y 3 4 1 11');
finds('a repeat within a stripe', { unique => 2 }, @STRIPED, 'draw a t x 1 2 2 10', 'draw b t y 3 4 1 3 8 20');

my ($second, $third) = ($TOP - 1, $TOP - 2);
finds('the largest IDs are told apart', {}, @ONE_SERVER, "draw a t x 1 2 $third $second", "draw a t y 3 4 $TOP $TOP");
finds('and their repeats found', { unique => 1 }, @ONE_SERVER, "draw a t x 1 4 $third $second", "draw a t y 2 3 $second $TOP");

finds('a later command with a lower ID', { order => 1 }, @ONE_SERVER, 'draw a t y 3 4 7 7 30 30', 'draw a t x 1 2 5 5 10 10');
finds(
	'order is against the highest earlier ID, not the latest',
	{ order => 1 },
	@ONE_SERVER, 'draw a t x 1 3 50 50', 'draw a t y 2 4 10 10', 'draw a t z 5 6 20 20');
finds('overlapping commands have no order', {}, @ONE_SERVER, 'draw a t x 1 3 10 10', 'draw a t y 2 4 5 5');
finds('nor have two servers', {}, @TWO_SERVERS, 'draw a t x 1 2 10 10', 'draw b t y 3 4 5 5');
finds('nor two clients that keep their slices', {}, @KEPT, 'draw a t x 1 2 10 10', 'draw a t y 3 4 5 5');
finds('but each of those has', { order => 1 }, @KEPT, 'draw a t x 1 2 10 10', 'draw a t x 3 4 5 5');
finds('a NULL is no ID', { order => 1 }, @ONE_SERVER, 'draw a t x 1 2 0 0');

finds('an ID above an advance', {}, @KEPT, 'advance a t x 1 2 100', 'draw a t y 3 4 101 101');
finds('an ID at an advance', { advance => 1 }, @KEPT, 'advance a t x 1 2 100', 'draw a t y 3 4 100 101');
finds('a draw that began during the advance', {}, @KEPT, 'advance a t x 1 3 100', 'draw a t y 2 4 50 50');
finds(
	'a lower advance does not undo a higher one',
	{ advance => 1 },
	@KEPT, 'advance a t x 1 2 100', 'advance a t x 3 4 9', 'draw a t y 5 6 50 50');

# The server was backed up at 10, and restored at 20.
my @REWINDS = ('tag a t 1 statement rewinds', 'draw a t x 1 2 1 10', 'loss a 10 20');
my @LOST_AND_AGAIN = ('draw a t x 11 12 11 20', 'draw a t x 21 22 11 15');
finds('a sequence may repeat what a restore lost', {}, @REWINDS, @LOST_AND_AGAIN);
finds('a tag may not', { unique => 5, order => 2 }, @ONE_SERVER, 'loss a 10 20', @LOST_AND_AGAIN);
finds('nor after a restore of another server', { unique => 5, order => 2 }, $REWINDS[0], 'loss b 10 20', @LOST_AND_AGAIN);
finds('nor what came before the backup', { unique => 1, order => 1 }, @REWINDS, 'draw a t y 21 22 10 10');
finds('nor in the lost history', { order => 1 }, @REWINDS, 'draw a t y 11 12 10 10');
finds('nor within it', { unique => 1 }, @REWINDS, 'draw a t x 11 14 11 12', 'draw a t y 12 13 12 13');
finds('a command that spans the backup may be lost', {}, @REWINDS, 'draw a t x 9 11 11 11', 'draw a t x 21 22 11 11');
finds('so may an advance', {}, @REWINDS, 'advance a t x 11 12 100', 'draw a t x 21 22 11 11');
finds('one backup may be restored twice', {}, @REWINDS, 'loss a 10 30', @LOST_AND_AGAIN, 'draw a t x 31 32 11 11');

finds('no records', { progress => 1 });
finds('a server that never drew', { progress => 1 }, @TWO_SERVERS, 'draw a t x 1 2 1 1');
finds('no draw began after the last fault', { progress => 1 }, @ONE_SERVER, 'draw a t x 1 9 1 1', 'fault crash 5');
finds('a draw after the last fault', {}, @ONE_SERVER, 'draw a t x 6 9 1 1', 'fault crash 5');

my @short_run = (@STRIPED, 'fault crash 1', 'draw a t x 2 3 2 10', 'draw b t y 2 3 1 1');
is(checker_of(@short_run)->finish(ids => 6, faults => 1)->{progress}{count}, 0, 'a run that reached its counts');
is(checker_of(@short_run)->finish(ids => 7, faults => 2)->{progress}{count}, 2, 'a run that fell short of both');

finds(
	'only the errors of a fault are expected',
	{ errors => 1 },
	@ONE_SERVER, 'draw a t x 1 2 1 1', 'error a 57P01 terminated', 'error a 08006 lost', 'error a 23505 duplicate key');

my $lenient = checker_of(@ONE_SERVER);
$lenient->allow_errors(qr/^55000 .*worker/);
$lenient->add('error a 55000 lost a worker');
ok(!$lenient->has_problems, 'a scenario can allow an error');
$lenient->add('error a 55000 no horizon');
ok($lenient->has_problems, 'but not all of its SQLSTATE with it');

for my $line ('', 'drew a t x 1 2 1 1', 'draw a t x 1 2', 'draw a t x 1 2 1', 'draw a t x 1 2 -1 1', 'draw a t x 1 2 6 4',
	'draw a t x 1 2 2 5', 'draw a u x 1 2 1 1', 'tag c t 3 none')
{
	my $accepted = eval { checker_of(@STRIPED, $line) };
	ok(!$accepted, "\"$line\" is refused");
}

done_testing();
