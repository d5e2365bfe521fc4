# The docs name only test files that exist, and no test has its own version of a shared helper.

use strict;
use warnings;
use File::Find qw(find);
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

sub files_under
{
	my (@folders) = @_;
	my @files;

	find({ wanted => sub { push @files, $_ if -f }, no_chdir => 1 }, @folders);
	return @files;
}

# A page may give any end of a path, such as "crash.pl" or "recovery/crash.pl".
my %exists;
for my $path (files_under(grep { -d && $_ ne 'test-results' && $_ ne 'tmp_check' } glob '*'), glob '*.sql')
{
	my @parts = split m{/}, $path;
	$exists{ join '/', @parts[ $_ .. $#parts ] } = 1 for keys @parts;
}

# A page's commands also name SQL files of the reader's own, so a .sql counts only under sql/ or in a table.
my $PATH = qr{(?<![\w/.*-])\w[\w/.-]*};
my (@named, @missing);
for my $page (glob('*.md'), grep { /[.]md\z/ } files_under('docs'))
{
	my $text = slurp_file($page);
	my @names = (
		$text =~ /($PATH(?:[.]pl|[.]pm|[.]spec|_test[.]c))\b/g,
		grep({ m{\Asql/} } $text =~ /($PATH[.]sql)\b/g),
		map { /`(\w+[.]sql)`/g } $text =~ /^(\|.*)$/mg);

	push @named, @names;
	push @missing, map { "$page: $_" } grep { !$exists{$_} } @names;
}
cmp_ok(scalar @named, '>', 20, 'the docs name tests');
is_deeply(\@missing, [], 'each of which exists') or diag(join "\n", @missing);

my %is_shared = map { $_ => 1 } @SegidTest::EXPORT;
my @copies;
for my $test (glob 'test/t/*/*.pl')
{
	push @copies, map { "$test: $_" } grep { $is_shared{$_} } slurp_file($test) =~ /^sub (\w+)/mg;
}
is_deeply(\@copies, [], 'no test defines a function with the name of a shared helper') or diag(join "\n", @copies);

done_testing();
