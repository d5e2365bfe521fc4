# Seeded random operations on two twin sequences, one drawn through nextval and one through
# segid_nextval, give the same values and the same SQLSTATEs.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $ROUNDS = 12;
my $STEPS = 150;
my $node = new_node('main');
my @sessions = map { $node->safe_psql('postgres', "CREATE DATABASE $_"); session($node, db => $_) } qw(native served);
my @FUNCTIONS = qw(nextval segid_nextval);
$sessions[1]->query('CREATE EXTENSION segid; CREATE ROLE clerk');

sub any_of
{
	my (@choices) = @_;
	return $choices[ rand @choices ];
}

sub options
{
	return any_of('INCREMENT 1', 'INCREMENT 1', 'INCREMENT 50', 'INCREMENT -3', 'INCREMENT 4611686018427387904') . any_of('', '', '', ' CYCLE', ' NO CYCLE');
}

# The stated gap: after these, the sequence goes on above segid's block. So both are first set to one value.
sub after_setval
{
	my ($sql) = @_;
	return "SELECT setval('s', ${\ (1 + int rand 300)}); $sql";
}

my @OPERATIONS = (
	(sub { q{SELECT DRAW('s')} }) x 4,
	(sub { q{SELECT count(*), min(v), max(v), sum(v) FROM (SELECT DRAW('s') FROM generate_series(1, } . any_of(3, 40, 1500, 5000) . ')) d (v)' }) x 3,
	(sub { 'INSERT INTO t SELECT FROM generate_series(1, 3) RETURNING id' }) x 2,
	sub { sprintf q{SELECT setval('s', %s, %s)}, any_of(1, 0, -20, 77, 32_700, 2_147_483_600, '9223372036854775800'), any_of(qw(true false)) },
	sub { q{SELECT DRAW('s'), setval('s', 10 * g), DRAW('s') FROM generate_series(1, 3) g} },
	sub { 'ALTER SEQUENCE s RESTART' . any_of('', ' 5', ' 1000') },
	sub { after_setval('ALTER SEQUENCE s ' . options()) },
	sub { after_setval('ALTER SEQUENCE s ' . any_of('AS smallint', 'AS integer', 'AS bigint', 'MAXVALUE 400', 'NO MAXVALUE', 'MINVALUE -50')) },
	sub { after_setval('ALTER SEQUENCE s SET ' . any_of(qw(LOGGED LOGGED UNLOGGED))) },
	sub { 'TRUNCATE t RESTART IDENTITY' },
	sub { 'BEGIN' },
	sub { 'BEGIN READ ONLY' },
	sub { 'SAVEPOINT a' },
	sub { 'ROLLBACK TO a' },
	(sub { 'ROLLBACK' }) x 2,
	(sub { 'COMMIT' }) x 2,
	sub { q{ALTER SEQUENCE s RENAME TO r; SELECT DRAW('r'); ALTER SEQUENCE r RENAME TO s} },
	sub { any_of('GRANT %s ON s TO clerk', 'REVOKE %s ON s FROM clerk') =~ s/%s/any_of(qw(USAGE UPDATE SELECT))/er },
	sub { q{SET ROLE clerk; SELECT DRAW('s'); RESET ROLE} },
	sub { q{BEGIN; DROP SEQUENCE s CASCADE; SAVEPOINT gone; SELECT DRAW('s'); ROLLBACK} },
	sub { 'CHECKPOINT' });

my %outcomes;
for my $seed (1 .. $ROUNDS)
{
	my @script = q{ROLLBACK; RESET ROLE; DROP TABLE IF EXISTS t; CREATE SEQUENCE s; CREATE TABLE t (id bigint DEFAULT DRAW('s')); ALTER SEQUENCE s OWNED BY t.id};
	my $difference = '';

	srand $seed;
	push @script, any_of(@OPERATIONS)->() for 1 .. $STEPS;
	for my $sql (@script)
	{
		$sessions[$_]->start($sql =~ s/DRAW/$FUNCTIONS[$_]/gr) for 0, 1;
		my ($native, $served) = map { "$_->{sqlstate} $_->{stdout}" } map { $_->finish } @sessions;

		$outcomes{ substr $native, 0, 5 }++;
		next if $native eq $served;
		$difference = "$sql gave $served, and not $native";
		last;
	}
	is($difference, '', "seed $seed");
}
ok($outcomes{$_}, "the operations met SQLSTATE $_") for qw(00000 2200H 22003 25006 42501 42P01);

done_testing();
