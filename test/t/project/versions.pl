# Every file that states segid's version states the same one.  META.json has the
# release, X.Y.Z; the extension's version in SQL is its X.Y.
use strict;
use warnings;
use JSON::PP;
use Test::More;

sub slurp
{
	my ($path) = @_;
	open my $file, '<', $path or die "could not open $path: $!";
	my $text = do { local $/ = undef; <$file> };
	close $file;
	return $text;
}

sub stated_in
{
	my ($path, $pattern) = @_;
	my ($version) = slurp($path) =~ $pattern;
	return $version;
}

my $meta = decode_json(slurp('META.json'));
my $release = $meta->{version};
my ($sql) = $release =~ /\A(\d+\.\d+)\.\d+\z/ or die "the version in META.json is not X.Y.Z: $release";

is($meta->{provides}{segid}{version}, $release, 'the extension that META.json provides');
is(stated_in('debian/changelog', qr/\Asegid \((.*?)\)/), $release, 'debian/changelog');
is(stated_in('segid.control', qr/^default_version = '(.*)'$/m), $sql, 'segid.control');
is(stated_in('src/base/version.h', qr/^#define SEGID_SQL_VERSION "(.*)"/m), $sql, 'src/base/version.h');

# A released install script stays, and an update script leads from each of them to today's version.
my @released = split ' ', stated_in('Makefile', qr/^DATA = (.*)/m);
my @updates = map { /\A(segid--[\d.]+)[.]sql\z/ ? "$1--$sql.sql" : () } @released;
my @built = split ' ', stated_in('Makefile', qr/^DATA_built = (.*)/m);
is_deeply([ sort @built ], [ sort(@updates, "segid--$sql.sql") ], 'the scripts that make builds');
is_deeply([ sort(grep { -e } @released) ], [ sort @released ], 'the released scripts');

my $mentions = 0;
for my $page (glob '*.md docs/*.md')
{
	my $text = slurp($page);
	while ($text =~ /(segid[-_](\d+(?:\.\d+)+))/g)
	{
		is($2, $release, "$1 in $page");
		$mentions++;
	}
	for my $script ($text =~ /segid--\d[-.\d]*sql/g)
	{
		ok((grep { $_ eq $script } @released, @built), "$script in $page");
	}
}
ok($mentions > 0, 'the manual names a package file');

done_testing();
