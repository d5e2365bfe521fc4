# segid_sync needs no lock for each table, and one table's adoption reads no other's default.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $TABLES = 1200;
my $node = new_node('main');

# Creating the extension takes more locks than this leaves, so that comes first.
$node->append_conf('postgresql.conf', "max_locks_per_transaction = 10\nmax_connections = 10\nmax_prepared_transactions = 0\nautovacuum = off");
$node->restart;
my $s = session($node);

$s->query(qq{SELECT format('CREATE TABLE t%s (id bigint PRIMARY KEY DEFAULT segid_next(''t%1\$s'')); INSERT INTO t%1\$s VALUES (7)', g)
	FROM generate_series(1, $TABLES) g
	\\gexec});
$s->query('BEGIN');
is($s->query('SELECT action, past, count(*) FROM segid_sync() GROUP BY 1, 2'), "created|7|$TABLES", 'segid_sync covers them all');
cmp_ok($s->query('SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()'), '<', 100, 'with few locks');
$s->query('COMMIT');

# The first call in a connection reads every default once.
sub rows_read
{
	my ($table) = @_;
	my $READ = q{SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_all_tables
		WHERE relid = ANY ('{pg_attrdef,pg_depend,pg_class,pg_attribute,segid.tags,segid.marks}'::regclass[]) AND schemaname IN ('pg_catalog', 'segid')};
	my $listing = $s->query("BEGIN; $READ; $READ; SELECT FROM segid_adopt('$table', 'id'); ALTER TABLE $table ALTER id DROP DEFAULT;
		SELECT FROM segid_drop('${table}_id'); $READ; COMMIT");
	my @counts = split /\n+/, $listing;

	return ($counts[2] - $counts[1]) - ($counts[1] - $counts[0]);
}
$s->query('CREATE TABLE first (id serial); CREATE TABLE second (id serial)');
rows_read('first');
cmp_ok(rows_read('second'), '<', $TABLES, 'adopting a table and dropping its tag reads fewer rows than there are tables');

done_testing();
