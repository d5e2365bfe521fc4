# The manual's steps take a preloaded server of each release to today's, under load and beside a pg_dump.

use strict;
use warnings;
use Carp qw(croak);
use SegidTest;
use SegidTest::Load;
use SegidTest::Prefix;
use SegidTest::Shop;
use Test::More;

my $USERS_OBJECTS = <<~'SQL';
	CREATE VIEW my_stats AS SELECT tag, issued, segid_format(issued, '{id}') FROM segid.stats;
	CREATE VIEW my_metrics AS SELECT segid_metrics() AS metrics, (SELECT count(*) FROM segid.health) AS problems;
	CREATE TABLE filler AS SELECT md5(g::text) FROM generate_series(1, 20000) g;
	GRANT SELECT ON my_stats, my_metrics, filler TO shop_backup;
	SQL
my $VIEWS = q{SELECT count(*) > 0 FROM my_stats; SELECT length(metrics) > 0 FROM my_metrics};

# A pg_dump that holds its locks, since nobody reads its output.
sub start_dump
{
	my ($node, $database, $role) = @_;

	open my $dump, '-|', $node->installed_command('pg_dump'), '-U', $role, $node->connstr($database)    ## no critic (RequireBriefOpen)
	  or croak "could not run pg_dump: $!";
	poll_sql($node, qq{SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = '$database' AND query LIKE 'COPY%filler%'});
	return $dump;
}

sub finish_dump
{
	my ($dump) = @_;
	my $marks = grep { /^COPY segid[.]marks / } <$dump>;

	return close($dump) && $marks;
}

# A transaction keeps its lock on the counts, and may need a counter's definition or the worker afterwards.
sub update_beside_counting
{
	my ($node, $shop, $update) = @_;
	my ($updater, $client) = map { $shop->session_on($node) } 1, 2;

	$client->query(q{BEGIN; LOCK segid.counter_numbers IN ROW EXCLUSIVE MODE});
	$updater->start("BEGIN; $update");
	poll('the update to wait', sub { $updater->is_done || $client->query(q{SELECT count(*) FROM pg_locks WHERE NOT granted AND pid = } . $updater->pid) });
	is($client->try_query('LOCK segid.counter_definitions IN ACCESS SHARE MODE NOWAIT')->{sqlstate}, '00000', 'an update that waits for the counts leaves the definitions open');
	$client->query(q{SELECT segid_number('ticket', 'a new scope'); ROLLBACK});
	is($updater->finish->{sqlstate}, '00000', 'and steps aside for a claim that their holder needs');
	return $updater->query('ROLLBACK');
}

sub update
{
	my ($release, $node, $shop, $load) = @_;
	my $book = runbook('upgrading.md#From 1.0 or 1.1');
	my $update = $book->text;
	my $s = $shop->session_on($node);

	# With counters or prefixes, a dump needs the right to read their secrets.
	my $dumper = $release eq '1.0' ? 'shop_backup' : $s->query('SELECT current_user');
	my $result;

	if ($shop->database eq 'shop_1')
	{
		my $reader = $shop->session_on($node);

		$reader->query('CREATE VIEW my_status AS SELECT * FROM segid.status; BEGIN; SELECT FROM segid.marks');
		is($load->beside($s, $update)->{sqlstate}, '55P03', "$release: the update gives up while segid.marks is being read");
		$reader->query('COMMIT');
		update_beside_counting($node, $shop, $update) if $release ne '1.0';
		$result = $load->beside($s, $update);
		is($s->query('SELECT count(*) FROM my_status'), 5, "$release: a user's view on segid.status survives");
	}
	else
	{
		my $dump = start_dump($node, $shop->database, $dumper);

		$result = $load->beside($s, $update);
		ok(finish_dump($dump), "$release: a dump that runs across the update succeeds");
	}
	is($result->{sqlstate}, '00000', "$release: the update runs under load") or diag($result->{stderr});
	is($book->sql($s), '1.2|0', "$release: and the last step shows it");
	$book->is_finished;
	is($shop->session_on($node, 'shop_backup')->query($VIEWS), "t\nt", "$release: users' views and their grants survive");
	return ok(finish_dump(start_dump($node, $shop->database, $dumper)), "$release: a role that could dump still can");
}

for my $release (@SegidTest::Prefix::RELEASES)
{
	my $prefix = SegidTest::Prefix->new($release);
	my $node = $prefix->node("from_$release" =~ tr/./_/r, conf => q{shared_preload_libraries = 'segid'});

	$node->safe_psql('postgres', $SegidTest::Shop::ROLES);
	my @shops = map { SegidTest::Shop->new($node, "shop_$_", fenced => $_, invoices => $release ne '1.0') } 0, 1;
	$node->safe_psql($_->database, $USERS_OBJECTS) for @shops;

	my $load = SegidTest::Load->new($node, @shops);
	$prefix->install('today');
	$load->run_a_while;
	$node->safe_psql('postgres', q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'segid worker'});
	fails_with($shops[0]->session_on($node), 'ALTER EXTENSION segid UPDATE', '55000', qr/Restart the server/, "$release: an update before the restart names it");
	$load->stop("$release: between the install and the restart, a preloaded server goes on drawing");

	$node->restart;
	$_->works_on($node, "today's library serves version $release") for @shops;

	$load = SegidTest::Load->new($node, @shops);
	update($release, $node, $_, $load) for @shops;
	$load->stop("$release: no draw failed");
	$_->works_on($node, "$release: after the update") for @shops;
	$node->stop;
}

done_testing();
