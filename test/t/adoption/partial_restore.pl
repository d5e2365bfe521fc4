# After a restore of one table or of the schema alone, nothing starts below the rows or goes unreported.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $s = session(new_node('main'));

$s->query(q{CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('order_id')); INSERT INTO orders VALUES (41), (5000)});
is($s->query(q{SELECT FROM segid_create('order_id'); INSERT INTO orders DEFAULT VALUES RETURNING id}), 5001, 'a new tag starts above the rows');
is($s->query(q{SELECT FROM segid_drop('order_id', force => true); INSERT INTO orders VALUES (70000);
	SELECT FROM segid_create('order_id'); SELECT segid_next('order_id')}), 70_001, 'also if a dropped one has left a lower mark');
is($s->query(q{SELECT FROM segid_drop('order_id', force => true); SELECT FROM segid_forget('order_id');
	SELECT FROM segid_create('order_id', max_value => 4999); SELECT segid_next('order_id')}), 42, 'IDs above its max_value do not count');

$s->query(q{CREATE TABLE odd (id bigint DEFAULT segid_next('odd')); INSERT INTO odd VALUES (9e18);
	CREATE TABLE secret (id bigint DEFAULT segid_next('secret')); INSERT INTO secret VALUES (7);
	CREATE TABLE empty (id bigint DEFAULT segid_next('empty'));
	CREATE ROLE migrator; GRANT EXECUTE ON FUNCTION segid_create TO migrator});
fails_with($s, q{SELECT segid_create('odd')}, '22023', qr/over 90%/, 'a suspect ID is refused');
$s->query('SET ROLE migrator');
fails_with($s, q{SELECT segid_create('secret')}, '42501', qr/pass a start/, 'and so are rows that cannot be read');
is($s->query(q{SELECT FROM segid_create('secret', start => 8), segid_create('empty') e; SELECT segid_next('secret'), segid_next('empty')}),
	'8|1', 'unless there is a start, or no row');
$s->query('RESET ROLE; DROP TABLE orders, odd, secret, empty; SELECT segid_drop(tag) FROM segid.tags');

$s->query(q{CREATE TABLE invoices (n bigint DEFAULT segid_number('c')); CREATE VIEW shown AS SELECT segid_public('ord', 1)});
is(problems($s), "missing_counter|critical|c\nmissing_prefix|critical|ord", 'health reports a missing counter and a missing prefix');
is($s->query('SELECT tag, action FROM segid_sync()'), "c|skipped\nord|skipped", 'and so does segid_sync');
like($s->query(q{SELECT detail FROM segid_sync('ord')}), qr/view public.shown.*old key/, 'which makes up no key');
$s->query(q{SELECT segid_create_counter('c'), segid_create_prefix('ord')});
is(problems($s) . $s->query('SELECT * FROM segid_sync()'), '', 'until they exist');

done_testing();
