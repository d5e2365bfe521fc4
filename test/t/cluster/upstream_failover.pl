# Shards follow an authority through two failovers, under load.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $STATEMENTS = 40;
my $BATCH = q{SELECT segid_next('t') FROM generate_series(1, 20), pg_sleep(0.01);} x $STATEMENTS;

my @hosts = (new_node('first'), map { PostgreSQL::Test::Cluster->new($_) } qw(second third));
my $shard = new_node('shard', conf => q{segid.claim_timeout = '4s'});
my $ids = recorder();
my $watcher = session($shard);
my $batches = 0;
my (@clients, @errors);

sub add_standby
{
	my ($primary, $standby) = @_;

	$primary->backup($standby->name);
	$standby->init_from_backup($primary, $standby->name, has_streaming => 1);
	$standby->start;
	return make_synchronous($primary);
}

sub collect
{
	my ($client) = @_;
	my $result = $client->finish;

	$batches++;
	$ids->add($result->{stdout});
	push @errors, $result->{stderr} if $result->{sqlstate} ne '00000';
	return $client;
}

# Keeps every client drawing until CONDITION holds in the shard's segid.stats.
sub draw_until
{
	my ($condition) = @_;

	return poll(
		$condition,
		sub {
			collect($_)->start($BATCH) for grep { $_->is_done } @clients;
			$watcher->query("SELECT $condition FROM segid.stats") eq 't';
		});
}

# Runs FAULT while every client is drawing, and then lets each finish a batch that began after it.
sub under_load
{
	my ($fault) = @_;
	my $claims = $watcher->query('SELECT claims FROM segid.stats');

	$_->start($BATCH) for @clients;
	draw_until("claims > $claims");
	$fault->();
	collect($_)->start($BATCH) for @clients;
	collect($_) for @clients;
	return;
}

# Small steps on both sides, so that the authority commits for nearly every statement.
$hosts[0]->safe_psql('postgres', q{SELECT segid_create('t', step => 10, max_step => 10)});
$shard->safe_psql('postgres', 'CREATE DATABASE other');
$shard->safe_psql('other', 'CREATE EXTENSION segid');
for my $db (qw(postgres other))
{
	push @clients, session($shard, db => $db);
	$clients[-1]->query(foreign_server('authority', \@hosts) . <<~'SQL');
		SELECT segid_create('t', step => 20, max_step => 20, upstream => 'authority');
		SET segid.claim_timeout = '3min';
		SQL
}

add_standby(@hosts[ 0, 1 ]);
under_load(
	sub {
		# Whatever the primary gave out from now on would be unknown to the standby.
		$hosts[1]->stop;
		draw_until(q{last_error LIKE '%waiting for a synchronous standby%'});
		$hosts[0]->stop('immediate');
		$hosts[1]->start;
		draw_until(q{last_error LIKE '%read-only%'});
		$hosts[1]->promote;
	});
is("@errors", '', 'no call fails while the authority crashes and its standby takes over');

add_standby(@hosts[ 1, 2 ]);
under_load(
	sub {
		hang($hosts[1]);
		$hosts[2]->promote;
	});
is("@errors", '', 'nor when a host hangs, and the next in the list takes over');

# A new foreign server starts from the top of the list: a dead host, a hung one, and the primary.
session($hosts[2])->query(q{SELECT segid_create('u'); SELECT segid_next('u')});
$clients[0]->query(foreign_server('again', \@hosts) . q{SELECT segid_create('u', upstream => 'again'); SELECT segid_next('u')});
is($watcher->query(q{SELECT claim_failures FROM segid.stats WHERE tag = 'u'}), 1, 'a host that hangs is waited for once');
resume();
$hosts[1]->stop('immediate');

is($ids->count, $batches * $STATEMENTS * 20, 'every call got its IDs');
$ids->add(draw(session($hosts[2]), 't', 100));
$ids->is_unique('no ID came twice');

done_testing();
