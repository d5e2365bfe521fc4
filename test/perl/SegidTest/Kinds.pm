# A database with every kind of ID, and what its clients were given.

package SegidTest::Kinds;

use strict;
use warnings;

use List::Util qw(pairkeys);
use SegidTest;

my $EACH = 50;
my $STEP = 'step => 20, max_step => 20';
my @CALLS = (
	Plain => q{segid_next('plain')},
	Striped => q{segid_next('striped')},
	Upstream => q{segid_next('upstream')},
	Snowflake => q{segid_next('snowflake')},
	Sequence => q{segid_nextval('served')},
	Counter => q{segid_number('loose', 'tenant')},
	Gapless => q{segid_number('dense', 'tenant')},
	Prefix => q{segid_public('ord', 42) || ' ' || segid_parse('ord', segid_public('ord', 42))});
my %CALL = @CALLS;

our @TAGS = qw(Plain Striped Upstream Snowflake);
our @ALL = pairkeys @CALLS;

# new(NODE, DATABASE, AUTHORITY, settings => SQL, version => '1.0'): the authority is a node with a tag "upstream".
sub new
{
	my ($class, $node, $database, $authority, %options) = @_;
	my $self = bless { database => $database, seen => { map { $_ => {} } @ALL } }, $class;

	$node->safe_psql('postgres', "CREATE DATABASE $database; ALTER DATABASE $database SET segid.node = 1");
	$node->safe_psql('postgres', "ALTER DATABASE $database SET $options{settings}") if $options{settings};
	my $s = $self->session_on($node);
	$s->query('CREATE EXTENSION segid' . ($options{version} ? " VERSION '$options{version}';" : ';') . foreign_server('authority', $authority));
	$s->query(qq{SELECT segid_create('plain', $STEP), segid_create('striped', $STEP, nodes => 4), segid_create('upstream', $STEP, upstream => 'authority'),
		segid_create_snowflake('snowflake', node_bits => 4, on_clock_rollback => 'continue'); CREATE SEQUENCE served});
	$self->add_new_kinds($s) if !$options{version};
	$self->draw_from($s, $options{version} ? @TAGS : @ALL);
	return $self;
}

# Those that version 1.0 lacks.
sub add_new_kinds
{
	my ($self, $session) = @_;
	return $session->query(q{SELECT segid_create_counter('loose'), segid_create_counter('dense', gapless => true), segid_create_prefix('ord')});
}

sub session_on
{
	my ($self, $node, $database) = @_;
	return session($node, db => $database // $self->{database});
}

sub _sql
{
	my ($kind) = @_;
	return "SELECT $CALL{$kind} FROM generate_series(1, $EACH)";
}

# draw_from(SESSION, KIND...): records what it gets.
sub draw_from
{
	my ($self, $session, @kinds) = @_;

	for my $kind (@kinds)
	{
		$self->{seen}{$kind}{$_} = 1 for split /\n/, $session->query(_sql($kind));
	}
	return;
}

# Draws in a transaction that will not commit.  Its gapless numbers count for nothing.
sub draw_in_vain
{
	my ($self, $session) = @_;

	$session->query(_sql('Gapless'));
	return $self->draw_from($session, grep { $_ ne 'Gapless' } @ALL);
}

# Draws beyond all that was claimed so far, and so beyond any backup.
sub outrun
{
	my ($self, $session) = @_;
	my $claimed = $session->query('SELECT last_value FROM served');

	$self->draw_from($session, 'Sequence') while !$self->{seen}{Sequence}{ $claimed + $EACH };
	return $self->draw_from($session, @ALL);
}

# outcome(SESSION, KIND): draws, and says what happened in the words of docs/guarantees.md.
sub outcome
{
	my ($self, $session, $kind) = @_;
	my $seen = $self->{seen}{$kind};
	my $result = $session->try_query(_sql($kind));
	my @values = split /\n/, $result->{stdout};
	my $before = keys %$seen;

	return 'stops' if $result->{sqlstate} eq '55000' && $result->{stderr} =~ /HINT:/;
	return $result->{stderr} if @values != $EACH;
	my $repeats = grep { $seen->{$_}++ } @values;
	return keys %$seen == 1 && $values[0] =~ / 42\z/ ? 'same' : 'changed' if $kind eq 'Prefix';
	return 'repeats' if $repeats;
	return $values[0] == $before + 1 && $values[-1] == $before + $EACH ? 'dense' : 'gap' if $kind eq 'Gapless';
	return 'unique';
}

1;
