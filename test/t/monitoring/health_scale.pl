# The work of the views, segid.health and segid_metrics() is linear in the tags, whatever the planner believes.

use strict;
use warnings;
use List::Util qw(max);
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $TAGS = 1000;
my $COLUMNS_PER_TABLE = 100;

# A join that compares each tag with each would be far above this.
my $MOST_ROWS = 50 * $TAGS;

my $node = new_node('main', conf => 'autovacuum = off');
my $s = session($node);

# The statistics are left as they were with one tag.
$s->query(<<~"SQL");
	SELECT segid_create('first');
	VACUUM ANALYZE segid.tags, segid.marks, segid.grants;
	SELECT segid_create('t' || n), segid_grant('t' || n, 'public') FROM generate_series(1, $TAGS) n;
	SELECT format('CREATE TABLE t%s (%s)', n / $COLUMNS_PER_TABLE, string_agg(format('c%s integer DEFAULT segid_next(%L)', n, 't' || n), ','))
	FROM generate_series(1, $TAGS) n GROUP BY n / $COLUMNS_PER_TABLE \\gexec
	CREATE PUBLICATION p FOR TABLES IN SCHEMA public, segid;
	BEGIN; SELECT segid_next(tag) FROM segid.tags; COMMIT;
	LOAD 'auto_explain';
	SET auto_explain.log_analyze = on; SET auto_explain.log_timing = off; SET auto_explain.log_nested_statements = on;
	SET auto_explain.log_min_duration = 0;
	SQL

# segid_metrics() reads segid.health.
for my $source ((map { "segid.$_" } qw(status segments stats claims columns)), 'segid_metrics()')
{
	my $offset = -s $node->logfile;
	my ($loops, @rows);

	$s->query("SELECT count(v::text) FROM $source v");
	for my $line (split /\n/, slurp_file($node->logfile, $offset))
	{
		if ($line =~ /actual rows=([\d.]+) loops=(\d+)/)
		{
			$loops = $2;
			push @rows, max($1, 1) * $loops;
		}
		push @rows, $1 * $loops if $line =~ /Rows Removed by .*: (\d+)/;
	}
	my $most = max(@rows);
	ok($most >= $TAGS && $most < $MOST_ROWS, "no step of $source handles more than a few rows a tag") or diag($most);
}

done_testing();
