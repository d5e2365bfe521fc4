# The scenario with every kind of ID at once, and pollers, on a primary and its synchronous standby.  A peer
# is the authority of its upstream tags and the other node of its striped ones, and draws from both too.
# After each fault it dies if a poller has missed a row, a gapless scope has a gap, or a public ID has changed.

package Soak::Features;

use strict;
use warnings;

use POSIX ();
use Soak::Cluster;
use Soak::Pair;
use Soak::Server;
use Soak::Single;
use Soak::Util qw(capture linger now pick);

# Far more than the claims can add between reading a sequence and setting it.
my $LEAP = 10_000_000_000;

my @EVENTS = map { { name => $_, cache => 'statement', bulk => 100, insert => $_ eq 'event' ? 100_000 : 20 } } qw(event control);
my @DOCUMENTS = map { { name => $_, cache => 'statement', bulk => 10, insert => 20 } } qw(invoice);
my @SEQUENCES = map { { name => $_, cache => 'statement', bulk => 50_000, insert => 4000 } } qw(served mixed);
my @BY_SETTING = map { { name => $_, cache => 'statement', bulk => 50_000, insert => 4000 } } qw(by_setting);
my @COUNTERS = map { { name => $_, cache => 'statement', bulk => 300 } } qw(counted);
my @GUARDED = qw(event served by_setting mixed unserved small small_none adaptive snowflake striped orders);
my @POLLED = (@GUARDED, qw(tidy tidy_served));
my @SHARED = (@Soak::Cluster::STRIPED_TAGS, @Soak::Cluster::UPSTREAM_TAGS);
my @PEERS = map { +{ %$_, insert => 0 } } @Soak::Cluster::STRIPED_TAGS, @Soak::Cluster::AUTHORITY_TAGS;

# A poller deletes what it has read, so a row that is still there below its position was missed.
my $SCHEMA = <<~'SQL';
	ALTER TABLE invoice_rows ADD tenant integer DEFAULT random() * 4, ADD number bigint;
	SELECT segid_create_counter('invoice_number', gapless => true), segid_create_prefix('ord');
	SELECT segid_number_column('invoice_rows', 'number', 'invoice_number', 'tenant', at_commit => true);
	CREATE TABLE pollers (name text PRIMARY KEY, last_seen bigint DEFAULT 0, delivered bigint DEFAULT 0);
	SELECT segid_create('tidy');
	CREATE SEQUENCE tidy_served;
	CREATE SEQUENCE unserved;
	CREATE TABLE tidy_rows (id bigint PRIMARY KEY DEFAULT segid_next('tidy'));
	CREATE TABLE tidy_served_rows (id bigint PRIMARY KEY DEFAULT nextval('tidy_served'));
	CREATE TABLE unserved_rows (id bigint PRIMARY KEY DEFAULT nextval('unserved'));
	CREATE PROCEDURE write_tidily() LANGUAGE plpgsql AS $$
	BEGIN
		FOR round IN 1..20 LOOP
			INSERT INTO tidy_rows DEFAULT VALUES;
			INSERT INTO tidy_served_rows DEFAULT VALUES;
			PERFORM pg_sleep(random() * 0.03);
			COMMIT;
		END LOOP;
	END $$;
	CREATE PROCEDURE write_unserved() LANGUAGE plpgsql AS $$
	DECLARE
		early bigint;
	BEGIN
		FOR round IN 1..5 LOOP
			early := nextval('unserved');
			INSERT INTO unserved_rows DEFAULT VALUES;
			COMMIT;
			PERFORM pg_sleep(random() * 0.2);
			INSERT INTO unserved_rows VALUES (early);
			COMMIT;
		END LOOP;
	END $$;
	CREATE PROCEDURE poll() LANGUAGE plpgsql AS $$
	DECLARE
		source text;
	BEGIN
		FOR round IN 1..20 LOOP
			FOREACH source IN ARRAY ARRAY(SELECT name FROM pollers) LOOP
				EXECUTE format('WITH read AS (DELETE FROM %I WHERE id > (SELECT last_seen FROM pollers WHERE name = $1) %s RETURNING id)
					UPDATE pollers SET last_seen = last, delivered = delivered + count
					FROM (SELECT max(id) AS last, count(*) FROM read) r WHERE name = $1 AND count > 0',
					source || '_rows', CASE WHEN source <> 'control' THEN 'AND id <= segid_horizon($1)' END) USING source;
				COMMIT;
			END LOOP;
			PERFORM pg_sleep(0.01);
		END LOOP;
	END $$;
	SQL

