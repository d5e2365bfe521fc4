# A PostgreSQL installation of one test's own, in which it can replace segid's files while a
# server runs.  "make test" prepares the builds for a test that uses this module:
#
#   1.0, 1.1      the real releases, from their commits
#   today         the checkout
#   other-layout  the checkout, with another SEGID_LAYOUT

package SegidTest::Prefix;

use strict;
use warnings;

use Carp qw(croak);
use File::Basename qw(basename dirname);
use File::Copy qw(copy);
use File::Path qw(make_path);
use File::Spec;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

our @RELEASES = qw(1.0 1.1);

# These find the rest of the installation from where their own file is.
my $SELF_LOCATING = qr/\A(?:postgres(?:[.]real)?|pg_ctl|pg_config)\z/;

# new(BUILD, [PREFIX]): a copy of the server in PREFIX, by default the one under test, with BUILD installed.
sub new
{
	my ($class, $build, $original) = @_;
	$ENV{SEGID_BUILDS} or plan skip_all => 'needs "make test" in a full git clone, which builds the earlier releases';

	my $pg_config = $original ? "$original/bin/pg_config" : 'pg_config';
	my ($config) = run_command([ $pg_config, qw(--bindir --pkglibdir --sharedir --version) ]);
	my ($bin, $lib, $share, $version) = split /\n/, $config;
	my ($major) = $version =~ /([0-9]+)/;
	my $root = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir());
	my $self = bless { root => $root, bin => $bin, lib => $lib, share => $share, major => $major }, $class;

	$self->_link_entries($bin, $SELF_LOCATING);
	$self->_link_entries($lib, qr/\Asegid/);
	$self->_link_entries($share, qr/\Aextension\z/);
	$self->_link_entries("$share/extension", qr/\Asegid/);
	$self->_copy_program($_) for grep { basename($_) =~ $SELF_LOCATING } glob "$bin/*";

	my ($found) = run_command([ "$root$bin/pg_config", '--pkglibdir' ]);
	croak "the copy of the server still uses $found" if $found ne "$root$lib";
	return $self->install($build);
}

# For a node's install_path.
sub path
{
	my ($self) = @_;
	return dirname("$self->{root}$self->{bin}");
}

# Where a build's files are.
sub build_folder
{
	my ($self, $build) = @_;
	return "$ENV{SEGID_BUILDS}/$self->{major}/$build";
}

# install(BUILD): as a package does, so a process that has loaded the old library keeps it.
sub install
{
	my ($self, $build) = @_;
	my $scripts = (grep { $_ eq $build } @RELEASES) ? $self->build_folder($build) : "$self->{share}/extension";

	unlink glob "$self->{root}$self->{share}/extension/segid*";
	$self->add_script(basename($_), slurp_file($_)) for "$scripts/segid.control", glob "$scripts/segid--*.sql";
	return $self->install_library($build);
}

# install_library(BUILD): leaves the scripts, and so the default version, as they are.  As a
# package does, it removes the modules that the build lacks.
sub install_library
{
	my ($self, $build) = @_;
	my $folder = $build eq 'today' ? $self->{lib} : $self->build_folder($build);
	my $installed = "$self->{root}$self->{lib}";

	for my $file (map { basename($_) } glob "$folder/segid*.so")
	{
		copy("$folder/$file", "$installed/$file.new") or croak "could not copy $folder/$file: $!";
		rename "$installed/$file.new", "$installed/$file" or croak "could not replace $file: $!";
	}
	unlink grep { !-e "$folder/" . basename($_) } glob "$installed/segid*.so";
	return $self;
}

# add_script(FILE NAME, TEXT)
sub add_script
{
	my ($self, $name, $text) = @_;
	return write_file("$self->{root}$self->{share}/extension/$name", $text);
}

# node(NAME, and init_node's options): a started node that runs from here, without the extension.
sub node
{
	my ($self, $name, %options) = @_;
	return new_node($name, install_path => $self->path, extension => 0, %options);
}

sub _link_entries
{
	my ($self, $folder, $left_out) = @_;

	make_path("$self->{root}$folder");
	for my $entry (grep { basename($_) !~ $left_out } glob "$folder/*")
	{
		symlink $entry, "$self->{root}$entry" or croak "could not link $entry: $!";
	}
	return;
}

# conda writes the absolute folders into its programs, followed by zeros to make room for longer ones.
sub _copy_program
{
	my ($self, $program) = @_;
	my ($root, $bytes) = ($self->{root}, slurp_file($program));
	my $room = length $root;

	$bytes =~ s/(\Q$_\E\0)\0{$room}/$root$1/g for @$self{qw(lib share)};
	write_file("$root$program", $bytes);
	chmod 0755, "$root$program" or croak "could not make $program executable: $!";
	return;
}

1;
