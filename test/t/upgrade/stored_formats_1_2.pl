# What release 1.2 stored must open in every later release.  Once it is released, never regenerate test/fixtures/1.2.
#
# Before the dump, role "clerk" was renamed to "shop_app", and role "gone" was dropped.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main', extension => 0);
$node->safe_psql('postgres', join '', map { "CREATE ROLE $_;" } qw(shop_owner shop_app shop_drawer clerk gone));
$node->safe_psql('postgres', slurp_file('test/fixtures/1.2/dump.sql'));
my $s = session($node);

cmp_ok($s->query(q{SELECT segid_next('moved') - 4000000000000000000}), '>', 3e13, 'a tag leaps to the line that it had been moved to');
fails_with($s, q{SELECT segid_horizon('blocks')}, '55000', qr/segid_reserve/, 'a tag remembers that a block was reserved');

my $order = $s->query('INSERT INTO orders DEFAULT VALUES RETURNING id');
is($s->query(q{SELECT table_name, grace_seconds, works, segid_horizon(tag) FROM segid.guarded_columns ORDER BY table_name::text}),
	"orders|3|t|$order\norders_0|3|t|$order", 'a guard is as it was');
fails_with($s, 'INSERT INTO orders VALUES (2)', '40001', 'and refuses a late row');

is($s->query(q{SET ROLE shop_app; SELECT last_id - first_id, segid_parse('ord', 'ord_hmkbvb53j3j0cn') FROM segid_reserve('blocks', 5); RESET ROLE}),
	'4|1', 'a renamed role has its grants, and the key is the same');
fails_with($s, q{SET ROLE clerk; SELECT segid_next('blocks'); RESET ROLE}, '42501', 'a new role with its old name has none');
fails_with($s, q{SET ROLE gone; SELECT segid_next('order_id'); RESET ROLE}, '42501', "nor has one with a dropped role's name");
cmp_ok($s->query(q{SET ROLE shop_drawer; SELECT segid_next('lines_id')}), '>', 1, "an adopted sequence's user may draw");
fails_with($s, q{SELECT segid_reserve('lines_id', 5); RESET ROLE}, '42501', 'but not reserve');
fails_with($s, 'BEGIN; DROP VIEW shown; DROP EXTENSION segid; ROLLBACK', '2BP01', qr/key/, 'the key keeps the extension from being dropped');

$s->query(q{UPDATE invoices SET state = 'paid', issued = '2026-12-31 15:59' WHERE id = 3});
$s->query(q{INSERT INTO invoices (company, state, issued) VALUES (1, 'posted', '2026-12-31 16:00'), (1, 'draft', '2026-05-01')});
is($s->query('SELECT number FROM invoices WHERE id > 2 ORDER BY id') =~ s/\n\z//r,
	"INV-2026-0043\nINV-2027-0001", 'a numbered column keeps its scopes, its time zones and its rule for drafts');
is($s->query(q{SELECT count(*) FROM segid_gaps('invoices', 'number')}), 0, 'the old format is read, and the start is no gap');
is($s->query(q{SELECT segid_label('weekly', at => DATE '2026-06-07')}), '2026-23-10', 'a count that was lowered goes on from there');
fails_with($s, q{SELECT segid_number('frozen')}, '55000', qr/is frozen/, 'a frozen counter stays frozen');

done_testing();