# Commits a row of each kind only once the poller with no bound has passed its own.
my $LATE_WRITER = <<~'SQL';
	DO $$
	DECLARE
		late bigint;
	BEGIN
		INSERT INTO event_rows DEFAULT VALUES;
		INSERT INTO control_rows DEFAULT VALUES RETURNING id INTO late;
		WHILE (SELECT last_seen < late FROM pollers WHERE name = 'control') LOOP
			PERFORM pg_sleep(0.01);
		END LOOP;
	END $$
	SQL
my $ORPHANS = q{SELECT format('COMMIT PREPARED %L', gid) FROM pg_prepared_xacts WHERE gid::integer NOT IN (SELECT pid FROM pg_stat_activity)};

sub _schema
{
	my ($peer) = @_;
	return join '', Soak::Single::segid_schema(), Soak::Cluster::striped_schema(), Soak::Cluster::upstream_schema($peer),
	  (map { Soak::Single::table('segid_next', $_) } @SHARED),
	  (map { "SELECT segid_create('$_->{name}');" . Soak::Single::table('segid_next', $_) } @EVENTS, @DOCUMENTS),
	  (map { "CREATE SEQUENCE $_->{name};" . Soak::Single::table('segid_nextval', $_) } @SEQUENCES),
	  (map { "CREATE SEQUENCE $_->{name};" . Soak::Single::table('nextval', $_) } @BY_SETTING),
	  (map { "SELECT segid_create_counter('$_->{name}');" } @COUNTERS),
	  $SCHEMA, (map { "SELECT segid_guard('${_}_rows', 'id', grace => '100 ms');" } @GUARDED),
	  map { "INSERT INTO pollers VALUES ('$_');" } @POLLED, 'control';
}

sub _peer
{
	my $peer = Soak::Server->new('peer')->create('segid.node = 0');

	$peer->sql('CREATE EXTENSION segid;' . Soak::Cluster::striped_schema() . Soak::Cluster::authority_schema());
	return $peer;
}

# Repeats commands, and ends the prepared transactions that clients have left, for as long as the driver runs.
sub _start_loop
{
	my ($pair, @commands) = @_;
	my $driver = $$;
	my $pid = fork // die "could not fork: $!\n";
	my @psql = (qw(psql -XqAt --dbname), "host='${\ $pair->hosts}' dbname=postgres target_session_attrs=read-write application_name=soak");

	return $pid if $pid;
	local $ENV{PGOPTIONS} = '-c synchronous_commit=off';
	while (getppid == $driver)
	{
		my ($connected, $orphans) = capture(@psql, '--command', $ORPHANS);
		$connected ? capture(@psql, map { ('--command', $_) } split(/\n/, $orphans), @commands) : linger(0.1);
	}
	POSIX::_exit(0);
}

sub _missed
{
	my (@sources) = @_;
	return join ' + ', map { "(SELECT count(*) FROM ${_}_rows WHERE id <= (SELECT last_seen FROM pollers WHERE name = '$_'))" } @sources;
}

