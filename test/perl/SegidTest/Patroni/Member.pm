# One Patroni process and its server. session() takes it in place of a node.

package SegidTest::Patroni::Member;

use strict;
use warnings;

use JSON::PP;
use PostgreSQL::Test::Utils;
use SegidTest;

my @members;

# new(PATRONI'S CONFIGURATION): a stopped member.
sub new
{
	my ($class, $configuration) = @_;
	my $self = bless { %$configuration, file => "$configuration->{postgresql}{data_dir}.yml" }, $class;

	write_file($self->{file}, encode_json($configuration));
	push @members, $self;
	return $self;
}

sub name
{
	my ($self) = @_;
	return $self->{name};
}

sub file
{
	my ($self) = @_;
	return $self->{file};
}

sub api
{
	my ($self) = @_;
	return $self->{restapi}{listen};
}

sub installed_command
{
	my (undef, $program) = @_;
	return $program;
}

sub connstr
{
	my ($self, $database) = @_;
	my ($port) = $self->{postgresql}{listen} =~ /:([0-9]+)\z/;

	return "host=$self->{postgresql}{parameters}{unix_socket_directories} port=$port dbname=$database";
}

sub is_running
{
	my ($self) = @_;
	return defined $self->{pid};
}

sub start
{
	my ($self) = @_;

	$self->{pid} = SegidTest::Patroni::spawn($self->{name}, 'patroni', $self->{file});
	return;
}

# Kills every process of the server at once, so that none of them sends anything more.
sub crash_server
{
	my ($self) = @_;
	my $folder = $self->{postgresql}{data_dir};
	my ($postmaster) = -e "$folder/postmaster.pid" ? slurp_file("$folder/postmaster.pid") =~ /\A([0-9]+)/ : ();

	# The file outlives a killed server, whose number may have been reused.
	return if !$postmaster || (readlink("/proc/$postmaster/cwd") // '') ne $folder;
	kill 'STOP', $postmaster;
	my ($children) = run_command([ 'pgrep', '-P', $postmaster ]);
	kill 'KILL', split(' ', $children), $postmaster;
	return;
}

# As when its machine is lost.
sub lose
{
	my ($self) = @_;

	SegidTest::Patroni::end_process(delete $self->{pid});
	return $self->crash_server;
}

sub stop_servers
{
	$_->crash_server for @members;
	return;
}

1;
