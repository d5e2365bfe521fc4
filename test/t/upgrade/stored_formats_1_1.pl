# What release 1.1 stored must open in every later release.  Never regenerate test/fixtures/1.1.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main', extension => 0);
$node->safe_psql('postgres', 'CREATE ROLE shop_owner; CREATE ROLE shop_app');
$node->safe_psql('postgres', slurp_file('test/fixtures/1.1/dump.sql'));
my $s = session($node);

is($s->query('SELECT counter, owner_role, gapless, reset, time_zone, year_starts, start, format, description FROM segid.counter_definitions ORDER BY 1'),
	"invoice|shop_owner|t|year|Asia/Shanghai|4|1|INV-{FY}-{id:6}|invoices\nticket|shop_owner|f|never|UTC|1|100||", 'the counters are as they were');
$s->query(q{INSERT INTO invoices (tenant, issued) VALUES (1, '2026-03-01'), (1, '2027-03-31'), (3, '2026-04-01')});
is($s->query(q{SELECT id, line, number FROM invoices WHERE id > 4 ORDER BY id; SELECT * FROM segid_gaps('invoices', 'number')}),
	"65|65|INV-2025-000002\n66|66|INV-2026-000003\n67|67|INV-2026-000001", 'served sequences and a numbered column go on');
is($s->query(q{SET ROLE shop_app; SELECT segid_number('ticket', 7), segid_number('ticket', '租户 "a"'), segid_public('ord', 1); RESET ROLE}),
	'101|101|ord_hmkbvb53j3j0cn', 'scopes, keys and grants are kept');
fails_with($s, 'SET ROLE shop_app; TABLE segid.prefix_keys; RESET ROLE', '42501', 'and the keys are closed');
is($s->query(q{SELECT FROM segid_create_counter('dropped'), segid_create_prefix('gone'); SELECT segid_number('dropped'), segid_public('gone', 7)}),
	'2|gone_j4pbsv1pgrfw2h', 'a count and a key outlive a drop');
cmp_ok($s->query('INSERT INTO orders DEFAULT VALUES RETURNING id'), '>', 3e13, 'a tag leaps, as after any restore');
is($s->query(q{SELECT FROM segid_detach('invoices'); SELECT attidentity FROM pg_attribute WHERE (attrelid, attname) = ('invoices'::regclass, 'id')}),
	'a', 'an identity column comes back');

done_testing();
