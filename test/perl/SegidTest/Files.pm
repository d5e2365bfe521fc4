# Scratch files.

package SegidTest::Files;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use File::Spec;
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(scratch_dir write_file);

# The absolute path of a new folder, which goes when the test has passed.
sub scratch_dir
{
	return File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
}

sub write_file
{
	my ($path, $contents) = @_;

	open my $file, '>:raw', $path or croak "could not open $path: $!";
	print {$file} $contents;
	close $file or croak "could not write $path: $!";
	return;
}

1;
