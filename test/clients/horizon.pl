# Clients that draw before they store write to a guarded table, beside a consumer that sleeps in
# segid_wait through PgBouncer.

use strict;
use warnings;

use ClientTest qw(output sql new_database);
use Cwd qw(getcwd);
use File::Temp qw(tempdir);
use IPC::Run qw(start);
use Test::More;
use Time::HiRes qw(sleep time);

my $ROWS = 100;
my $PATIENCE_S = 60;

local $ENV{PYTHONPATH} = getcwd() . '/clients/python/src';
chdir 'test/clients/horizon' or die "chdir: $!";

my $folder = tempdir();
my %files = (users => qq{"$ENV{PGUSER}" ""\n}, ini => <<"INI");
[databases]
* = host=$ENV{PGHOST} port=$ENV{PGPORT}
[pgbouncer]
pool_mode = transaction
unix_socket_dir = $folder
listen_port = $ENV{PGPORT}
auth_type = trust
auth_file = $folder/users
INI
for my $name (keys %files)
{
	open my $file, '>', "$folder/$name" or die "could not open $name: $!";
	print {$file} $files{$name};
	close $file or die "could not write $name: $!";
}
my $pooler = start([ $ENV{PGBOUNCER}, "$folder/ini" ], \undef, '&>', 'pgbouncer.log');
END { local $? = 0; $pooler->kill_kill if $pooler }
sleep 0.05 while !-S "$folder/.s.PGSQL.$ENV{PGPORT}" && $pooler->pumpable;

# Reads up to each value that segid_wait returns, and returns the IDs.
sub consume
{
	my ($source) = @_;
	my ($deadline, $past, @ids) = (time + $PATIENCE_S, 0);

	local $ENV{PGHOST} = $folder;
	while (@ids < $ROWS && time < $deadline)
	{
		my $horizon = sql("SELECT segid_wait('$source', $past, '1 s')") or next;

		push @ids, split /\n/, sql("SELECT id FROM events WHERE id > $past AND id <= $horizon ORDER BY id");
		$past = $horizon;
	}
	return @ids;
}

sub loses_nothing
{
	my ($client, $source, $schema, @command) = @_;

	local $ENV{PGDATABASE} = "horizon_$client";
	new_database('template_segid');
	sql("$schema; SELECT segid_guard('events', 'id', '$source', '2 s')");
	my $writer = start(\@command, \undef, '&>', "$client.log");
	my @ids = consume($source);

	ok($writer->finish, "$client gets no error") or diag(output('cat', "$client.log"));
	return is_deeply([ scalar @ids, @ids ], [ $ROWS, split /\n/, sql('SELECT id FROM events ORDER BY id') ], 'and the consumer reads every row once');
}

my $jars = join ':', map { "/usr/share/java/$_.jar" } qw(hibernate3 hibernate-commons-annotations postgresql dom4j antlr javassist
  commons-collections3 slf4j-api slf4j-nop geronimo-jta-1.2-spec geronimo-jpa_2.0_spec);
loses_nothing('hibernate', 'events_id_seq', 'CREATE TABLE events (id bigserial PRIMARY KEY)',
	'java', '-cp', $jars, 'DrawsFirst.java', "jdbc:postgresql://127.0.0.1:$ENV{PGPORT}/horizon_hibernate?user=$ENV{PGUSER}");
loses_nothing('allocator', 'event_id', q{SELECT segid_create('event_id'); CREATE TABLE events (id bigint PRIMARY KEY)}, $ENV{PYTHON}, 'allocate.py');
done_testing();
