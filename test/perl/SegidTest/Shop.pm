# A database with a tag of every kind that release 1.0 has, and the IDs that its clients were given.
# The upgrade tests carry it from one release, or one server, to another.

package SegidTest::Shop;

use strict;
use warnings;

use File::Spec;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

# The owner of the database, a role that draws, and one that may only read the shop's table.
our $ROLES = 'CREATE ROLE shop_owner LOGIN; CREATE ROLE shop_app LOGIN; CREATE ROLE shop_backup LOGIN';

# One order takes an ID from each tag that issues, in this order.
my @ISSUING = qw(order_id striped event_id from_authority);
my $STEP = 20;

# new(NODE, DATABASE, fenced => 1, version => '1.0', authority => NODE)
# Creates the database.  The node needs $ROLES.  The authority is the database of that name, by
# default on the same node.
sub new
{
	my ($class, $node, $database, %options) = @_;
	my $self = bless { database => $database, ids => { map { $_ => recorder() } @ISSUING, qw(frozen dropped) } }, $class;
	my $authority = $options{authority} // $node;
	my $version = $options{version} ? "VERSION '$options{version}'" : '';

	$self->{fence} = File::Spec->rel2abs(PostgreSQL::Test::Utils::tempdir()) if $options{fenced};
	_prepare_authority($authority, $version);
	$self->create_database($node);

	my $s = $self->session_on($node);
	my $server = foreign_server('authority', $authority, dbname => 'authority');
	$s->query(<<~"SQL");
		CREATE EXTENSION segid $version;
		$server
		SELECT segid_create(t, step => $STEP, max_step => $STEP) FROM unnest('{order_id,frozen,dropped}'::text[]) t;
		SELECT segid_create('striped', step => $STEP, max_step => $STEP, nodes => 4);
		SELECT segid_create('from_authority', step => $STEP, max_step => $STEP, upstream => 'authority');
		SELECT segid_create_snowflake('event_id', node_bits => 4, on_clock_rollback => 'continue');
		SELECT segid_grant(tag, 'shop_app') FROM segid.tags;
		SELECT segid_register_node('another shop');
		CREATE TABLE orders (${\ join ', ', map { "$_ bigint UNIQUE DEFAULT segid_next('$_')" } @ISSUING});
		GRANT SELECT, INSERT ON orders TO shop_app;
		GRANT SELECT ON orders TO shop_backup;
		SQL
	$self->{ids}{$_}->add($s->query("SELECT segid_next('$_')")) for qw(frozen dropped);
	$s->query(q{SELECT segid_freeze('frozen'), segid_drop('dropped')});
	$self->sell($s);
	return $self;
}

# An empty database with the shop's name and settings, as a restore or a subscriber needs.
sub create_database
{
	my ($self, $node) = @_;
	my $sql = "CREATE DATABASE $self->{database} OWNER shop_owner; ALTER DATABASE $self->{database} SET segid.node = 1;";

	$sql .= "ALTER DATABASE $self->{database} SET segid.fence_directory = '$self->{fence}'" if $self->{fence};
	return $node->safe_psql('postgres', $sql);
}

sub database
{
	my ($self) = @_;
	return $self->{database};
}

# session_on(NODE, [ROLE])
sub session_on
{
	my ($self, $node, $role) = @_;
	return session($node, db => $self->{database}, user => $role);
}

# order_sql([COUNT]): by default, enough orders to need several claims.  Give its output to add_orders.
sub order_sql
{
	my ($self, $count) = @_;
	return "INSERT INTO orders SELECT FROM generate_series(1, ${\ ($count // 3 * $STEP)}) RETURNING *;";
}

sub add_orders
{
	my ($self, $output) = @_;

	for my $row (split /\n/, $output)
	{
		my @ids = split /[|]/, $row;
		$self->{ids}{ $ISSUING[$_] }->add($ids[$_]) for keys @ISSUING;
	}
	return;
}

# sell(SESSION): dies on an error.
sub sell
{
	my ($self, $session) = @_;
	return $self->add_orders($session->query($self->order_sql));
}

# works_on(NODE, NAME): one assertion, that each tag goes on there from where it was, and that no ID has come twice.
sub works_on
{
	my ($self, $node, $name) = @_;
	my ($admin, $app) = map { $self->session_on($node, $_) } undef, 'shop_app';
	my %before = map { $_ => [ $self->{ids}{$_}->count, $self->{ids}{$_}->max ] } keys %{ $self->{ids} };

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return subtest "$name ($self->{database})" => sub {
		$self->sell($app);
		fails_with($app, q{SELECT segid_next('frozen')}, '55000', qr/is frozen/, 'the frozen tag is frozen');
		fails_with($admin, q{SELECT segid_next('dropped')}, '42704', 'the dropped tag is gone');

		$admin->query(q{SELECT segid_thaw('frozen'), segid_create('dropped')});
		$self->{ids}{$_}->add($admin->query("SELECT segid_next('$_')")) for qw(frozen dropped);
		$admin->query(q{SELECT segid_freeze('frozen'), segid_drop('dropped')});

		for my $tag (sort keys %before)
		{
			my ($count, $highest) = @{ $before{$tag} };
			my @ids = $self->{ids}{$tag}->ids;

			is_deeply([ grep { $_ <= $highest } @ids[ $count .. $#ids ] ], [], "$tag goes on above its earlier IDs");
			$self->{ids}{$tag}->is_unique("no ID of $tag came twice");
		}
		is_deeply([ grep { $_ % 4 != 1 } $self->{ids}{striped}->ids ], [], 'the striped tag keeps its stripe');
		is($admin->query(q{SELECT bool_and(fenced) FROM segid.marks}), $self->{fence} ? 't' : 'f', 'the fence is as it was');
		is($app->query(q{SELECT string_agg(tag, ' ') FROM segid.status WHERE state = 'frozen'}), 'frozen', 'segid.status works');
	};
}

sub _prepare_authority
{
	my ($node, $version) = @_;

	return if $node->safe_psql('postgres', q{SELECT 1 FROM pg_database WHERE datname = 'authority'});
	$node->safe_psql('postgres', 'CREATE DATABASE authority');
	return $node->safe_psql('authority', "CREATE EXTENSION segid $version; SELECT segid_create('from_authority')");
}

1;
