# Under segid.serve_sequences, pgaudit logs the same as without segid, in either load order.
#
# Needs Debian packages: postgresql-15-pgaudit

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => "segid.serve_sequences = on\npgaudit.log = write\npgaudit.log_relation = on");
my $file = scratch_dir() . '/rows';

write_file($file, "1\n" x 200);
$node->safe_psql('postgres', 'CREATE TABLE t (id bigserial, k integer)');

# Returns the audit log of an INSERT and a COPY under these libraries, and how many values segid issued.
sub audit
{
	my ($libraries) = @_;

	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->restart;
	my $s = session($node);
	my $start = -s $node->logfile;

	$s->query("INSERT INTO t (k) SELECT generate_series(1, 100); COPY t (k) FROM '$file'");
	my $log = join "\n", slurp_file($node->logfile, $start) =~ /AUDIT: .*/g;
	return ($log, $s->query(q{SELECT issued FROM segid.sequence_state('t_id_seq')}));
}

my ($plain) = audit('pgaudit');
like($plain, qr/public[.]t,"INSERT.*public[.]t,COPY/s, 'pgaudit alone logs both statements');
is_deeply([ audit('segid, pgaudit') ], [ $plain, 300 ], 'with segid first it logs the same, and both are served');
is_deeply([ audit('pgaudit, segid') ], [ $plain, 100 ], 'with segid last it logs the same, and the COPY is left to the server');

done_testing();