sub all_at_once
{
	my ($clients, $checker) = @_;
	my $peer = _peer();
	my $pair = Soak::Pair->new('main', _schema($peer), 'segid.node = 1', 'max_prepared_transactions = 40', 'max_connections = 60', 'max_wal_size = 128MB', 'autovacuum_naptime = 1s',
		'session_preload_libraries = segid', 'segid.serve_sequences = on');
	my $scenario = Soak::Single::segid_scenario($clients, $pair, @Soak::Single::SERVER_FAULTS, qw(nextval setval checkpoint checkpoint));
	my $value_of = sub { $pair->primary->await("SELECT $_[0]") };
	my $PUBLIC = q{segid_public('ord', 42)};
	my $public = $value_of->($PUBLIC);
	my $DELIVERED = q{sum(delivered) FROM pollers WHERE name <> 'control'};
	my @loops = (_start_loop($pair, 'CALL poll()'),
		map { _start_loop($pair, 'CALL write_tidily()', 'SET segid.serve_sequences = off', 'CALL write_unserved()') } 1 .. 2);

	$clients->start(on => $peer, tags => \@PEERS);

	# Above READ COMMITTED, two writers of a gapless scope conflict. A guard refuses a late row in the same way.
	$checker->allow_error('40001');
	local @ENV{qw(SOAK_PREPARES SOAK_STORES_LATE)} = (1, 1);
	$clients->start(on => $pair, tags => \@EVENTS) for 1 .. 2;
	$clients->start(on => $pair, tags => \@DOCUMENTS) for 1 .. 2;
	$clients->start(on => $pair, tags => \@SEQUENCES, function => 'segid_nextval') for 1 .. 3;
	$clients->start(on => $pair, tags => \@BY_SETTING, function => 'nextval') for 1 .. 2;
	$clients->start(on => $pair, tags => \@COUNTERS, function => 'segid_number') for 1 .. 2;
	$clients->start(on => $pair, tags => \@SHARED) for 1 .. 2;
	$pair->primary->sql($LATE_WRITER);
	push @{ $scenario->{faults} }, map { [ $_, $peer ] } qw(stop freeze crash terminate_worker);

	# Each writes a row too, or its commit would not wait for the standby.
	$scenario->{own_faults}{nextval} = sub {
		my $began = now();
		$clients->record_command('draw', $pair, 'mixed', $began, ($pair->primary->sql(q{SET segid.serve_sequences = off; INSERT INTO mixed_rows VALUES (nextval('mixed')) RETURNING id}) =~ /([0-9]+)/) x 2);
	};
	$scenario->{own_faults}{setval} = sub {
		my ($began, $name) = (now(), pick(map { $_->{name} } @SEQUENCES, @BY_SETTING));
		$clients->record_command('advance', $pair, $name, $began, $value_of->("setval('$name', last_value + $LEAP) FROM $name"));
	};
	$scenario->{own_faults}{checkpoint} = sub { $pair->primary->sql('CHECKPOINT') };
	$scenario->{check} = sub {
		my ($missed, $gaps, $text) = split /[|]/, $value_of->(_missed(@POLLED) . ", (SELECT count(*) FROM segid_gaps('invoice_rows', 'number')), $PUBLIC");

		die "pollers have missed $missed rows\n" if $missed;
		die "a gapless scope has $gaps gaps or doubles\n" if $gaps;
		die "a public ID has changed from $public to $text\n" if $text ne $public;
	};
	$scenario->{unfinished} = sub { $value_of->($DELIVERED) < $ENV{ROWS} };
	$scenario->{finish} = sub {
		my ($unbounded, $numbered, $unnumbered) = split /[|]/, $value_of->(_missed('control') . ', count(number), count(*) - count(number) FROM invoice_rows');

		$scenario->{check}->();
		kill 'KILL', @loops;
		waitpid $_, 0 for @loops;
		print "features: ${\ $value_of->($DELIVERED)} rows polled, $unbounded missed with no bound, $numbered gapless numbers\n";
		die "a poller has read nothing\n" if $value_of->('count(*) FROM pollers WHERE delivered = 0');
		die "the poller with no bound has missed nothing, so the run shows nothing\n" if !$unbounded;
		die "$unnumbered rows have no number, and $numbered have one\n" if $unnumbered || !$numbered;
	};
	return $scenario;
}

1;
