# Subscriptions between regions, and those of a database's owner.

use strict;
use warnings;
use SegidTest;
use Test::More;

my @nodes = map { new_node($_, extension => 0, conf => "wal_level = logical\nsegid.health_ignore = 'cannot_leap'") } qw(east west);
my ($east, $west) = map { session($_) } @nodes;
my $TABLE = q{CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('t'))};

sub subscribe
{
	my ($session, $conninfo, $options) = @_;

	$session->query("CREATE SUBSCRIPTION s CONNECTION \$\$$conninfo\$\$ PUBLICATION p $options");
	return poll_sql($session, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});
}

$east->query(qq{CREATE EXTENSION segid; SELECT segid_create('t', max_value => 1000000); $TABLE; CREATE PUBLICATION p FOR TABLE orders WHERE (id <= 1000000)});
$west->query(qq{CREATE EXTENSION segid; SELECT segid_create('t', start => 1000001); $TABLE; CREATE PUBLICATION p FOR TABLE orders WHERE (id > 1000000)});
is(problems($east), 'marks_unpublished|warning|', 'a table that is only published needs its marks');
subscribe($east, $nodes[1]->connstr('postgres'), '');
is(problems($east), '', 'one that two regions write must do without');
$east->query('DROP SUBSCRIPTION s');

SKIP:
{
	skip 'only superusers subscribe before PostgreSQL 16', 1 if $west->query('SHOW server_version_num') < 160_000;

	$east->query(q{DROP PUBLICATION p; CREATE PUBLICATION p FOR ALL TABLES; CREATE ROLE copier LOGIN SUPERUSER PASSWORD 'secret'});
	my $rules = $nodes[0]->data_dir . '/pg_hba.conf';
	unlink $rules;
	$nodes[0]->append_conf('pg_hba.conf', "local all copier scram-sha-256\nlocal all all trust");
	$nodes[0]->restart;
	$east = session($nodes[0]);

	$west->query('CREATE ROLE alice LOGIN IN ROLE pg_create_subscription; CREATE DATABASE app OWNER alice');
	$nodes[1]->safe_psql('app', 'CREATE EXTENSION segid');
	my $alice = session($nodes[1], db => 'app', user => 'alice');
	$alice->query($TABLE);
	subscribe($alice, $nodes[0]->connstr('postgres') . ' user=copier password=secret', 'WITH (run_as_owner = true)');

	$east->query(q{SELECT segid_alter('t', step => 7), segid_grant('t', 'public'), segid_register_node('a'), segid_create('gone');
		SELECT segid_revoke('t', 'public'), segid_drop('gone'); SELECT segid_forget('gone');
		INSERT INTO orders DEFAULT VALUES});
	poll_sql($alice, 'SELECT count(*) FROM orders', 1);
	is($alice->query(q{SELECT step, max_id >= 7 FROM segid.status}), '7|t', q{the database's owner can subscribe to segid's tables});
}

done_testing();
