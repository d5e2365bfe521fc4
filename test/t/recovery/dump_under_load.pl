# A dump taken while clients draw has marks that cover its rows, whoever takes it.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $dir = scratch_dir();
my $node = new_node('main');
my $s = session($node);
$s->query(q{
	SELECT segid_create('order_id', step => 2, max_step => 2);
	CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('order_id'));
	CREATE ROLE reader LOGIN;
	GRANT SELECT ON orders TO reader;
	CREATE DATABASE restored;
	SELECT pg_advisory_lock(1)});

# Each writer commits a row at a time, until it can share the advisory lock.
my @writers = map { session($node) } 1 .. 2;
$_->start(q{
	DO $$
	DECLARE
		given bigint;
	BEGIN
		WHILE NOT pg_try_advisory_lock_shared(1) LOOP
			INSERT INTO orders DEFAULT VALUES RETURNING id INTO given;
			COMMIT;
			RAISE INFO 'given %', given;
			PERFORM pg_sleep(0.01);
		END LOOP;
	END $$}) for @writers;

my %dumps = (superuser => ['-Fc'], parallel => [qw(-Fd -j2)], 'non-superuser' => [qw(-Fc -U reader)]);
my %before;
for my $kind (sort keys %dumps)
{
	my $rows = $s->query('SELECT count(*) FROM orders');
	poll_sql($s, "SELECT count(*) > $rows FROM orders");
	$before{$kind} = $s->query('SELECT id FROM orders');
	runs($node, qw(pg_dump --no-sync -d postgres -f), "$dir/$kind", @{ $dumps{$kind} });
}
$s->query('SELECT pg_advisory_unlock(1)');

my $given = recorder();
for my $result (map { $_->finish } @writers)
{
	is($result->{sqlstate}, '00000', 'the dumps did not disturb a writer');
	$given->add($result->{stderr} =~ /given (\d+)/g);
}
$given->is_unique('no writer got an ID twice');

my $restored = session($node, db => 'restored');
for my $kind (sort keys %dumps)
{
	my $ids = recorder();

	runs($node, qw(pg_restore --clean --if-exists -d restored), "$dir/$kind");
	$ids->add($before{$kind}, $restored->query('SELECT id FROM orders'));
	is_above($ids, draw($restored, 'order_id'), "$kind: the restored tag continues above every row of the dump");
}

done_testing();
