# The SQL examples in the manual run, the reference names the
# whole interface, and the manual's links lead somewhere.

use strict;
use warnings;
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main', extension => 0);
my @RUNNABLE = ('README.md', map { "docs/$_.md" } qw(applications counters horizon public-ids reference sequences snowflake tags));

for my $page (@RUNNABLE)
{
	my ($database) = $page =~ /(\w+)[.]md/;
	my @examples = slurp_file($page) =~ /^```sql\n(.*?)^```$/msg;
	$node->safe_psql('postgres', qq{CREATE DATABASE "$database"});
	my $reader = session($node, db => $database);

	$reader->query('CREATE EXTENSION segid') if $examples[0] !~ /CREATE EXTENSION/;
	cmp_ok(scalar @examples, '>', 0, "$page has examples");
	for my $number (1 .. @examples)
	{
		my $result = $reader->try_query($examples[ $number - 1 ]);
		is($result->{sqlstate}, '00000', "example $number of $page runs") or diag($result->{stderr});
	}
}

# The horizon's two recipes wait for a row that commits late.
my ($late, $poller) = map { session($node, db => 'horizon') } 1, 2;
my @recipes = map { (slurp_file('docs/horizon.md') =~ /^\#\# $_\n.*?^```sql\n(BEGIN.*?)^```$/ms) } 'An outbox consumer', 'An incremental roll-up';
my $POLL = "@recipes; TABLE totals";
$late->query('BEGIN; INSERT INTO events (amount) VALUES (100)');
$poller->query('INSERT INTO events (amount) VALUES (1000)');
is($poller->query($POLL) =~ s/\A\s+//r =~ s/\n+/ /gr, '12', 'the recipes deliver nothing above an open transaction');
$late->query('COMMIT');
is($poller->query($POLL) =~ s/\A\s+//r =~ s/\n+/ /gr, '3|100 4|1000 1112', 'and then both rows, once');

my $tags = session($node, db => 'tags');
$tags->query(q{CREATE SEQUENCE free; CREATE TABLE unowned (id bigint DEFAULT nextval('free')); CREATE TABLE own (id integer GENERATED ALWAYS AS IDENTITY)});
$tags->query(slurp_file('docs/tags.md') =~ /^```sql\n(SELECT format.*?)^```$/ms);
is($tags->query('SELECT count(*) FROM pg_sequence'), 0, 'the query that converts every column leaves no sequence');

# Each of these is how the reference writes it.
my @names = split /\n/, $node->safe_psql('reference', <<~'SQL');
	LOAD 'segid';
	SELECT format('`%s(%s)`', proname, array_to_string(proargnames[:pronargs], ', '))
	FROM pg_proc WHERE pronamespace = 'public'::regnamespace;
	SELECT format('| `%s` |', name) FROM pg_settings WHERE name LIKE 'segid.%';
	SELECT string_agg(format('`%s`', attname), ', ' ORDER BY attnum) || ' |'
	FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
	WHERE relnamespace = 'segid'::regnamespace AND relkind = 'v' AND obj_description(c.oid, 'pg_class') NOT LIKE 'internal:%'
	GROUP BY c.oid;
	SQL
my $reference = slurp_file('docs/reference.md');
cmp_ok(scalar @names, '>', 30, 'the interface was listed');
is_deeply([ grep { index($reference, $_) < 0 } @names ], [], 'the reference has every function, setting and view column');

my @pages = glob 'docs/*.md';
my @broken;
for my $page ('README.md', 'CONTRIBUTING.md', @pages)
{
	for my $link (slurp_file($page) =~ /\]\((?!https?:)([^)]+)/g)
	{
		my ($file, $anchor) = split /\#/, $link;
		my $path = $file ? dirname($page) . "/$file" : $page;

		push @broken, "$page: $link" if !-e $path || $anchor && !grep { lc(tr/ /-/r) =~ tr/a-z0-9_-//cdr eq $anchor } slurp_file($path) =~ /^\#+ (.*)/mg;
	}
}
is_deeply(\@broken, [], 'every link leads to a file and a heading');
is_deeply([ grep { index(slurp_file('README.md'), "($_)") < 0 } @pages ], [], 'the README lists every page');

done_testing();
