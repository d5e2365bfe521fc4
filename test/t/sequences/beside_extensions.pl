# segid's hooks pass every call on. pg_stat_statements and auto_explain see the same in either load order.
# test/tools/pgaudit.pl does the same for pgaudit.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => <<~'CONF');
	segid.serve_sequences = on
	auto_explain.log_min_duration = 0
	CONF
my $file = scratch_dir() . '/rows';

write_file($file, "1\n" x 200);

# Loads a table under these libraries. Returns the session, and what the server logged.
sub load_beside
{
	my ($order) = @_;

	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$order'");
	$node->restart;
	my $s = session($node);
	$s->query('SET client_min_messages = warning; DROP TABLE IF EXISTS t; CREATE TABLE t (id bigserial, k integer)');
	my $start = -s $node->logfile;

	is($s->query("INSERT INTO t (k) SELECT generate_series(1, 100); COPY t (k) FROM '$file'; SELECT lastval(), count(DISTINCT id) FROM t"),
		'300|300', "$order: the values are right");
	my $log = slurp_file($node->logfile, $start);

	# A COPY is served only if no other utility hook comes between segid's and the server.
	is($s->query(q{SELECT issued FROM segid.sequence_state('t_id_seq')}), $order =~ /\Asegid/ ? 300 : 100, "$order: segid serves what it can");
	return ($s, $log);
}

for my $order ('segid, pg_stat_statements, auto_explain', 'pg_stat_statements, auto_explain, segid')
{
	my ($s, $log) = load_beside($order);

	like($log, qr/plan:.*Insert on t/s, "$order: auto_explain logs the plan");
	is($s->query(<<~'SQL'), "1|100\n1|200", "$order: pg_stat_statements counts both");
		CREATE EXTENSION IF NOT EXISTS pg_stat_statements;
		SELECT calls, rows FROM pg_stat_statements WHERE query ~ '^(INSERT INTO|COPY) t ' ORDER BY rows;
		SQL
	$s->query('SELECT pg_stat_statements_reset()');
}

done_testing();
