# Each runbook, with each of its commands left out in turn. A tag may then stop, with a cause, but
# it repeats no ID.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $scratch = scratch_dir();
my ($old, $new) = map { new_node($_, extension => 0, conf => 'wal_level = logical') } qw(old new);
my $TAG = q{SELECT segid_create('order_id', step => 10, max_step => 10), segid_create('late')};
my $round = 0;

# Both are copies of one cluster, so their OIDs must be made to differ.
$new->safe_psql('postgres', 'SELECT count(lo_create(0)) FROM generate_series(1, 20000)');

# The commands of a runbook, for a database of that name.
sub commands
{
	my ($heading, $database, %actual) = @_;
	my $book = runbook($heading, 'DATABASE app' => "DATABASE $database", %actual);

	return map { $book->text } 1 .. $book->count;
}

# The result of a draw, or nothing if the worker has only been slow.
sub attempt
{
	my ($s, $tag) = @_;
	my $result = $s->try_query("SET segid.claim_timeout = '300ms'; " . draw_sql($tag, 30));

	return if $result->{sqlstate} eq '55P03' && $result->{stderr} !~ /The last attempt failed/;
	return $result;
}

# outcome(NODE, DATABASE, IDS BY TAG): "repeats", "stops" with a hint, or "goes on".
sub outcome
{
	my ($node, $database, %ids) = @_;
	my $s = session($node, db => $database);
	my $outcome = 'goes on';

	for my $tag (sort keys %ids)
	{
		my $result = poll('IDs or a cause', sub { attempt($s, $tag) });

		return 'repeats' if repeats($ids{$tag}, $result->{stdout});
		next if $result->{sqlstate} eq '00000';
		return "fails with $result->{stderr}" if $result->{stderr} !~ /ERROR:  (?:55000|55P03|42704).*HINT/s;
		$outcome = 'stops';
	}
	return $outcome;
}

# A restored copy of a database that went on issuing. Returns its name, its fence and the IDs.
sub restored
{
	my ($fenced) = @_;
	my ($database, $fence) = ('db' . ++$round, "$scratch/fence$round");
	my %ids = map { $_ => recorder() } qw(order_id late);

	$old->safe_psql('postgres', "CREATE DATABASE $database");
	$old->safe_psql('postgres', "ALTER DATABASE $database SET segid.fence_directory = '$fence'") if $fenced && mkdir $fence;
	my $s = session($old, db => $database);
	$s->query("CREATE EXTENSION segid; $TAG");
	$ids{order_id}->add(draw($s, 'order_id', 5));
	runs($old, qw(pg_dump --file), "$scratch/dump", $database);
	$ids{$_}->add(draw($s, $_, 100)) for keys %ids;
	$new->safe_psql('postgres', "CREATE DATABASE $database");
	runs($new, qw(psql -Xq -o /dev/null --file), "$scratch/dump", $database);
	return ($database, $fence, %ids);
}

sub follow
{
	my ($node, $database, $left_out, @commands) = @_;
	my $s = session($node, db => $database);

	return map { $s->try_query($commands[$_]) } grep { $_ != $left_out } keys @commands;
}

my $NONE = -1;
my %expected = ($NONE => 'goes on', 0 => 'stops', 1 => 'goes on');
for my $left_out (sort keys %expected)
{
	my ($database, $fence, %ids) = restored(1);

	follow($new, $database, $left_out, commands('Restore with a fence', $database, '/mnt/fence/app' => $fence));
	is(outcome($new, $database, %ids), $expected{$left_out}, "restore with a fence, without command $left_out");
}
{
	my ($database, undef, %ids) = restored(1);

	follow($new, $database, $NONE, commands('Restore with a fence', $database, '/mnt/fence/app' => scratch_dir()));
	is(outcome($new, $database, %ids), 'stops', 'restore with a fence, with an empty folder');
}

