# The manual's steps take a preloaded 1.0 server to today's release, under load and beside a pg_dump.

use strict;
use warnings;
use Carp qw(croak);
use SegidTest;
use SegidTest::Load;
use SegidTest::Prefix;
use SegidTest::Shop;
use Test::More;

my $prefix = SegidTest::Prefix->new('1.0');
my $node = $prefix->node('main', conf => q{shared_preload_libraries = 'segid'});
$node->safe_psql('postgres', $SegidTest::Shop::ROLES);
my @shops = (SegidTest::Shop->new($node, 'plain'), SegidTest::Shop->new($node, 'fenced', fenced => 1));

my $VIEWS = q{SELECT count(*) > 0 FROM my_stats; SELECT length(metrics) > 0 FROM my_metrics};
$node->safe_psql($_->database, <<~'SQL') for @shops;
	CREATE VIEW my_stats AS SELECT tag, issued, segid_format(issued, '{id}') FROM segid.stats;
	CREATE VIEW my_metrics AS SELECT segid_metrics() AS metrics, (SELECT count(*) FROM segid.health) AS problems;
	GRANT SELECT ON my_stats, my_metrics TO shop_backup;
	CREATE TABLE filler AS SELECT md5(g::text) FROM generate_series(1, 20000) g;
	GRANT SELECT ON filler TO shop_backup;
	SQL
$node->safe_psql('fenced', 'CREATE VIEW my_status AS SELECT * FROM segid.status; GRANT SELECT ON my_status TO shop_backup');

# A pg_dump that holds its locks, since nobody reads its output.
sub start_dump
{
	my ($database) = @_;

	open my $dump, '-|', $node->installed_command('pg_dump'), '-U', 'shop_backup', $node->connstr($database)    ## no critic (RequireBriefOpen)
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

my $load = SegidTest::Load->new($node, @shops);
$prefix->install('today');
$load->run_a_while;
$node->safe_psql('postgres', q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_type = 'segid worker'});
fails_with($shops[0]->session_on($node), 'ALTER EXTENSION segid UPDATE', '55000', qr/Restart the server/, 'an update before the restart names it');
$load->stop('between the install and the restart, a preloaded server notices nothing');

$node->restart;
$_->works_on($node, "today's library serves version 1.0") for @shops;

$load = SegidTest::Load->new($node, @shops);
for my $shop (@shops)
{
	my $book = runbook('upgrading.md#From 1.0');
	my $update = $book->text;
	my $s = $shop->session_on($node);
	my $dump = start_dump($shop->database);
	my $result = $load->beside($s, $update);

	if ($shop->database eq 'fenced')
	{
		is($result->{sqlstate}, '55P03', 'the update gives up if a dump has locked segid.status');
		ok(finish_dump($dump), 'and that dump succeeds');
		$result = $load->beside($s, $update);
		is($s->query('SELECT count(*) FROM my_status'), 5, "a user's view on segid.status survives");
	}
	else
	{
		ok(finish_dump($dump), 'a dump that runs across the update succeeds');
	}
	is($result->{sqlstate}, '00000', 'the update runs under load') or diag($result->{stderr});
	is($book->sql($s), '1.1|0', 'and the last step shows it');
	$book->is_finished;
	is($shop->session_on($node, 'shop_backup')->query($VIEWS), "t\nt", "users' views and their grants survive");
	ok(finish_dump(start_dump($shop->database)), 'a role that could dump still can');
}
$load->stop('no draw failed');
$_->works_on($node, 'after the update') for @shops;

done_testing();
