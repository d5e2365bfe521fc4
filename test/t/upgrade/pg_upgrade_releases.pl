# pg_upgrade carries a database of any version, from a server that has any release.

use strict;
use warnings;
use Cwd qw(abs_path getcwd);
use SegidTest;
use SegidTest::Prefix;
use SegidTest::Shop;
use Test::More;

my $older_server = $ENV{SEGID_OLD_PREFIX} or plan skip_all => 'needs an older server: set UPGRADE_FROM';
my ($new_bin) = grep { -x "$_/pg_upgrade" } split /:/, $ENV{PATH};

for my $release (@SegidTest::Prefix::RELEASES, 'today')
{
	my $files = SegidTest::Prefix->new($release, $older_server);
	my $name = $release =~ tr/./_/r;
	my $old = $files->node("old_$name");
	my $new = init_node("new_$name");
	my $authority = new_node("authority_$name", extension => 0);

	$old->safe_psql('postgres', $SegidTest::Shop::ROLES);
	my @shops = SegidTest::Shop->new($old, 'at_1_0', version => '1.0', fenced => 1, authority => $authority);
	push @shops, SegidTest::Shop->new($old, 'latest', authority => $authority, invoices => $release ne '1.0');
	$old->stop;

	my $start = getcwd();
	my @options = ('-b', $files->path . '/bin', '-B', $new_bin, '-d', abs_path($old->data_dir), '-D', abs_path($new->data_dir));
	chdir scratch_dir() or die "could not change directory: $!";
	$new->command_ok([ qw(pg_upgrade --no-sync --link), @options, '-s', $new->host, '-p', $old->port, '-P', $new->port ], "$release: pg_upgrade succeeds");
	chdir $start or die "could not change directory: $!";
	$new->start;

	is($new->safe_psql('at_1_0', q{SELECT extversion FROM pg_extension WHERE extname = 'segid'}), '1.0', "$release: version 1.0 stays 1.0");
	for my $shop (@shops)
	{
		my $s = $shop->session_on($new);

		$shop->works_on($new, "$release: after pg_upgrade");
		$s->query('ALTER EXTENSION segid UPDATE');
		my $report = runbook('upgrading.md#A new version of PostgreSQL')->sql($s);
		is($s->query(q{SELECT * FROM segid.health WHERE code = 'restored'}), '', "$release: the manual's step clears the warning") or diag $report;
		$shop->works_on($new, "$release: after that step");
	}
	fails_with(session($new, db => 'latest'), 'DROP EXTENSION segid', '2BP01', qr/key of prefix/, "$release: the key is guarded") if $release ne '1.0';
	$_->stop for $new, $authority;
}

done_testing();