%expected = ($NONE => 'goes on', 0 => 'goes on', 1 => 'stops', 2 => 'goes on');
for my $left_out (sort keys %expected)
{
	my ($database, undef, %ids) = restored(0);

	follow($new, $database, $left_out, commands('Restore without a leap', $database));
	is(outcome($new, $database, %ids), $expected{$left_out}, "restore without a leap, without command $left_out");
}
{
	my ($database, undef, %ids) = restored(0);

	is(problems(session($new, db => $database)), 'restored|warning|', 'with no runbook at all, health warns');
	is(outcome($new, $database, %ids), 'goes on', 'and the tags go on');
}
{
	my ($database, undef, %ids) = restored(0);

	$new->safe_psql('postgres', "ALTER DATABASE $database SET segid.leap_after = 'never'");
	is(outcome($new, $database, %ids), 'repeats', 'with the leap switched off, this test sees the repeat');
}

# The old server goes on issuing unless it is frozen. Returns what then happens on the new one.
sub cut_over
{
	my ($left_out) = @_;
	my $database = 'db' . ++$round;
	my $ids = recorder();

	$_->safe_psql('postgres', "CREATE DATABASE $database") for $old, $new;
	my ($from, $to) = map { session($_, db => $database) } $old, $new;
	$from->query("CREATE EXTENSION segid; $TAG");
	$ids->add(draw($from, 'order_id', 25));

	local @ENV{qw(OLD NEW)} = map { $_->connstr($database) } $old, $new;
	my @commands = commands('Cutover', $database, cutover => $database, 'host=old dbname=app' => $ENV{OLD} =~ s/'/''/gr);
	my %step = (
		schema => sub { $new->run_log([ qw(bash -e -c), "$_[0] >/dev/null" =~ s/\n//r ]) },
		hold => sub { $to->query($_[0]) },
		publish => sub { $from->query($_[0]) },
		subscribe => sub { $to->try_query($_[0]) },
		'wait for the copy' => sub { poll_sql($to, $_[0]) if $to->query('SELECT count(*) FROM pg_subscription_rel') },
		freeze => sub { $from->query($_[0]) },
		'wait for the freeze' => sub { poll_sql($from, $_[0]) if $left_out !~ /^(?:schema|publish|subscribe|freeze)\z/ },
		resume => sub { $to->try_query($_[0]) },
		unsubscribe => sub { $to->try_query($_[0]) });
	my @order = ('schema', 'hold', 'publish', 'subscribe', 'wait for the copy', 'freeze', 'wait for the freeze', 'resume', 'unsubscribe');

	is(scalar @commands, scalar @order, 'the test knows every command of the cutover') if $left_out eq 'nothing';
	for my $number (grep { $order[$_] ne $left_out } keys @order)
	{
		if ($order[$number] eq 'freeze' && $left_out eq 'wait for the freeze')
		{
			$to->query("ALTER SUBSCRIPTION $database DISABLE");
			poll_sql($from, "SELECT NOT active FROM pg_replication_slots WHERE slot_name = '$database'");
			$ids->add(draw($from, 'order_id', 100));
			$to->query("ALTER SUBSCRIPTION $database CONNECTION 'host=$scratch'; ALTER SUBSCRIPTION $database ENABLE");
		}
		$to->query("ALTER SUBSCRIPTION $database CONNECTION " . literal($ENV{OLD})) if $order[$number] eq 'unsubscribe' && $left_out eq 'wait for the freeze';
		$step{ $order[$number] }->($commands[$number]);
	}
	$ids->add($from->try_query(draw_sql('order_id', 100))->{stdout});
	$to->query('CREATE EXTENSION IF NOT EXISTS segid');
	my $outcome = outcome($new, $database, order_id => $ids);
	$to->query("DROP SUBSCRIPTION IF EXISTS $database");
	return $outcome;
}

is(cut_over($_), 'goes on', "cutover, without $_") for 'nothing', 'hold';
like(cut_over('wait for the copy'), qr/\A(?:goes on|stops)\z/, 'cutover, without the wait for the copy, which may be done by then');
is(cut_over($_), 'stops', "cutover, without $_") for 'schema', 'publish', 'subscribe', 'freeze', 'wait for the freeze', 'resume', 'unsubscribe';

done_testing();
