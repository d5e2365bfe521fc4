# Random transactions from several connections, against a plain model.  After each commit the series is what
# the model says, or the commit has failed.  FUZZ_SEED chooses the run, and FUZZ_SCALE makes it longer.
#
# The transactions overlap.  Each connection has rows of its own, and the model knows which scopes a transaction
# has locked, so no step is taken that would wait.

use strict;
use warnings;
use List::Util qw(any);
use SegidTest;
use SegidTest::Counters qw(story trigger_sql);
use Storable qw(dclone);
use Test::More;

my $SEED = $ENV{FUZZ_SEED} // 1;
my $STEPS = 1000 * ($ENV{FUZZ_SCALE} // 1);
my @SCOPES = qw(a b c);
my $node = new_node('main', conf => 'max_prepared_transactions = 5');
my $admin = session($node);
my @clients = map { { session => session($node), number => $_ } } 1 .. 3;
my ($at_commit, $next_id, %rows, %last, %seen);

sub pick
{
	my (@choices) = @_;
	return $choices[ rand @choices ];
}

# A transaction is {rows, last, waiting}: its client's rows, the counts of the scopes that it has locked,
# and the IDs of the rows that wait for the commit.  A step that would wait dies with "blocked".
sub draw_for
{
	my ($client, $row) = @_;
	my $scope = $row->{scope};

	die "blocked\n" if any { $_ != $client && $_->{open} && exists $_->{open}{last}{$scope} } @clients;
	return $client->{open}{last}{$scope} //= $last{$scope} // 0;
}

sub give_number
{
	my ($client, $row) = @_;
	return if !$row || !$row->{posted} || $row->{n};
	return $row->{n} = $client->{open}{last}{ $row->{scope} } = draw_for($client, $row) + 1;
}

sub number_waiting
{
	my ($client) = @_;
	my $open = $client->{open};

	# The first of them locks every scope that was expected, even for a row that is gone.
	draw_for($client, { scope => $_ }) for @{ $open->{waiting} } ? keys %{ $client->{expected} } : ();
	give_number($client, $open->{rows}{$_}) for splice @{ $open->{waiting} };
	return;
}

sub stored
{
	my ($client, $id) = @_;
	my $row = $client->{open}{rows}{$id};

	return if !$row->{posted} || $row->{n};
	return give_number($client, $row) if !$at_commit;
	$client->{expected}{ $row->{scope} } = 1;
	return push @{ $client->{open}{waiting} }, $id;
}

# A row that is discarded late has drawn a number, and so locked its scope.
sub discarded
{
	my ($client, $scope) = @_;
	return $at_commit || draw_for($client, { scope => $scope });
}

sub insert
{
	my ($client) = @_;
	my @values;

	for (0 .. rand 3)
	{
		my ($id, $scope, $posted, $note) = (++$next_id, pick(@SCOPES), pick(0, 1, 1), pick('', '', '', qw(drop_early drop_late post)));

		push @values, "($id, 1, '$scope', '$posted', '$note')";
		discarded($client, $scope) if $note eq 'drop_late' && $posted;
		next if $note =~ /drop/;
		$client->{open}{rows}{$id} = { scope => $scope, posted => $posted || $note eq 'post', part => 1 };
		stored($client, $id);
	}
	return 'INSERT INTO t VALUES ' . join ', ', @values;
}

# Leaving a partition is a DELETE and an INSERT, so a row that waits goes to the end of the line.
sub move
{
	my ($client, $id, $row) = @_;

	$row->{part} = 3 - $row->{part};
	$client->{open}{waiting} = [ map { $_ == $id ? 0 : $_ } @{ $client->{open}{waiting} } ];
	return;
}

# Each changes the model's row, and returns the SQL, and the SQLSTATE if that must fail.
my %CHANGES = (
	post => sub { $_[2]{posted} = 1; "UPDATE t SET posted = true, n = NULL WHERE id = $_[1]" },
	cancel => sub { $_[2]{posted} = 0; "UPDATE t SET posted = false WHERE id = $_[1]" },
	trigger_posts => sub { $_[2]{posted} = 1; "UPDATE t SET note = 'post' WHERE id = $_[1]" },
	move => sub { move(@_); "UPDATE t SET part = 3 - part WHERE id = $_[1]" },
	post_and_move => sub { move(@_); $_[2]{posted} = 1; "UPDATE t SET part = 3 - part, posted = true WHERE id = $_[1]" },
	trigger_discards => sub { discarded($_[0], $_[2]{scope}) if !$_[2]{n}; ("UPDATE t SET posted = true, note = 'drop_late' WHERE id = $_[1]", '00000') },
	delete_draft => sub { die "blocked\n" if $_[2]{n}; delete $_[0]{open}{rows}{ $_[1] }; ("DELETE FROM t WHERE id = $_[1]", '00000') },
	rescope => sub {
		$_[2]{scope} = pick(grep { $_ ne $_[2]{scope} } @SCOPES);
		("UPDATE t SET s = '$_[2]{scope}' WHERE id = $_[1]", $_[2]{n} ? '55000' : ());
	},
	trigger_renumbers => sub {
		die "blocked\n" if !$_[2]{n};
		("UPDATE t SET note = 'renumber', part = " . pick(1, 2) . " WHERE id = $_[1]", '55000');
	},
	conflict => sub {
		discarded($_[0], my $scope = pick(@SCOPES));
		("INSERT INTO t VALUES ($_[1], $_[2]{part}, '$scope', true) ON CONFLICT DO NOTHING", '00000');
	},
	upsert => sub {
		discarded($_[0], my $scope = pick(@SCOPES));
		$_[2]{posted} = 1;
		"INSERT INTO t VALUES ($_[1], $_[2]{part}, '$scope', true) ON CONFLICT (id, part) DO UPDATE SET posted = true, n = excluded.n";
	});

sub change
{
	my ($client) = @_;
	my @ids = sort { $b <=> $a } keys %{ $client->{open}{rows} } or die "blocked\n";
	my ($id, $kind) = (pick(grep { defined } @ids[ 0 .. 5 ]), pick(sort keys %CHANGES));
	my ($sql, $sqlstate) = $CHANGES{$kind}->($client, $id, $client->{open}{rows}{$id});

	stored($client, $id) if !$sqlstate;
	$seen{$kind}++;
	return ($sql, $sqlstate);
}

sub finish
{
	my ($client, $commit) = @_;
	my $open = $client->{open};

	%last = (%last, %{ $open->{last} }) if $commit;
	$rows{ $client->{number} } = $open->{rows} if $commit;
	delete @{$client}{qw(open prepared expected savepoints)};
	return;
}

# Takes one step in the model, and returns its SQL and any SQLSTATE that it must fail with.
sub step
{
	my ($client) = @_;
	my $dice = rand 100;

	if (!$client->{open})
	{
		$client->{open} = { rows => dclone($rows{ $client->{number} } // {}), last => {}, waiting => [] };
		return 'BEGIN';
	}
	if ($client->{prepared})
	{
		finish($client, $dice < 70);
		return ($dice < 70 ? 'COMMIT' : 'ROLLBACK') . " PREPARED '$client->{number}'";
	}
	return insert($client) if $dice < 22;
	return change($client) if $dice < 66;
	if ($dice < 72)
	{
		push @{ $client->{savepoints} }, dclone($client->{open});
		return 'SAVEPOINT s';
	}
	if ($dice < 79)
	{
		my $saved = pop @{ $client->{savepoints} } or die "blocked\n";

		$client->{open} = $saved if $dice < 77;
		return $dice < 77 ? 'ROLLBACK TO s; RELEASE s' : 'RELEASE s';
	}
	if ($dice >= 97)
	{
		finish($client, 0);
		return 'ROLLBACK';
	}
	number_waiting($client);
	return 'SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED' if $dice < 83;
	$client->{prepared} = $dice < 87;
	return "PREPARE TRANSACTION '$client->{number}'" if $client->{prepared};
	finish($client, 1);
	return 'COMMIT';
}

# Returns what is wrong with the committed series, or nothing.
sub difference
{
	my %all = map { %{$_} } values %rows;
	my $expected = join "\n", (map { join '|', $_, $all{$_}{scope}, $all{$_}{n} // '' } sort { $a <=> $b } keys %all),
	  map { "$_|$last{$_}" } grep { $last{$_} } sort keys %last;
	my $got = $admin->query('SELECT id, s, n FROM t ORDER BY id; SELECT scope, last_number FROM segid.counters ORDER BY 1');

	return $got eq $expected ? () : "got:\n$got\nexpected:\n$expected";
}

sub take_turn
{
	my ($client) = @_;
	my $before = $client->{open} && dclone($client->{open});
	my ($sql, $sqlstate) = eval { step($client) };

	$sqlstate //= '00000';
	die $@ if !defined $sql && $@ ne "blocked\n";    ## no critic (RequireCarping)
	$client->{open} = $before if !defined $sql || $sqlstate ne '00000';
	return if !defined $sql;
	note "$client->{number}: $sql";
	$seen{ $sql =~ s/ (?:INTO|TRANSACTION|ALL|').*//sr }++;

	my $result = $client->{session}->try_query($sqlstate eq '00000' ? $sql : "SAVEPOINT f; $sql; ROLLBACK TO f; RELEASE f");
	return "$sql gave $result->{sqlstate}, not $sqlstate: $result->{stderr}" if $result->{sqlstate} ne $sqlstate;
	return $sql =~ /\ACOMMIT/ ? difference() : ();
}

for my $mode (0, 1)
{
	($at_commit, $next_id, %rows, %last, %seen) = ($mode, 0);
	srand $SEED;
	story($admin, 'gapless => true', qq{
		CREATE TABLE t (id int, part int, s text, posted bool, note text DEFAULT '', n int, UNIQUE (id, part)) PARTITION BY LIST (part);
		CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
		CREATE TABLE two (n int, note text, posted bool, s text, part int, id int);
		ALTER TABLE t ATTACH PARTITION two FOR VALUES IN (2);
		SELECT segid_number_column('t', 'n', 'c', scope_columns => '{s}', when_column => 'posted', at_commit => '$mode');}
		  . trigger_sql('early', 'BEFORE INSERT OR UPDATE', q{IF NEW.note = 'post' THEN NEW.posted = true; NEW.note = ''; END IF;
			RETURN CASE WHEN NEW.note <> 'drop_early' THEN NEW END})
		  . trigger_sql('zzz_late', 'BEFORE INSERT OR UPDATE', q{IF NEW.note = 'renumber' THEN NEW.n = NEW.n + 1; NEW.note = ''; END IF;
			RETURN CASE WHEN NEW.note <> 'drop_late' THEN NEW END}));
	$_->{session}->query(q{SET search_path = story, public; SET lock_timeout = '20s'}) for @clients;

	my @wrong;
	@wrong or @wrong = take_turn(pick(@clients)) for 1 .. $STEPS;
	is("@wrong", '', "at_commit => $mode, seed $SEED: every commit leaves what the model says");
	for my $client (@clients)
	{
		$client->{session}->query($client->{prepared} ? "ROLLBACK PREPARED '$client->{number}'" : 'ROLLBACK');
		finish($client, 0);
	}
	is($admin->query(q{SELECT * FROM segid_gaps('t', 'n'); SELECT count(n) > 20, count(*) FILTER (WHERE posted AND n IS NULL) FROM t}), 't|0',
		'the series have no gap and no null');
	is_deeply([ grep { !$seen{$_} } sort(keys %CHANGES), 'COMMIT PREPARED', 'ROLLBACK TO s; RELEASE s', 'SET CONSTRAINTS' ], [], 'every kind of step was taken');
}

done_testing();
