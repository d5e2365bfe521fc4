# A subscriber does not repeat its publisher's IDs, whether or not the marks are published.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => 'wal_level = logical');
my $s = session($node);
my $ids = recorder();

$s->query(q{SELECT segid_create('t', step => 10, max_step => 10); CREATE TABLE orders (id bigint DEFAULT segid_next('t'));
	CREATE DATABASE everything; CREATE DATABASE rows});
my $dump = (run_command([ 'pg_dump', $node->connstr('postgres') ]))[0];
$s->query('CREATE PUBLICATION everything FOR ALL TABLES; CREATE PUBLICATION rows FOR TABLE orders');

sub subscriber
{
	my ($name) = @_;
	my $new = session($node, db => $name);

	$s->query("SELECT pg_create_logical_replication_slot('$name', 'pgoutput')");
	$new->query("$dump\nRESET ALL; CREATE SUBSCRIPTION $name CONNECTION ${\ literal($node->connstr('postgres'))} PUBLICATION $name WITH (create_slot = false)");
	poll_sql($new, q{SELECT bool_and(srsubstate IN ('r', 's')) FROM pg_subscription_rel});
	return $new;
}

my $new = subscriber('everything');
$new->query('ALTER SUBSCRIPTION everything DISABLE');
poll_sql($s, 'SELECT NOT bool_or(active) FROM pg_replication_slots');
$ids->add(draw($s, 't', 100));
is_above($ids, draw($new, 't', 100), 'once its subscription is disabled, a subscriber leaps');

$new = subscriber('rows');
fails_with($new, draw_sql('t'), '55000', qr/a table that it fills is subscribed/, 'one that gets the rows without the marks refuses');
is($new->query('SELECT state FROM segid.status'), 'subscribed', 'which segid.status shows');
is($new->query(q{SELECT FROM segid_advance('t', 5); SELECT action FROM segid_leap('t')}), 'skipped', 'it does not leap while the publisher issues');
$new->query('ALTER SUBSCRIPTION rows DISABLE');
is_above($ids, draw($new, 't', 100), 'but does afterwards');

# A migration has made these tags on the subscriber, so their marks have never been anywhere else.
my $TAG = q{SELECT segid_create('t');};
my $FENCE = scratch_dir();
$s->query(q{CREATE PUBLICATION filtered FOR TABLE orders, segid.marks WHERE (tag <> 't'); CREATE DATABASE migrated});
$new = session($node, db => 'migrated');
$new->query(q{CREATE EXTENSION segid; CREATE TABLE orders (id bigint DEFAULT segid_next('t'))});

sub subscribe
{
	my ($publication, $options) = @_;

	poll_sql($s, 'SELECT NOT bool_or(active) FROM pg_replication_slots');
	$new->query("CREATE SUBSCRIPTION own CONNECTION ${\ literal($node->connstr('postgres'))} PUBLICATION $publication
		WITH (create_slot = false, slot_name = 'own', copy_data = false $options)");
	return;
}

my $FORGET = q{SELECT segid_drop('t', force => true); SELECT segid_forget('t');};
my $UNSUBSCRIBE = 'ALTER SUBSCRIPTION own DISABLE; ALTER SUBSCRIPTION own SET (slot_name = NONE); DROP SUBSCRIPTION own;';
$s->query(q{SELECT pg_create_logical_replication_slot('own', 'pgoutput')});

$new->query($TAG . draw_sql('t'));
subscribe('filtered', '');
$new->query($UNSUBSCRIBE);
is_above($ids, draw($new, 't'), 'a tag with IDs in memory leaps, though the publication has filtered out its mark');

$new->query("$FORGET ALTER DATABASE migrated SET segid.fence_directory = '$FENCE'");
$new = session($node, db => 'migrated');
subscribe('rows', '');
$new->query("$TAG SELECT segid_resume('t', past => 5); $UNSUBSCRIBE");
is_above($ids, draw($new, 't'), 'so does one that was made and resumed during the subscription, despite its own fence');

$new->query("$FORGET ALTER TABLE orders ADD CONSTRAINT refusal CHECK (false)");
subscribe('rows', ', disable_on_error');
$new->query($TAG);
$s->query('INSERT INTO orders VALUES (1)');
poll_sql($new, q{SELECT NOT subenabled FROM pg_subscription WHERE subname = 'own'});
fails_with($new, draw_sql('t'), '55000', qr/is subscribed/, 'it goes on refusing when an error has disabled the subscription');
$new->query('ALTER TABLE orders DROP CONSTRAINT refusal; DROP SUBSCRIPTION own');
is_above($ids, draw($new, 't'), 'and leaps once that is dropped');

$new->query("$FORGET ALTER DATABASE migrated RESET segid.fence_directory");
$new = session($node, db => 'migrated');
$s->query(q{SELECT pg_create_logical_replication_slot('own', 'pgoutput')});
subscribe('filtered', '');
$new->query("$TAG $UNSUBSCRIBE");
is_above($ids, draw($new, 't'), 'a tag leaps that was created while its mark was being filtered out');

$new->query($FORGET . $TAG . draw_sql('t'));
subscribe('filtered', ', enabled = false');
$new->query("ALTER SUBSCRIPTION own ENABLE; $UNSUBSCRIBE");
is_above($ids, draw($new, 't'), 'or whose subscription was enabled later');

$new->query(qq{$FORGET $TAG ALTER TABLE orders ALTER id DROP DEFAULT;
	CREATE TABLE parent (id bigint DEFAULT segid_next('t')) PARTITION BY LIST (id); ALTER TABLE parent ATTACH PARTITION orders DEFAULT});
subscribe('rows', '');
fails_with($new, draw_sql('t'), '55000', qr/is subscribed/, 'the rows may arrive in a partition that lacks the default');

$new->query("$FORGET SELECT segid_create('t', start => 1000000000000000)");
is($new->query(q{SELECT action FROM segid_leap('t')}), 'leapt', 'a tag with its own range issues here, so it can be made to leap');

$new->query("$FORGET $UNSUBSCRIBE DROP TABLE parent; CREATE TABLE orders (id serial); SELECT segid_adopt('orders', 'id')");
subscribe('rows', '');
fails_with($new, draw_sql('orders_id'), '55000', qr/is subscribed/, q{the limit of an integer column is no range of a tag's own});
$new->query($UNSUBSCRIBE);
fails_with($new, draw_sql('orders_id'), '55000', qr/is held|cannot leap/, 'and such a tag stops afterwards, having no room to leap');

done_testing();
