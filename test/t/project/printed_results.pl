# The results that the pages for operators print are what their commands give.

use strict;
use warnings;
use IPC::Run;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main', extension => 0);
my $DRAW = q{SELECT segid_next('order_id') FROM generate_series(1, 3);};
my $IN_USE = "CREATE EXTENSION segid; SELECT segid_create('order_id'); $DRAW";
my $SHARD = sprintf <<~'SQL', $node->host, $node->port;
	CREATE EXTENSION segid; CREATE EXTENSION postgres_fdw;
	CREATE SERVER authority FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%s', dbname 'ids');
	CREATE USER MAPPING FOR CURRENT_USER SERVER authority;
	SELECT segid_create('order_id', upstream => 'authority');
	SQL
my $FENCE = sprintf q{ALTER DATABASE :DBNAME SET segid.fence_directory = '%s';}, scratch_dir();
my $NODE = 'ALTER DATABASE :DBNAME SET segid.node = 1;';

# For each result on a page, in order: the database to copy, and what to do in the copy first.
# To segid, a copy of "app" or "fenced" has been restored.
my %SCENES = (
	runbooks => [
		[ app => $DRAW ],
		[ template0 => $IN_USE ],
		[ app => q{ALTER DATABASE :DBNAME SET segid.hold_after = 'recovery'} ],
		[ app => '' ],
		[ fenced => $FENCE ],
		[ fenced => '' ],
		[ app => '' ],
		[ template0 => $IN_USE . $FENCE ],
		[ template0 => $IN_USE ]
	],
	upgrading => [ [ template0 => $IN_USE ], [ app => '' ] ],
	monitoring => [ [ template0 => $IN_USE ], [ template0 => $IN_USE ] ],
	'many-servers' => [
		[ template0 => $SHARD ],
		[ template0 => "CREATE EXTENSION segid; SELECT segid_create('order_id', nodes => 8); $NODE" ]
	]);

# Leaves out what differs from run to run, and what the pages do not print.
sub comparable
{
	my ($result) = @_;

	$result =~ s/^[ ]*[(]\d+[ ]rows?[)]$//mgx;
	$result =~ s/\b\d{14,15}\b/leapt/g;
	$result =~ s/-+/-/g;
	return join ' ', split ' ', $result;
}

sub create_database
{
	my ($name, $template, $sql) = @_;

	$node->safe_psql('postgres', qq{CREATE DATABASE "$name" TEMPLATE $template});
	$node->safe_psql($name, $sql) if $sql;
	return;
}

create_database('app', 'template0', $IN_USE);
create_database('fenced', 'template0', "$IN_USE $FENCE\n\\connect\nSELECT segid_resume()");
create_database('ids', 'template0', q{CREATE EXTENSION segid; SELECT segid_create('order_id')});
create_database('first_shard', 'template0', $SHARD . $DRAW);

for my $page (sort keys %SCENES)
{
	my @pairs = slurp_file("docs/$page.md") =~ /```sql\n([^`]*)```\s*```text\n([^`]*)```/g;

	is(@pairs / 2, scalar @{ $SCENES{$page} }, "the test knows every result of $page.md");
	for my $number (1 .. @pairs / 2)
	{
		my ($commands, $printed) = splice @pairs, 0, 2;
		my $database = "${page}_$number" =~ tr/-/_/r;

		create_database($database, @{ $SCENES{$page}[ $number - 1 ] });
		IPC::Run::run([ qw(psql -Xq -d), $node->connstr($database) ], '<', \$commands, '>', \my $result);
		is(comparable($result), comparable($printed), "result $number of $page.md");
	}
}

done_testing();
