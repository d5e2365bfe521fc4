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

# The install script stays as it was released, and upgrade scripts lead on from it.
my @install = grep { !/--.*--/ } glob 'segid--*.sql';
is_deeply(\@install, [ $meta->{provides}{segid}{file} ], 'the script that META.json names');
my %upgrade = map { /\Asegid--(.*)--(.*)[.]sql\z/ } glob 'segid--*--*.sql';
my ($reached) = $install[0] =~ /\Asegid--(.*)[.]sql\z/;
$reached = delete $upgrade{$reached} while $upgrade{$reached};
is($reached, $sql, 'the version that the scripts lead to');

my $mentions = 0;
for my $page (glob '*.md docs/*.md')
{
	my $text = slurp($page);
	while ($text =~ /(segid(--|-|_)(\d+(?:\.\d+)+))/g)
	{
		is($3, $2 eq '--' ? $sql : $release, "$1 in $page");
		$mentions++;
	}
}
ok($mentions > 0, 'the manual names a package file');

done_testing();
