# A table sharded over three servers, written through the coordinator and on the shards.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $ROUNDS = 5;
my $ROWS = 90;

# The coordinator is the authority too.
my $coordinator = new_node('coordinator');
my @shards = map { new_node("shard$_") } 0 .. 2;
my $c = session($coordinator);
my @direct = map { session($_) } @shards;
my $ids = recorder();
my $columns = q{id bigint NOT NULL DEFAULT segid_next('t'), region integer NOT NULL};

$c->query("SELECT segid_create('t', step => 10, max_step => 10); CREATE TABLE orders ($columns) PARTITION BY LIST (region)");
for my $i (0 .. $#shards)
{
	$direct[$i]->query(foreign_server('authority', $coordinator)
		  . "SELECT segid_create('t', step => 25, max_step => 25, upstream => 'authority');
		CREATE TABLE orders ($columns, PRIMARY KEY (id))");
	$c->query(foreign_server("shard$i", $shards[$i])
		  . "CREATE FOREIGN TABLE orders$i PARTITION OF orders FOR VALUES IN ($i) SERVER shard$i OPTIONS (table_name 'orders')");
}

$c->start("INSERT INTO orders (region) SELECT n % 3 FROM generate_series(1, $ROWS) n RETURNING id;" x $ROUNDS);
for my $i (0 .. $#shards)
{
	$direct[$i]->start("INSERT INTO orders (region) SELECT $i FROM generate_series(1, $ROWS) RETURNING id;" x $ROUNDS);
}
$ids->add($_->finish->{stdout}) for $c, @direct;
is($ids->count, 4 * $ROUNDS * $ROWS, 'the coordinator and three shards write at once');

$ids->add($c->query('INSERT INTO orders1 (region) VALUES (1) RETURNING id'));
is_deeply([ split /\n/, $c->query('SELECT id FROM orders ORDER BY id') ], [ sort { $a <=> $b } $ids->ids ],
	'the table holds the IDs that the clients were given');

$c->query("COPY orders (region) FROM STDIN;\n" . "0\n1\n2\n" x $ROWS . "\\.\n");
is($c->query('SELECT count(DISTINCT id) FROM orders'), $ids->count + 3 * $ROWS, 'COPY routes rows with new IDs');

$ids->add($_->query('BEGIN; INSERT INTO orders (region) VALUES (0) RETURNING id; ROLLBACK')) for $c, $direct[0], $c, $direct[0];
$ids->is_unique('no ID came twice, rolled back or not');

done_testing();
