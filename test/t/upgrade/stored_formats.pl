# What release 1.0 stored must open in every later release.  Never regenerate
# test/fixtures/1.0: a new format gets a folder of its own.
#
# The dump was taken first, and two tags were advanced afterwards, so their
# fence files are ahead of it.

use strict;
use warnings;
use File::Copy qw(copy);
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $fixtures = 'test/fixtures/1.0';
my $fence = PostgreSQL::Test::Utils::tempdir();
copy($_, $fence) or BAIL_OUT("$_: $!") for glob "$fixtures/fence/*.fence";

my $node = new_node('main', extension => 0, conf => "segid.fence_directory = '$fence'\nsegid.node = 3");
$node->safe_psql('postgres', 'CREATE ROLE shop_owner; CREATE ROLE shop_app');
$node->safe_psql('postgres', slurp_file("$fixtures/dump.sql"));
my $s = session($node);

is( $s->query(
		q{SELECT concat_ws(' ', tag, mode, owner, start, step, max_step, nullif(max_value, 9223372036854775807), cache, nodes, upstream,
			extract(epoch FROM epoch)::bigint, node_bits, sequence_bits, on_clock_rollback, description)
		FROM segid.tags ORDER BY tag}) . "\n",
	<<~'TAGS', 'every definition is as it was');
	event_id snowflake shop_owner 1 1000 10000000 statement 1 1767225600 4 8 continue
	from_authority segment shop_owner 1 1000 10000000 statement 1 authority
	frozen segment shop_owner 1 10 10 statement 1
	order_id segment shop_owner 1 100 100 statement 1 orders
	striped segment shop_owner 1 10 10 backend 4
	订单 "号" segment shop_owner 500 10 10 2147483647 none 1
	TAGS

is($s->query('INSERT INTO orders DEFAULT VALUES RETURNING id'), 7001, 'a default continues above its fence file');
is($s->query(q{SELECT segid_next('订单 "号"')}), 9001, 'an unusual name finds its file too');
is($s->query(q{SELECT segid_next('striped')}), 43, 'a striped tag keeps its shape');
is( $s->query(q{SELECT id > 126854497660927, (segid_decode('event_id', id)).node FROM segid_next('event_id') id}),
	't|3', 'and so does a snowflake tag');
is($s->query(q{SET ROLE shop_app; SELECT segid_next('order_id'); RESET ROLE}), 7002, 'a grant holds');
fails_with($s, q{SELECT segid_next('frozen')}, '55000', qr/is frozen/, 'a frozen tag stays frozen');
$s->query(q{SELECT segid_create('dropped')});
is($s->query(q{SELECT segid_next('dropped')}), 21, "a dropped tag's mark holds");
fails_with($s, q{SELECT segid_register_node('shard-c')}, '55000', qr/may have lost/, 'a new server waits until the restored list of nodes is confirmed');
$s->query('UPDATE segid.nodes SET lineage = DEFAULT');
is($s->query(q{SELECT segid_register_node('shard-b'), segid_register_node('shard-c')}), '1|2', 'node numbers are kept');
fails_with($s, q{SELECT segid_register_node('shard-b', 10, 'event_id', 'another')}, '55000', qr/another database/, 'and so are their holders');

done_testing();
