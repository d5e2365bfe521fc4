# Servers of each release and of today are each other's authority.  They are also each other's
# publisher, as long as the subscriber's SQL version is no older.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use SegidTest::Prefix;
use SegidTest::Shop;
use Test::More;

my %node = map { $_ => SegidTest::Prefix->new($_)->node("release_$_" =~ tr/./_/r, conf => "wal_level = logical\ncluster_name = '$_'") } qw(1.0 1.1 today);
$_->safe_psql('postgres', $SegidTest::Shop::ROLES) for values %node;

for my $direction (map { ([ $_, 'today' ], [ 'today', $_ ]) } @SegidTest::Prefix::RELEASES)
{
	my ($from, $to) = @node{@$direction};
	my $name = "$direction->[0] to $direction->[1]";
	my $shop = SegidTest::Shop->new($from, "shop $name" =~ tr/. /_/r, authority => $to, version => $from == $node{today} && $direction->[1]);
	my $database = $shop->database;
	my $old = $shop->session_on($from);

	$shop->works_on($from, "$name: the other is the authority");
	$old->query(q{SELECT segid_create_snowflake('numbered', upstream => 'authority')});
	my $number = $old->query(q{SELECT (segid_decode('numbered', segid_next('numbered'))).node});
	is($number, $to->safe_psql('authority', 'SELECT max(node) FROM segid.nodes'), "$name: it gives a node number");
	$old->query(q{SELECT segid_drop('numbered'); SELECT segid_forget('numbered'); CREATE PUBLICATION everything FOR ALL TABLES});

	$shop->create_database($to);
	my $new = $shop->session_on($to);
	my $publisher = literal($from->connstr($database));
	$new->query('CREATE EXTENSION segid; ' . foreign_server('authority', $to, dbname => 'authority'));
	$new->query(scalar((run_command([ $to->installed_command('pg_dump'), qw(--schema-only -t orders), $from->connstr($database) ]))[0]) . "\nRESET ALL");
	$new->query("CREATE SUBSCRIPTION $database CONNECTION $publisher PUBLICATION everything");
	poll_sql($new, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});

	$shop->sell($old);
	$from->wait_for_catchup($database);
	fails_with($new, draw_sql('order_id'), '55000', qr/on a subscriber/, "$name: the subscriber refuses to draw");

	$old->query(q{SELECT segid_grant('order_id', 'shop_backup'); SELECT segid_freeze(tag) FROM segid.tags});
	$from->wait_for_catchup($database);
	my $catalog = q{SELECT to_jsonb(t) - 'owner_role' FROM segid.tags t ORDER BY tag; SELECT tag, role FROM segid.grants ORDER BY 1, 2;
		SELECT tag, max_id FROM segid.marks ORDER BY 1; SELECT count(*) FROM orders};
	is($new->query($catalog), $old->query($catalog), "$name: it has every row");

	$new->query("DROP SUBSCRIPTION $database; SELECT segid_thaw(tag) FROM segid.tags WHERE tag <> 'frozen'");
	$shop->works_on($to, "$name: and takes over");
}

done_testing();
