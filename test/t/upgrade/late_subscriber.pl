# A subscriber that is updated after its publisher stops at the new column, issues nothing
# meanwhile, and goes on by itself after its own update.

use strict;
use warnings;
use SegidTest;
use Test::More;

my ($publisher, $subscriber) =
  map { new_node($_, extension => 0, conf => "wal_level = logical\nwal_retrieve_retry_interval = 100ms") } qw(publisher subscriber);
my ($from, $to) = map { session($_) } $publisher, $subscriber;

$_->query(q{CREATE EXTENSION segid VERSION '1.1'}) for $from, $to;
$from->query(q{SELECT segid_create('t'); CREATE PUBLICATION ids FOR TABLE segid.tags, segid.marks});
$to->query('CREATE SUBSCRIPTION ids CONNECTION ' . literal($publisher->connstr('postgres')) . ' PUBLICATION ids');
poll_sql($to, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});

$from->query(q{ALTER EXTENSION segid UPDATE; SELECT segid_advance('t', 5000)});
$subscriber->wait_for_log(qr/missing replicated column/);
fails_with($to, draw_sql('t'), '55000', qr/on a subscriber/, 'the stopped subscriber refuses to draw');

$to->query('ALTER EXTENSION segid UPDATE');
$publisher->wait_for_catchup('ids');
is(mark_of($to, 't'), 5000, 'after its update, it gets the mark');

done_testing();
