# Release 1.0's own SQL and isolation tests pass on today's library, in a database that is still at
# SQL version 1.0.
#
# A result of 1.0 that was wrong, and has been corrected, is recorded in test/corrected/NAME.diff:
# a sentence that says why, then the diff that this test prints when it fails.
#
# Needs Debian packages: patch

use strict;
use warnings;
use File::Basename qw(basename dirname);
use File::Spec;
use PostgreSQL::Test::Utils;
use SegidTest;
use SegidTest::Prefix;
use Test::More;

my $prefix = SegidTest::Prefix->new('1.0')->install_library('today');
my $node = $prefix->node('main');
my $release = $prefix->build_folder('1.0');
my $tests = scratch_dir();
my @corrections = map { File::Spec->rel2abs($_) } glob 'test/corrected/*.diff';

runs($node, 'cp', '-R', (map { "$release/$_" } qw(sql expected isolation)), $tests);
chdir $tests or die "could not change directory: $!";
for my $file (@corrections)
{
	like(slurp_file($file), qr/\A\w.*[.]\n+--- /s, basename($file) . ' gives its reason');
	$node->command_ok([ qw(patch --force --strip=0 --input), $file ], 'and applies');
}

# run_suite(DRIVER, FOLDER, FILE...)
sub run_suite
{
	my ($driver, $folder, @files) = @_;
	my @names = map { basename($_) =~ s/[.]\w+\z//r } @files;
	my $database = 'contrib_' . dirname($driver);

	mkdir "$folder/output";
	ok( $node->run_log(
			[
				dirname($ENV{PG_REGRESS}) . "/../$driver", '--bindir=' . $prefix->path . '/bin',
				"--inputdir=$folder", "--outputdir=$folder/output", "--dbname=$database",
				qw(--load-extension=segid --encoding=UTF8 --no-locale), @names
			]),
		basename($driver) . ' succeeds');
	for my $name (@names)
	{
		my $expected = File::Spec->canonpath("$folder/expected/$name.out");
		my @command = (qw(diff -U2), ('--label', $expected) x 2, $expected, "$folder/output/results/$name.out");
		my $diff = join '', run_command(\@command);

		# Without diag's "# " in front, so that it can be copied.
		ok($diff eq '', "$expected is the result") or print {*STDERR} "$diff\n";
	}
	return is($node->safe_psql($database, q{SELECT extversion FROM pg_extension WHERE extname = 'segid'}), '1.0', 'at SQL version 1.0');
}

run_suite('regress/pg_regress', '.', glob 'sql/*.sql');
run_suite('isolation/pg_isolation_regress', 'isolation', glob 'isolation/specs/*.spec');

$node->stop;
chdir '/' or die "could not change directory: $!";
done_testing();
