# After a REVOKE or a GRANT on everything in a schema, a dump names every function and view there,
# internal ones too.  Such a dump of any version restores into today's.  An object that this test
# misses needs a placeholder: see src/sql/1.2/before/retired.sql.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main', extension => 0);
my $dump = scratch_dir() . '/dump.sql';
my $CLOSED = <<~'SQL';
	SELECT p.oid::regprocedure::text FROM pg_proc p
	WHERE pronamespace IN ('public'::regnamespace, 'segid'::regnamespace) AND NOT has_function_privilege('public', p.oid, 'EXECUTE')
	ORDER BY 1
	SQL

$node->safe_psql('postgres', 'CREATE ROLE reader');
for my $version (split /\n/, $node->safe_psql('postgres', q{SELECT version FROM pg_available_extension_versions WHERE name = 'segid' ORDER BY 1}))
{
	my ($old, $new) = map { "${_}_$version" =~ tr/./_/r } qw(dumped restored);

	$node->safe_psql('postgres', "CREATE DATABASE $old; CREATE DATABASE $new");
	$node->safe_psql($old, <<~"SQL");
		CREATE EXTENSION segid VERSION '$version';
		SELECT segid_create('t'), segid_next('t');
		REVOKE EXECUTE ON ALL ROUTINES IN SCHEMA public, segid FROM PUBLIC;
		GRANT SELECT ON ALL TABLES IN SCHEMA segid TO reader;
		SQL
	runs($node, qw(pg_dump --file), $dump, $old);
	like(slurp_file($dump), qr/^REVOKE ALL ON FUNCTION segid[.]/m, "a dump of $version names internal functions");

	my (undef, undef, $errors) = $node->psql($new, slurp_file($dump), on_error_stop => 0);
	is($errors, '', 'it restores with no error');

	my %closed = map { $_ => 1 } split /\n/, $node->safe_psql($new, $CLOSED);
	is_deeply([ grep { !$closed{$_} } split /\n/, $node->safe_psql($old, $CLOSED) ], [], 'every function stays revoked');
	cmp_ok($node->safe_psql($new, q{SELECT segid_next('t')}), '>', 1, 'and the tag goes on');
}
$node->safe_psql('postgres', 'CREATE EXTENSION segid');
fails_with($node, q{SELECT segid.survey('t')}, '0A000', qr/no longer exists/, 'a placeholder refuses a call');

done_testing();
