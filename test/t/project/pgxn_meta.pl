# META.json follows version 1.0.0 of the PGXN meta specification, in the fields it uses.
use strict;
use warnings;
use JSON::PP;
use Test::More;

my $TEXT = qr/\S/;
my $SEMVER = qr/\A(?:0|[1-9]\d*)(?:\.(?:0|[1-9]\d*)){2}\z/;
my $VERSION_RANGE = qr/\A0\z|$SEMVER/;
my $TAG = qr{\A[^[:cntrl:]/\\]{1,255}\z};
my $EXISTS = sub { -e shift };

# A key that ends in "?" is optional.  The specification refuses keys it does not know.
my %SHAPE = (
	'name' => qr/\Asegid\z/,
	'abstract' => $TEXT,
	'description?' => $TEXT,
	'version' => $SEMVER,
	'release_status?' => qr/\A(?:stable|testing|unstable)\z/,
	'maintainer' => qr/\A\S.* <\S+@\S+>\z/,
	'license' => qr/\Apostgresql\z/,
	'provides' => { segid => { 'file' => $EXISTS, 'docfile?' => $EXISTS, 'version' => $SEMVER } },
	'prereqs?' => { runtime => { requires => { PostgreSQL => $VERSION_RANGE, plpgsql => $VERSION_RANGE } } },
	'no_index?' => { directory => [$EXISTS] },
	'tags?' => [$TAG],
	'meta-spec' => { version => qr/\A1\.0\.0\z/ });

# Returns the paths at which the value departs from the shape.
sub departures
{
	my ($path, $value, $shape) = @_;
	if (ref $shape eq 'HASH')
	{
		return $path if ref $value ne 'HASH';
		my %keys = map { s/\?\z//r => 1 } keys %$value, grep { !/\?\z/ } keys %$shape;
		return map { departures("$path/$_", $value->{$_}, $shape->{$_} // $shape->{"$_?"}) } sort keys %keys;
	}
	if (ref $shape eq 'ARRAY')
	{
		return $path if ref $value ne 'ARRAY';
		return map { departures("$path/$_", $value->[$_], $shape->[0]) } keys @$value;
	}
	return $path if !defined $shape || !defined $value || ref $value;
	return (ref $shape eq 'CODE' ? $shape->($value) : scalar($value =~ $shape)) ? () : $path;
}

open my $file, '<', 'META.json' or die "could not open META.json: $!";
my $meta = decode_json(do { local $/ = undef; <$file> });
close $file;

is(join(' ', departures('', $meta, \%SHAPE)), '', 'no field is missing, unknown or malformed');

done_testing();
