# One transaction can create the extension, a tag, a table and its rows.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', extension => 0);
my $s = session($node);
my $other = session($node);

my $SET_UP = <<~'SQL';
	BEGIN;
	CREATE EXTENSION segid;
	SELECT FROM segid_create('t', step => 2, max_step => 2);
	CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('t'), n int);
	SQL
my $INSERT = 'INSERT INTO orders (n) SELECT generate_series(1, 5) RETURNING id;';

# Checks the IDs that SQL printed and those that follow, and removes what it created.
sub migrates
{
	my ($name, $count, $sql) = @_;
	my $ids = recorder();

	$ids->add($s->query("$SET_UP $sql"));
	$ids->add($_->query($INSERT)) for $other, $s;
	is_deeply([ $ids->ids ], [ 1 .. $count + 10 ], $name);
	$s->query('DROP TABLE orders; DROP EXTENSION segid');
	return;
}

migrates('a plain migration', 10, "$INSERT $INSERT COMMIT");
migrates('one that draws nothing', 0, 'COMMIT');
migrates('a rollback to a savepoint keeps the count', 15, "$INSERT SAVEPOINT a; $INSERT ROLLBACK TO a; $INSERT COMMIT");
migrates('also when the last IDs were rolled back', 5, "SAVEPOINT a; $INSERT ROLLBACK TO a; COMMIT");
migrates('a transaction that turns read-only', 5, "$INSERT SET TRANSACTION READ ONLY; COMMIT");
migrates('a chained transaction', 10, "$INSERT COMMIT AND CHAIN; $INSERT ROLLBACK");
migrates('a prepared transaction', 5, "$INSERT PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'");
migrates('a cursor that is filled at commit',
	5, q{DECLARE c CURSOR WITH HOLD FOR SELECT segid_next('t') FROM generate_series(1, 5); COMMIT; FETCH ALL c; CLOSE c});

$s->query(<<~'SQL');
	CREATE TABLE audit (id bigint);
	CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
		AS $$ BEGIN INSERT INTO audit VALUES (segid_next('t')); RETURN NULL; END $$;
	SQL
my $DEFERRED = <<~"SQL";
	TRUNCATE audit;
	CREATE CONSTRAINT TRIGGER audit AFTER INSERT ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION audit();
	$INSERT
	SQL
my $AUDITED = 'DROP TRIGGER audit ON orders; SELECT id FROM audit ORDER BY id';
migrates('a deferred trigger draws at commit', 10, "$DEFERRED COMMIT; $AUDITED");
migrates('and at prepare', 10, "$DEFERRED PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'; $AUDITED");

for my $ending ('ROLLBACK', q{PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'})
{
	$s->query("$SET_UP $INSERT $ending");
	migrates("it can be run again after $ending", 5, "$INSERT COMMIT");
}

$s->query('CREATE EXTENSION segid');
my $ids = recorder();
$ids->add($s->query(q{BEGIN; SELECT FROM segid_create('p'); SELECT segid_next('p') FROM generate_series(1, 5); PREPARE TRANSACTION 'p'}));
fails_with($s, q{SELECT segid_next('p')}, '42704', 'a prepared tag is unknown to its creator');
fails_with($other, q{SELECT segid_next('p')}, '42704', 'and to others');
$_->quit for $s, $other;
$node->stop('immediate');
$node->start;
$ids->add(session($node)->query(q{COMMIT PREPARED 'p'; SELECT segid_next('p')}));
is_deeply([ $ids->ids ], [ 1 .. 6 ], 'and continues when it is committed after a crash');

done_testing();
