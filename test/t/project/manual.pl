# The SQL examples in the README and the reference run, the reference names the
# whole interface, and the manual's links lead somewhere.

use strict;
use warnings;
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main', extension => 0);
my %database = ('README.md' => 'readme', 'docs/reference.md' => 'reference');

for my $page (sort keys %database)
{
	my @examples = slurp_file($page) =~ /^```sql\n(.*?)^```$/msg;
	$node->safe_psql('postgres', "CREATE DATABASE $database{$page}");
	my $reader = session($node, db => $database{$page});

	cmp_ok(scalar @examples, '>', 1, "$page has examples");
	for my $number (1 .. @examples)
	{
		my $result = $reader->try_query($examples[ $number - 1 ]);
		is($result->{sqlstate}, '00000', "example $number of $page runs") or diag($result->{stderr});
	}
}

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
	push @broken, map { "$page: $_" } grep { !-e dirname($page) . "/$_" } slurp_file($page) =~ /\]\((?!https?:)([^)#]+)/g;
}
is_deeply(\@broken, [], 'every link leads to a file');
is_deeply([ grep { index(slurp_file('README.md'), "($_)") < 0 } @pages ], [], 'the README lists every page');

done_testing();
