# The package in clients/python installs with pip, and what was installed passes the package's tests.

use strict;
use warnings;

use ClientTest qw(attempt output);
use Cwd qw(getcwd);
use Test::More;

my $top = getcwd();
my @pip = ($ENV{PYTHON}, qw(-m pip install --quiet --no-index --no-build-isolation --no-deps --target));
my @git = qw(git -C repository -c user.name=test -c user.email=test@example.com);

mkdir 'repository' or die "mkdir: $!";
output(qw(cp -R clients repository));
output(@git, @{$_}) for ['init'], [qw(add .)], [qw(commit --message=test)];
output(@pip, 'from-git', "git+file://$top/repository#subdirectory=clients/python");
output(@pip, 'from-folder', './clients/python');

for my $place (qw(from-git from-folder))
{
	local $ENV{PYTHONPATH} = "$top/$place";
	is(output($ENV{PYTHON}, '-c', 'import segid; print(segid.__file__)'), "$top/$place/segid/__init__.py", "it installs $place");
	ok(-e "$place/segid/py.typed", 'with its types');
}

local $ENV{PYTHONPATH} = "$top/from-folder";
chdir 'clients/python/tests' or die "chdir: $!";
for my $file (glob 'test_*.py')
{
	my $result = attempt($ENV{PYTHON}, qw(-m unittest), $file);
	ok($result->{status} == 0 && $result->{stderr} =~ /^Ran [1-9]/m, "$file passes") or diag($result->{stderr});
}
done_testing();
