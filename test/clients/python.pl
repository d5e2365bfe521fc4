# The package in clients/python installs with pip, and what was installed passes the package's tests.

use strict;
use warnings;

use ClientTest qw(attempt output);
use Cwd qw(getcwd);
use Test::More;

my $top = getcwd();
my @pip = ($ENV{PYTHON}, qw(-m pip install --quiet --no-index --no-build-isolation --no-deps --target));
my @dry_run = ($ENV{PYTHON}, qw(-m pip install --no-index --no-build-isolation --dry-run --report report.json));
my @git = qw(git -C repository -c user.name=test -c user.email=test@example.com);

mkdir 'repository' or die "mkdir: $!";
output(qw(cp -R clients repository));
output(@git, @{$_}) for ['init'], [qw(add .)], [qw(commit --message=test)];
output(@pip, 'from-git', "git+file://$top/repository#subdirectory=clients/python");
output(@pip, 'from-folder', './clients/python[leaf]');
like(output(@dry_run, './clients/python[leaf]'), qr/satisfied: flask.*satisfied: waitress/si, 'the extra asks for what segid-leaf needs');

for my $place (qw(from-git from-folder))
{
	local $ENV{PYTHONPATH} = "$top/$place";
	is(output($ENV{PYTHON}, '-c', 'import segid; print(segid.__file__)'), "$top/$place/segid/__init__.py", "it installs $place");
	ok(-e "$place/segid/py.typed", 'with its types');
}

local $ENV{PYTHONPATH} = "$top/from-folder";
local $ENV{PATH} = "$top/from-folder/bin:$ENV{PATH}";

# This Python has the current psycopg, and no Flask.
like(attempt($ENV{CURRENT_PYTHON}, 'from-folder/bin/segid-leaf', 'host=/nonexistent')->{stderr},
	qr/\Asegid-leaf: .*\[leaf\]/, 'without the extra, segid-leaf says how to install it');

chdir 'clients/python/tests' or die "chdir: $!";

# Releases of psycopg differ in how they report a failed connection.
for my $run ((map { [ 'PYTHON', $_ ] } glob 'test_*.py'), [ 'CURRENT_PYTHON', 'test_failures.py' ])
{
	my ($python, $file) = @{$run};
	my $result = attempt($ENV{$python}, qw(-m unittest), $file);
	ok($result->{status} == 0 && $result->{stderr} =~ /^Ran [1-9]/m, "$file passes with $python") or diag($result->{stderr});
}
done_testing();
