# Whatever an authority sends, the claim fails with a cause and the worker lives on.

use strict;
use warnings;
use IO::Socket::UNIX;
use POSIX ();
use PostgreSQL::Test::Utils;
use SegidTest;
use SegidTest::Fuzz qw(rounds damaged);
use Test::More;

my $node = new_node('main');
my $s = session($node);
my $folder = PostgreSQL::Test::Utils::tempdir_short();

sub message
{
	my ($type, $body) = @_;
	return $type . pack('N', 4 + length $body) . $body;
}

sub rows
{
	my (@values) = @_;
	my $columns = pack('n', scalar @values) . ("c\0" . pack 'NnNnNn', 0, 0, 25, 0xffff, 0xffffffff, 0) x @values;

	return message('T', $columns) . message('D', pack('n', scalar @values) . join '', map { pack 'N/a*', $_ } @values) . message('C', "SELECT 1\0");
}

my $READY = message('Z', 'I');
my %REPLIES = (
	'an unknown message' => message('?', 'x'),
	'an impossible length' => "D\x00\x00\x00\x01",
	'a row with no description' => message('D', "\0\0") . $READY,
	'a row that is cut short' => substr(rows(1, 1000), 0, -25) . $READY x 9,
	'no result at all' => $READY,
	'one column' => rows(1) . $READY,
	'words' => rows('one', 'many') . $READY,
	'empty values' => rows('', '') . $READY,
	'the smallest number' => rows('-9223372036854775808', 1000) . $READY,
	'a block of another size' => rows(1, 5) . $READY,
	'an error that is not UTF-8' => message('E', "SERROR\0CXX000\0M\xff\xfe\xe8\0H\xe8\0\0") . $READY,
	'a COPY' => message('H', "\0\0\0"));

# Answers the start-up and the greeting, and every call with the reply that is in a file.
sub serve
{
	my ($listener) = @_;

	while (my $client = $listener->accept)
	{
		my $data;
		sysread $client, $data, 1 << 16;
		syswrite $client, message('R', pack 'N', 0) . $READY;
		while (sysread $client, $data, 1 << 16)
		{
			syswrite $client, $data =~ /pg_extension/ ? rows('public', 'f') . $READY : slurp_file("$folder/reply");
		}
	}
	return;
}

sub fuzzed_draw
{
	my ($round) = @_;
	my @block = (5001, 6000);

	$block[ $round % 2 ] = damaged($block[ $round % 2 ]) if $round % 3;
	write_file("$folder/reply", $round % 3 ? rows(@block) . $READY : damaged(rows(@block) . $READY));
	$s->query("SELECT segid_create('fuzzed$round', upstream => 'far')");
	my $result = $s->try_query(draw_sql("fuzzed$round"));
	$s->query("SELECT segid_drop('fuzzed$round'); SELECT FROM segid.health");
	return "$result->{sqlstate} $result->{stdout}";
}

my $listener = IO::Socket::UNIX->new(Local => "$folder/.s.PGSQL.5432", Listen => 5) or die "could not listen: $!";
my $fake = fork // die "could not fork: $!";
if ($fake == 0)
{
	local $SIG{PIPE} = 'IGNORE';
	serve($listener);
	POSIX::_exit(0);
}
END { kill 'KILL', $fake if $fake }

$s->query(foreign_server('far', $node, host => $folder, port => 5432) . q{SELECT segid_create('local'); SELECT segid_next('local')});
my $worker = worker_pid($s);
for my $name (sort keys %REPLIES)
{
	write_file("$folder/reply", $REPLIES{$name});
	$s->query("SELECT segid_create('$name', upstream => 'far')");
	times_out($s, draw_sql($name), qr/last attempt failed: server "far": \S/, "$name fails the claim");
	is($s->query("SELECT length(last_error) > 0 FROM segid.stats WHERE tag = '$name'; SELECT FROM segid_drop('$name')"), 't', 'with valid text');
}

# Damage may leave a sound reply, for this block or for another.
$s->query('SET segid.claim_timeout = 30');
my @surprises = grep { !/\A(?:55P03 |55000 |2200H |00000 [1-9][0-9]*)\z/ } map { fuzzed_draw($_) } rounds(60);
is_deeply(\@surprises, [], 'a damaged reply gives an ID or a clear error');
$s->query('RESET segid.claim_timeout');
is(worker_pid($s), $worker, 'the worker lives on');

write_file("$folder/reply", rows(1, 1000) . $READY);
is($s->query(q{SELECT FROM segid_create('sound', upstream => 'far'); SELECT segid_next('sound')}), 1, 'and takes a sound reply');

done_testing();
