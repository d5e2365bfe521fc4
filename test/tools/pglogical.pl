# A server that gets a tag or a counter through pglogical does not draw from it.
#
# Needs Debian packages: postgresql-15-pglogical

use strict;
use warnings;
use SegidTest;
use Test::More;

my ($provider, $subscriber) = map { new_node($_, conf => "wal_level = logical\nshared_preload_libraries = 'pglogical'") } qw(provider subscriber);
my ($old, $new) = map { session($_) } $provider, $subscriber;
my $INSERT = 'INSERT INTO orders SELECT FROM generate_series(1, 50) RETURNING id';
my $ids = recorder();

# Both are copies of one cluster, so their OIDs must be made to differ.
$new->query('DROP EXTENSION segid; CREATE EXTENSION segid');

for my $node ($provider, $subscriber)
{
	my $s = session($node);

	$s->query(q{SELECT format('ALTER SYSTEM SET %I = pgoutput, pglogical_output', name) FROM pg_settings WHERE name = 'output_plugin_libraries'
		\gexec});
	$s->query(qq{SELECT pg_reload_conf(); CREATE EXTENSION pglogical;
		SELECT pglogical.create_node('${\ $node->name}', ${\ literal($node->connstr('postgres'))});
		CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('order_id'))});
}
$old->query(q{SELECT segid_create('order_id', step => 20, max_step => 20); SELECT pglogical.replication_set_add_all_tables('default', '{public,segid}')});
$ids->add($old->query($INSERT));
$_->query(q{SELECT segid_create_counter('both')}) for $old, $new;
$old->query(q{SELECT segid_create_counter('c'); SELECT segid_number('c'), segid_number('both')});
$new->query("SELECT pglogical.create_subscription('copy', ${\ literal($provider->connstr('postgres'))})");
poll_sql($new, 'SELECT status FROM pglogical.show_subscription_status()', 'replicating');

sub catch_up_logically
{
	my $marks = 'SELECT tag, max_id, frozen FROM segid.marks ORDER BY 1; SELECT counter, frozen_at IS NULL FROM segid.counter_definitions ORDER BY 1';
	return poll('the marks', sub { $new->query($marks) eq $old->query($marks) });
}

catch_up_logically();
fails_with($new, $INSERT, '55000', qr/on a subscriber/, 'after the first copy, the subscriber refuses');
$ids->add($old->query($INSERT));
$old->query(q{SELECT segid_create('later')});
catch_up_logically();
fails_with($new, $_, '55000', qr/on a subscriber/, "and after more changes: $_") for $INSERT, draw_sql('later'),
  map { "SELECT segid_number('$_')" } qw(c both);
is($new->query('SELECT DISTINCT state FROM segid.status'), 'subscribed', 'segid.status says why');

$subscriber->restart;
$new = session($subscriber);
fails_with($new, $INSERT, '55000', qr/on a subscriber/, 'also after a restart');

$old->query('SELECT segid_freeze()');
catch_up_logically();
$new->query(q{SELECT segid_resume(nothing_lost => true); SELECT pglogical.drop_subscription('copy')});
is_above($ids, $new->query($INSERT), 'after a cutover it goes on above the provider');
is($new->query(q{SELECT segid_number('c'), segid_number('both')}), '2|2', 'and so do the counters');

done_testing();
