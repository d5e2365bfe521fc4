# The worker does not stand in the way of DROP, RENAME or TEMPLATE of its database.

use strict;
use warnings;
use SegidTest;
use Test::More;
use Time::HiRes qw(time);

my $LIMIT_S = 3;

# Preloaded, the first worker has the slot that segid keeps, and so does not leave when idle.
my $node = new_node('main', conf => "autovacuum = off\nshared_preload_libraries = 'segid'");
my $admin = session($node);
$admin->query(q{CREATE ROLE keeper LOGIN CREATEDB; SELECT segid_create('t'); SELECT segid_next('t')});
my $bystander = worker_pid($admin);

# Makes a claim and disconnects, which leaves the worker as the database's only user.
sub use_database
{
	my ($database) = @_;
	my $id = session($node, db => $database)->query(q{SELECT first_id FROM segid_reserve('t', 100000)});

	worker_pid($admin, $database) or die "$database has no worker";
	return $id;
}

sub goes_through
{
	my ($s, $who, $sql) = @_;
	my $started = time;

	is($s->try_query($sql)->{stderr}, '', "$who: $sql");
	return cmp_ok(time - $started, '<', $LIMIT_S, 'in time');
}

for my $who ($admin->query('SELECT current_user'), 'keeper')
{
	my $s = session($node, user => $who);

	$s->query('CREATE DATABASE shop STRATEGY file_copy');
	session($node, db => 'shop')->query(q{CREATE EXTENSION segid; SELECT segid_create('t', max_step => 1000)});

	my $first = use_database('shop');
	goes_through($s, $who, 'ALTER DATABASE shop RENAME TO store');
	my $renamed = use_database('store');
	cmp_ok($renamed, '>', $first, 'the renamed database continues');

	goes_through($s, $who, 'CREATE DATABASE copy TEMPLATE store STRATEGY file_copy');
	cmp_ok(use_database($_), '>', $renamed, "$_ continues") for qw(store copy);
	goes_through($s, $who, 'DROP DATABASE store');

	use_database('copy');
	my $lingering = session($node, db => 'copy', user => $who);
	goes_through($s, $who, 'DROP DATABASE copy WITH (FORCE)');
}

is(worker_pid($admin), $bystander, 'the worker of an unrelated database ran throughout');
is($admin->query(q{SELECT segid_next('t')}), 2, 'and its buffer was kept');
ok(poll_sql($admin, 'SELECT entries FROM segid.memory()', 1), 'the entries of the dropped databases are reclaimed');

done_testing();
