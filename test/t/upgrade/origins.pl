# A mark that was written under a replication origin keeps this server from issuing the tag's IDs:
# before the update, when the origin is stored in node_name, after it, and in a restored dump.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', extension => 0);
my $dump = scratch_dir() . '/dump.sql';
my $MARK = q{SELECT node_name, to_jsonb(m) ->> 'origin' FROM segid.marks m};

# As pglogical applies a claim that its provider has made.
sub receive
{
	my ($s) = @_;
	return $s->query(q{SELECT pg_replication_origin_session_setup('provider');
		UPDATE segid.marks SET max_id = max_id + 5000, system_id = 1, node_name = NULL;
		SELECT pg_replication_origin_session_reset()});
}

sub refuses
{
	my ($database, $name) = @_;
	return fails_with(session($node, db => $database), draw_sql('t'), '55000', qr/on a subscriber/, $name);
}

$node->safe_psql('postgres', 'CREATE DATABASE restored');
my $s = session($node);
$s->query(q{CREATE EXTENSION segid VERSION '1.1'; SELECT segid_create('t'), pg_replication_origin_create('provider')});
receive($s);
is($s->query($MARK), 'origin provider|', 'version 1.1 has the origin where its own library looks for it');
refuses('postgres', 'and the tag is refused');
runs($node, qw(pg_dump --file), $dump, 'postgres');
runs($node, qw(psql -Xq -v ON_ERROR_STOP=1 --file), $dump, 'restored');
refuses('restored', 'so it is in a restored dump');

$s->query('ALTER EXTENSION segid UPDATE');
refuses('postgres', 'and after the update');
$s->query(q{SELECT segid_freeze('t'), segid_thaw('t')});
is($s->query($MARK), '|provider', 'the next write moves the origin to its own column');
$s->query('UPDATE segid.marks SET origin = NULL');
receive($s);
is($s->query($MARK), '|provider', 'where a new one is recorded too');
refuses('postgres', 'and the tag is still refused');

$s->query(q{SELECT pg_replication_origin_drop('provider')});
cmp_ok($s->query(draw_sql('t')), '>', 10000, 'without the origin, it goes on above what it received');
is($s->query($MARK), '|', 'and its claim clears the column');

done_testing();
