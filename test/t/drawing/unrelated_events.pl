# What a sequence does not notice, a tag does not notice.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $OVERFLOW = q{SELECT count(pg_advisory_xact_lock(g)) FROM generate_series(1, 1000000) g};

for my $preload ('', 'segid')
{
	my $node = new_node("preload_$preload", conf => "shared_preload_libraries = '$preload'");

	$node->safe_psql('postgres', q{SELECT segid_create('t')});
	$node->restart;
	fails_with($node, $OVERFLOW, '53200', "the lock table overflows, with '$preload' preloaded");
	is($node->safe_psql('postgres', draw_sql('t')), 1, 'and the first draw still works');
	$node->stop;
}

my $node = new_node('main');
my $s = session($node);
$s->query(q{CREATE ROLE app LOGIN; SELECT segid_create('t'), segid_grant('t', 'app'), segid_create_snowflake('flake', node_bits => 0)});
draw($s, $_) for qw(t flake);
my $id = 1;
for my $change ('GRANT CONNECT ON DATABASE postgres TO app', 'ALTER DATABASE postgres CONNECTION LIMIT 40', 'VACUUM FULL pg_database')
{
	$s->query($change);
	is($node->safe_psql('postgres', draw_sql('t')), ++$id, "$change leaves no gap");
}
$node->safe_psql('postgres', draw_sql('flake'));
is($s->query(q{SELECT waits FROM segid.stats WHERE tag = 'flake'}), 1, "nor does it end a snowflake tag's lease");

my $granter = session($node)->start(q{DO $$BEGIN FOR i IN 1..4000 LOOP PERFORM segid_revoke('t', 'app'), segid_grant('t', 'app'); COMMIT; END LOOP; END$$});
my $app = session($node, user => 'app');
my @errors;
push @errors, $app->try_query(q{DO $$BEGIN FOR i IN 1..2000 LOOP PERFORM segid_next('t'); COMMIT; END LOOP; END$$})->{stderr} || () until $granter->is_done;
is($granter->finish->{sqlstate} . join('', @errors), '00000', 'a grant that is revoked and given again in one transaction never lapses');

SKIP:
{
	skip 'needs /proc', 1 if !-e "/proc/$$/maps";
	unlike(slurp_file('/proc/' . $app->pid . '/maps'), qr/libpq[.]|segid_libpq/, 'a connection that draws does not load libpq');
}

done_testing();
