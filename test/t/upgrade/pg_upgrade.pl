# pg_upgrade carries tags, marks, grants and guards to a newer server.

use strict;
use warnings;
use Cwd qw(getcwd);
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $old_prefix = $ENV{SEGID_OLD_PREFIX} or plan skip_all => 'needs an older server: set UPGRADE_FROM';
my $CATALOG = 'TABLE segid.tags ORDER BY 1; TABLE segid.grants; TABLE segid.columns';
my $INSERT = 'INSERT INTO orders SELECT FROM generate_series(1, 250) RETURNING id';

my $fence = scratch_dir();
my $old = new_node('old', install_path => $old_prefix, conf => "segid.fence_directory = '$fence'");
my $s = session($old);
$s->query(q{
	CREATE ROLE maiden;
	SELECT segid_create('order_id', step => 100), segid_create('dropped'), segid_create_snowflake('flake', node_bits => 0);
	SELECT segid_grant('order_id', 'maiden');
	ALTER ROLE maiden RENAME TO alice;
	CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT segid_next('order_id'))});
my %ids = map { $_ => recorder() } qw(order_id dropped flake);
$ids{order_id}->add($s->query($INSERT));
$ids{$_}->add(draw($s, $_, 300)) for keys %ids;
$s->query(q{SELECT segid_drop('dropped')});
$s->query(q{CREATE TABLE events (id bigserial) PARTITION BY RANGE (id); CREATE TABLE first_events PARTITION OF events DEFAULT;
	SELECT segid_guard('events', 'id'); INSERT INTO events DEFAULT VALUES});
my $catalog = $s->query($CATALOG);
my $old_version = $s->query('SHOW server_version_num');
$old->stop;

my $new = init_node('new', conf => "segid.fence_directory = '$fence'\nsegid.hold_after = 'restore'");
my ($new_bin) = grep { -x "$_/pg_upgrade" } split /:/, $ENV{PATH};

# pg_upgrade writes to the current directory.
my $start = getcwd();
my @directories = map { Cwd::abs_path($_->data_dir) } $old, $new;
chdir scratch_dir() or die "could not change directory: $!";
my @options = ('-b', "$old_prefix/bin", '-B', $new_bin, '-d', $directories[0], '-D', $directories[1]);
$new->command_ok([ qw(pg_upgrade --no-sync --link), @options, '-s', $new->host, '-p', $old->port, '-P', $new->port ], 'pg_upgrade succeeds');
diag(slurp_file($_) =~ /^(pg_restore: error.*)/ms) for glob "$directories[1]/pg_upgrade_output.d/*/log/pg_upgrade_dump_*.log";
chdir $start or die "could not change directory: $!";

$new->start;
$s = session($new);
cmp_ok($s->query('SHOW server_version_num'), '>', $old_version, 'the server is newer');
is($s->query($CATALOG), $catalog, 'tags, grants and defaults are the same');
fails_with($s, q{SELECT segid_next('order_id')}, '55000', qr/is held/, 'an upgrade counts as a restore');
$s->query(q{SELECT segid_create('dropped'); SELECT segid_resume()});
is_above($ids{order_id}, $s->query($INSERT), 'the column default continues above the old IDs');
is_above($ids{$_}, draw($s, $_, 300), "so does tag $_") for qw(dropped flake);
is_above($ids{order_id}, $s->query(q{SET ROLE alice; SELECT segid_next('order_id'); RESET ROLE}), 'a renamed grantee still draws');
fails_with($s, 'SET session_replication_role = replica; UPDATE segid.marks SET max_id = 0', '55000', qr/cannot lower/, 'the guards are still always on');
$new->command_like([qw(pg_dump --data-only -d postgres)], qr/^COPY segid[.]marks /m, 'and the marks are still dumped');
$s = session($new);
fails_with($s, 'TRUNCATE events RESTART IDENTITY', '55000', qr/cannot set.*back/, "a horizon's guard still holds its sequence");
fails_with($s, 'INSERT INTO first_events VALUES (1)', '40001', 'and refuses an old ID');

done_testing();
