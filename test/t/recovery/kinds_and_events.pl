# Every kind of ID through every event.  The expected results are the table in docs/guarantees.md.
#
# Needs Debian services: pgbouncer

use strict;
use warnings;
use Cwd qw(abs_path getcwd);
use IPC::Run ();
use List::Util qw(mesh);
use PostgreSQL::Test::Utils;
use SegidTest;
use SegidTest::Kinds;
use Test::More;

my @KINDS = @SegidTest::Kinds::ALL;
my $HOLD = q{segid.hold_after = 'restore'};

needs('pgbouncer', scalar grep { -x "$_/pgbouncer" } split /:/, $ENV{PATH});

my ($table) = slurp_file('docs/guarantees.md') =~ /^(\| Event \|.*?)\n\n/ms;
my ($heading, undef, @rows) = map { [ grep { length } split /\s*[|]\s*/, tr/*//dr ] } split /\n/, $table;
my %untested = map { $_->[0] => { mesh $heading, $_ } } @rows;

# after(EVENT, KINDS, SESSION): checks a row of the table.
sub after
{
	my ($event, $kinds, $session) = @_;
	my $promised = delete $untested{$event} or die "no row for $event\n";

	is($kinds->outcome($session, $_), $promised->{$_}, "$event: $_") for @KINDS;
	return;
}

my $authority = new_node('authority');
$authority->safe_psql('postgres', q{SELECT segid_create('upstream')});
my $node = new_node('main', conf => "wal_level = logical\nrestart_after_crash = on\nsynchronous_commit = off");

sub kinds
{
	my ($database, %options) = @_;
	my $kinds = SegidTest::Kinds->new($node, $database, $authority, %options);
	return $kinds, $kinds->session_on($node);
}

sub new_database
{
	my ($database, $setting, $template) = @_;
	return $node->safe_psql('postgres', "CREATE DATABASE $database TEMPLATE ${\ ($template // 'template1')};
		ALTER DATABASE $database SET segid.node = 1; ALTER DATABASE $database SET $setting");
}

my ($kinds, $s) = kinds('main');
$s->query('BEGIN');
$kinds->draw_in_vain($s);
$s->query('ROLLBACK');
after('Rollback', $kinds, $s);

$s->query('BEGIN');
$kinds->draw_from($s, @KINDS);
$s->query(q{PREPARE TRANSACTION 'kept'});
$node->restart;
$s = $kinds->session_on($node);
$s->query(q{COMMIT PREPARED 'kept'; BEGIN});
$kinds->draw_in_vain($s);
$s->query(q{PREPARE TRANSACTION 'undone'; ROLLBACK PREPARED 'undone'});
after('Prepared transaction', $kinds, $s);

$s->query('CHECKPOINT');
my $wal_writer = pause_wal_writer($s);
$s->query('BEGIN');
$kinds->draw_in_vain($s);
crash_and_recover($node, $wal_writer);
$s = $kinds->session_on($node);
after('Crash', $kinds, $s);

{
	my $folder = PostgreSQL::Test::Utils::tempdir_short();
	my ($host, $port, $user) = ($node->host, $node->port, $s->query('SELECT current_user'));

	write_file("$folder/users", qq{"$user" ""\n});
	write_file("$folder/ini", "[databases]\n* = host=$host port=$port\n[pgbouncer]\npool_mode = transaction\nserver_round_robin = 1\n"
		  . "unix_socket_dir = $folder\nlisten_port = $port\nauth_type = trust\nauth_file = $folder/users\n");
	my $pooler = IPC::Run::start([ 'pgbouncer', "$folder/ini" ], \undef, '&>', "$folder/log");
	END { local $? = 0; $pooler->kill_kill if $pooler }
	poll('PgBouncer', sub { -S "$folder/.s.PGSQL.$port" });
	my ($one, $other) = map { session($node, db => 'main', host => $folder) } 1, 2;

	$one->query('BEGIN');
	$kinds->draw_in_vain($one);
	$kinds->draw_from($other, grep { $_ ne 'Gapless' } @KINDS);
	$one->query('ROLLBACK');
	isnt($one->query('SELECT pg_backend_pid()'), $one->query('SELECT pg_backend_pid()'), 'the pooler moves a client between connections');
	after('Transaction pooler', $kinds, $one);
}

my $BUFFERED = q{SELECT count(*) FROM segid.status WHERE remaining > 0 AND tag IN ('plain', 'striped', 'upstream')};
$s->query(q{ALTER SYSTEM SET segid.max_memory = '2MB'; SELECT pg_reload_conf(); SELECT count(segid_create('t' || g)) FROM generate_series(1, 3500) g});
poll('eviction', sub { $s->query(qq{SELECT FROM segid.tags WHERE tag ~ '^t' AND segid_next(tag) = 0; $BUFFERED}) == 0 });
after('Eviction from memory', $kinds, $s);
$s->query('ALTER SYSTEM RESET segid.max_memory; SELECT pg_reload_conf()');

($kinds, $s) = kinds('old', version => '1.0');
$s->query('ALTER EXTENSION segid UPDATE');
$kinds->add_new_kinds($s);
after('Update from 1.0', $kinds, $s);

my $fence = "segid.fence_directory = '${\ scratch_dir()}'";
for my $case ([ 'Older dump', 'bare', 'segid.node = 1' ], [ 'Older dump, with a fence', 'fenced', $fence ],
	[ 'Older dump, with a hold', 'held', $HOLD ])
{
	my ($event, $database, $setting) = @$case;
	my $dump = scratch_dir() . '/dump';

	($kinds, $s) = kinds($database, settings => $setting);
	runs($node, qw(pg_dump -Fc -f), $dump, $database);
	$kinds->outrun($s);
	new_database("${database}_again", $setting);
	runs($node, qw(pg_restore --exit-on-error -d), "${database}_again", $dump);
	after($event, $kinds, $kinds->session_on($node, "${database}_again"));
}

($kinds, $s) = kinds('template');
$s->quit;
new_database('copy', $HOLD, 'template');
$kinds->outrun($kinds->session_on($node));
after('Template copy, with a hold', $kinds, $kinds->session_on($node, 'copy'));

{
	my $subscriber = new_node('subscriber', extension => 0, conf => "segid.node = 2\n$HOLD");
	my $new = session($subscriber);

	($kinds, $s) = kinds('published');
	$new->query(scalar((run_command([ qw(pg_dump --schema-only), $node->connstr('published') ]))[0]) . "\nRESET ALL");
	$s->query('CREATE PUBLICATION cutover FOR ALL TABLES');
	$new->query("CREATE SUBSCRIPTION cutover CONNECTION ${\ literal($node->connstr('published'))} PUBLICATION cutover");
	poll_sql($new, q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});
	after('Draw on a subscriber', $kinds, $new);

	$kinds->outrun($s);
	$s->query('SET synchronous_commit = on; SELECT segid_freeze()');
	$node->wait_for_catchup('cutover');
	$new->query($s->query(q{SELECT format('SELECT setval(''served'', %s)', last_value) FROM served}));
	$new->query('SELECT segid_resume(nothing_lost => true); DROP SUBSCRIPTION cutover');
	after('Logical cutover', $kinds, $new);
}

$node->safe_psql('postgres', 'ALTER SYSTEM SET synchronous_commit = on');
($kinds, $s) = kinds('replicated');
$node->backup('base');
my $standby = from_backup('standby', $node, 'base', has_streaming => 1);
$standby->start;
make_synchronous($node);
$s = $kinds->session_on($node);
$kinds->outrun($s);
$s->query('BEGIN');
$kinds->draw_in_vain($s);
$node->stop('immediate');
$standby->promote;
after('Synchronous failover', $kinds, $kinds->session_on($standby));

$standby->safe_psql('postgres', q{ALTER SYSTEM SET synchronous_standby_names = ''; SELECT pg_reload_conf()});
$kinds = SegidTest::Kinds->new($standby, 'lagged', $authority);
$standby->backup('behind');
$kinds->outrun($kinds->session_on($standby));
$standby->stop('immediate');
my $lagging = from_backup('lagging', $standby, 'behind');
$lagging->set_standby_mode;
$lagging->start;
$lagging->promote;
after('Asynchronous failover', $kinds, $kinds->session_on($lagging));

# Between two servers of one version, unless UPGRADE_FROM names an older one.
my $old = new_node('before', install_path => $ENV{SEGID_OLD_PREFIX});
my $new = init_node('after');
my ($old_bin, $new_bin) = map { $_->config_data('--bindir') } $old, $new;
my @folders = ('-d', abs_path($old->data_dir), '-D', abs_path($new->data_dir));
my $start = getcwd();

$kinds = SegidTest::Kinds->new($old, 'upgraded', $authority);
$old->stop;
chdir scratch_dir() or die "could not change directory: $!";
runs($new, qw(pg_upgrade --no-sync --link), '-b', $old_bin, '-B', $new_bin, @folders, '-s', $new->host, '-p', $old->port, '-P', $new->port);
chdir $start or die "could not change directory: $!";
$new->start;
after('`pg_upgrade`', $kinds, $kinds->session_on($new));

is_deeply([ keys %untested ], [], 'every row of the table was tested');
done_testing();
