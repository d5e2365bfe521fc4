# COPY batches rows whose default is segid_next or segid_nextval, which shows as less WAL.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $ROWS = 5000;

my $node = new_node('main', conf => 'autovacuum = off');
my $s = session($node);
$s->query(<<~'SQL');
	SELECT segid_create('t', step => 1000000);
	CREATE DOMAIN numbered AS bigint DEFAULT segid_next('t');
	CREATE FUNCTION opaque() RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN RETURN segid_next('t'); END $$;
	CREATE ROLE loader;
	CREATE SEQUENCE served;
	GRANT USAGE ON served TO loader;
	SELECT segid_grant('t', 'loader');
	SQL

# The bytes of WAL that a COPY writes to a table with that ID column.
sub wal_of
{
	my ($column, $partitioned) = @_;

	$s->query("CREATE TABLE loaded (id $column, n int)"
		  . ($partitioned ? ' PARTITION BY LIST (n); CREATE TABLE part PARTITION OF loaded DEFAULT' : ''));
	my $before = $s->query('GRANT ALL ON loaded TO loader; SELECT pg_current_wal_insert_lsn()');
	$s->query("SET ROLE loader; COPY loaded (n) FROM STDIN;\n" . "1\n" x $ROWS . "\\.\nRESET ROLE");
	my $bytes = $s->query("SELECT pg_current_wal_insert_lsn() - '$before'");
	is($s->query('SELECT count(DISTINCT id) FROM loaded; DROP TABLE loaded'), $ROWS, "$column: each row has its own ID");
	return $bytes;
}

my $row_by_row = wal_of('bigint DEFAULT opaque()');
my $batched = $row_by_row * 0.5;

cmp_ok(wal_of(q{bigint DEFAULT segid_next('t')}), '<', $batched, 'a bigint column is batched');
cmp_ok(wal_of(q{integer DEFAULT segid_next('t')}), '<', $batched, 'an integer column is batched');
cmp_ok(wal_of('numbered'), '<', $batched, 'a domain is batched');
cmp_ok(wal_of(q{bigint DEFAULT segid_next('t')}, 1), '<', $batched, 'a partitioned table is batched');
cmp_ok(wal_of(q{bigint DEFAULT segid_nextval('served')}), '<', $batched, 'a served sequence is batched');

done_testing();
