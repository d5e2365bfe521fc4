# The horizon of each kind of source, through prepared transactions, restarts, a failover, eviction
# and old snapshots, and where it refuses.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('primary', conf => "segid.node = 1\nsegid.max_memory = '2MB'\nautovacuum = off");
my $s = session($node);
$s->query('CREATE DATABASE authority');
$node->safe_psql('authority', q{CREATE EXTENSION segid; SELECT segid_create('upstream')});
$s->query(foreign_server('far', $node, dbname => 'authority') . q{
	SELECT segid_create('plain'), segid_create('striped', nodes => 4), segid_create('upstream', upstream => 'far'),
		segid_create_snowflake('flake', on_clock_rollback => 'continue');
	CREATE SEQUENCE served; CREATE UNLOGGED SEQUENCE native; CREATE SEQUENCE negative MINVALUE -100 START -50; CREATE TABLE work ()});
my %DRAW = ((map { $_ => "segid_next('$_')" } qw(plain striped upstream flake)), map { $_ => "segid_nextval('$_')" } qw(served native negative));

# IDs that are drawn with no write would end the horizon.
my $WRITING = 'WITH written AS (INSERT INTO work DEFAULT VALUES)';
my @SOURCES = sort keys %DRAW;
my @DURABLE = qw(plain striped flake served);

sub horizon
{
	my ($session, $name) = @_;
	return $session->query("SELECT segid_horizon('$name')");
}

# With no holder, it is at or above every ID issued and below the next.
sub is_tight
{
	my ($session, $name, $issued, $when) = @_;
	my $horizon = horizon($session, $name);
	my $next = $session->query("$WRITING SELECT $DRAW{$name}");

	ok($horizon >= $issued && $horizon < $next, "$name is tight $when") or diag("$issued, $horizon, $next");
	return $next;
}

my %issued;
my $writer = session($node);
for my $name (@SOURCES)
{
	is_tight($s, $name, -100, 'before the first ID');
	horizon($s, $name);
	my $held = $writer->query("BEGIN; SELECT $DRAW{$name}");
	$issued{$name} = $s->query("$WRITING SELECT $DRAW{$name}");
	is(horizon($s, $name), $held - 1, "$name stays just below an open transaction's ID");
	is($s->query("SELECT pid FROM segid.horizons WHERE name = '$name'"), $writer->pid, 'and the view names it') if $name !~ /native|negative/;
	$writer->query(q{INSERT INTO work DEFAULT VALUES; PREPARE TRANSACTION 'p'});
	is(horizon($s, $name), $held - 1, "and below a prepared one's");
	$s->query(q{COMMIT PREPARED 'p'});
	$issued{$name} = is_tight($s, $name, $issued{$name}, 'after that');
}

my $held = $writer->query(qq{BEGIN; $WRITING SELECT segid_next('plain')});
$s->query(q{UPDATE segid.marks SET max_id = max_id + 1 WHERE tag = 'plain'});
is(horizon($s, 'plain'), $held - 1, 'a hold outlasts a discarded buffer');
$s->query(q{SELECT count(segid_create('t' || g)) FROM generate_series(1, 6000) g; SELECT count(segid_next('t' || g)) FROM generate_series(1, 6000) g});
is($s->query(q{SELECT count(*) FROM segid.buffers() WHERE tag = 'plain'}) . ' ' . horizon($s, 'plain'), '0 ' . ($held - 1), 'and an evicted entry');
$writer->query('COMMIT');
$issued{plain} = is_tight($s, 'plain', $held, 'with no entry');

$held = $writer->query(q{BEGIN; SELECT count(segid_next('t' || g)) FROM generate_series(1, 1100) g; SELECT segid_next('plain')}) =~ s/.*\n//r;
cmp_ok(horizon($s, 'plain'), '<', $held, 'a transaction that draws from over a thousand tags holds them too');
$writer->query('ROLLBACK');

# The claim has committed, and its IDs are not in the buffer yet.
$node->backup('base');
my $standby = from_backup('standby', $node, 'base', has_streaming => 1);
$standby->start;
make_synchronous($node);
fails_with($standby, q{SELECT segid_horizon('plain')}, '25006', 'a standby refuses');
$s->query(q{SELECT segid_create('cold')});
pause_worker($s);
$writer->start(draw_sql('cold'));
poll_wait($s, $writer, 'Extension') or die 'the call did not wait';
is(horizon($s, 'cold'), 0, 'a caller that waits for a segment holds its IDs');
resume();
$writer->finish;

my $reader = session($node);
$held = $writer->query(q{BEGIN; INSERT INTO work DEFAULT VALUES; SELECT segid_next('plain')});
my $snapshot = $reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');
$writer->query('COMMIT');
my $IMPORT = "BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$snapshot'; SELECT segid_horizon('plain'); COMMIT";
is($s->query($IMPORT), $held - 1, 'an exported snapshot gets the horizon of its own time');
$writer->query(q{SET synchronous_commit = off; DO 'BEGIN FOR i IN 1..1100 LOOP INSERT INTO work DEFAULT VALUES; PERFORM segid_next(''plain''); COMMIT; END LOOP; END';
	RESET synchronous_commit});
is($s->query($IMPORT), 0, 'and a lower one once the history no longer reaches it');
$reader->query('COMMIT; BEGIN; INSERT INTO work DEFAULT VALUES');
$issued{plain} = is_tight($s, 'plain', $held + 1100, 'after a procedure has committed midway, beside an unrelated transaction');
$reader->query('COMMIT');

is($writer->query(q{BEGIN; SELECT FROM segid_create('private'); SELECT segid_next('private'); SELECT segid_horizon('private')}), "1\n0", 'a private tag has nothing settled');
$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$writer->query('COMMIT');
is(horizon($reader, 'private') . horizon($s, 'private'), '01', 'until a snapshot sees its commit');
$reader->query('COMMIT');

my %held = map { $_ => $writer->query("BEGIN; $WRITING SELECT $DRAW{$_}; PREPARE TRANSACTION '$_'") } @DURABLE;
$issued{$_} = $s->query("$WRITING SELECT $DRAW{$_}") for @DURABLE;
$node->restart;
$s = session($node);
cmp_ok(horizon($s, $_), '<', $held{$_}, "a prepared transaction holds $_ across a restart") for @DURABLE;
is($s->query(q{SELECT pid IS NULL AND held_for > '0' FROM segid.horizons WHERE name = 'plain'}), 't', 'and the view shows for how long');
$node->stop('immediate');
$standby->promote;
$standby->safe_psql('postgres', q{ALTER SYSTEM SET synchronous_standby_names = ''; SELECT pg_reload_conf()});
$s = session($standby);
cmp_ok(horizon($s, $_), '<', $held{$_}, "and $_ across a failover") for @DURABLE;
$s->query("COMMIT PREPARED '$_'") for @DURABLE;
is_tight($s, $_, $issued{$_}, 'after the failover') for @DURABLE;

$s->query(q{
	SELECT segid_create('kept', cache => 'backend'), segid_create('served');
	CREATE SEQUENCE down INCREMENT -1; CREATE SEQUENCE round CYCLE; CREATE TABLE half (a serial, b integer GENERATED ALWAYS AS IDENTITY);
	CREATE ROLE reader; GRANT SELECT ON half TO reader});
fails_with($s, "SELECT segid_horizon('$_')", '55000', "$_ is refused") for qw(kept down round half_a_seq half_b_seq);
fails_with($s, q{SELECT segid_horizon('served')}, '42725', 'a name of both a tag and a sequence is ambiguous');
fails_with($s, "SELECT segid_horizon($_)", '42704', "so is no name: $_") for q{'nothing'}, q{'"a b'}, q{'a.b.c.d'};
fails_with($s, q{SELECT segid_horizon('half'::regclass)}, '42809', 'and a table');
$s->query(q{SELECT FROM segid_attach('half'); INSERT INTO half DEFAULT VALUES; SET ROLE reader});
is($s->query(q{SELECT segid_horizon(pg_get_serial_sequence('half', 'a'))}), 1, 'whoever may read the column gets its horizon');
fails_with($s, q{SELECT segid_horizon('served'::regclass)}, '42501', 'and no other');

done_testing();
