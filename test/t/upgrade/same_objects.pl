# A fresh installation, an update from each release and a restored dump of each have the same objects,
# definitions, comments and rights.  Nothing here names an object to compare, so new ones are covered as they come.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use SegidTest::Prefix;
use SegidTest::Shop;
use Test::More;

# What pg_dump leaves out, or gives only as OIDs, for everything that initdb did not make.
my $CATALOGS = <<~'SQL';
	SELECT 'extension', extname, extversion, extrelocatable, extnamespace::regnamespace, extowner::regrole
	FROM pg_extension ORDER BY extname;

	SELECT 'dumped table', t::regclass::text, condition
	FROM pg_extension, unnest(extconfig, extcondition) c (t, condition) ORDER BY 2;

	SELECT 'initial rights', pg_describe_object(classoid, objoid, objsubid), privtype,
		ARRAY(SELECT unnest(initprivs)::text ORDER BY 1)
	FROM pg_init_privs WHERE objoid >= 16384 ORDER BY 2;

	SELECT 'comment', pg_describe_object(classoid, objoid, objsubid), description
	FROM pg_description WHERE objoid >= 16384 ORDER BY 2;

	SELECT DISTINCT 'dependency', pg_describe_object(classid, objid, objsubid), deptype,
		pg_describe_object(refclassid, refobjid, refobjsubid)
	FROM pg_depend
	WHERE objid >= 16384 AND pg_describe_object(classid, objid, objsubid) NOT LIKE '%pg_toast%'
	ORDER BY 2, 3, 4;
	SQL

# An update that grants or revokes on released objects would undo these, or take them for the extension's
# own, which pg_dump leaves out.
my $USERS_RIGHTS = <<~'SQL';
	GRANT EXECUTE ON FUNCTION segid_create(text, bigint, bigint, bigint, bigint, text, text, boolean, integer, text),
		segid_register_node(text, integer, text, text) TO shop_app;
	REVOKE EXECUTE ON FUNCTION segid_metrics(), segid_reserve(text, bigint) FROM PUBLIC;
	REVOKE SELECT ON segid.claims FROM PUBLIC;
	GRANT SELECT ON segid.claims, segid.status, segid.marks TO shop_backup WITH GRANT OPTION;
	GRANT SELECT (tag) ON segid.stats TO shop_app;
	SQL

my $UNUSUAL = <<~'SQL';
	CREATE SCHEMA "My 模式";
	ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC;
	ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO shop_app;
	ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO shop_app;
	CREATE EXTENSION segid SCHEMA "My 模式";
	SQL

# The transaction that wrote a row, unless the row names a role, which the update ties it to.
my $WRITER = q{CASE WHEN NOT to_jsonb(t) ?| ''{owner,role}'' THEN xmin END};

my $node;
my $scratch = scratch_dir();

# --binary-upgrade makes pg_dump write out an extension's members, as it does users' objects.
sub describe
{
	my ($database) = @_;
	my $file = "$scratch/$database.sql";

	runs($node, qw(pg_dump --binary-upgrade --schema-only --file), $file, $database);
	my @lines = grep { !/\A(?:--|\\|\n)|binary_upgrade_(?:set_next_|set_missing_value.*'lineage'|create_empty_extension)|pg_catalog[.]setval/ } split /^/, slurp_file($file);
	s/\A(?:SET relfrozenxid = |WHERE oid = '[0-9]+').*// for @lines;
	return join('', @lines) . $node->safe_psql($database, $CATALOGS) . "\n";
}

sub is_same
{
	my ($got, $expected, $name) = @_;

	write_file("$scratch/got", $got);
	write_file("$scratch/expected", $expected);
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($got eq $expected, $name)
	  || diag((run_command([ qw(diff -u -F ^CREATE --label expected --label got), "$scratch/expected", "$scratch/got" ]))[0]);
}

# The rows of all of the extension's tables, each with that system column.  Nulls are left out, since
# a table may gain a column.  So are the columns for roles, which renamed_roles.pl checks, and
# the other new columns that have a default.
sub rows
{
	my ($database, $column) = @_;

	return $node->safe_psql($database, <<~"SQL") . "\n";
		SELECT format('SELECT %L, $column, jsonb_strip_nulls(to_jsonb(t) - %L::text[])::text FROM %s t ORDER BY 3',
			c.oid::regclass, '{owner_role,grantee,may_reserve,directory,leapt,reserved,lineage}', c.oid::regclass)
		FROM pg_class c JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (c.tableoid, c.oid, 'e')
		WHERE c.relkind IN ('r', 'p') ORDER BY 1 \\gexec
		SQL
}

sub new_shop
{
	my ($database, $release) = @_;
	my $shop = SegidTest::Shop->new($node, $database, invoices => $release ne '1.0');

	$node->safe_psql($database, $USERS_RIGHTS);
	return $shop;
}

sub new_unusual
{
	my ($database) = @_;

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	return $node->safe_psql($database, $UNUSUAL);
}

for my $release (@SegidTest::Prefix::RELEASES)
{
	my $prefix = SegidTest::Prefix->new($release);

	$node = $prefix->node("from_$release" =~ tr/./_/r);
	$node->safe_psql('postgres', $SegidTest::Shop::ROLES);
	my $shop = new_shop('updated', $release);
	new_unusual('unusual_updated');

	$prefix->install('today');
	$node->restart;
	my ($old, $old_rows, $old_writers) = (describe('updated'), rows('updated', 'NULL'), rows('updated', $WRITER));

	# The dump is of the old SQL version, whichever library the server has.
	runs($node, qw(pg_dump --file), "$scratch/old.dump", 'updated');
	$node->safe_psql('postgres', 'CREATE DATABASE restored OWNER shop_owner');
	runs($node, qw(psql -Xq -v ON_ERROR_STOP=1 --file), "$scratch/old.dump", 'restored');

	$node->safe_psql($_, 'ALTER EXTENSION segid UPDATE') for qw(updated unusual_updated);

	# A column of 1.1 has triggers that keep its bare numbers, until it is set up again.
	$node->safe_psql($_, 'SELECT segid_number_column(table_name, column_name, counter, scope_column, time_column, at_commit) FROM segid.numbered_columns')
	  for qw(updated restored);
	new_shop('fresh', $release);
	new_unusual('unusual_fresh');

	my $fresh = describe('fresh');
	like($fresh, qr/^$_/m, "the description has $_")
	  for 'CREATE FUNCTION segid[.]', 'CREATE VIEW segid[.]', 'CREATE TRIGGER', 'GRANT', 'dumped table', 'initial rights';
	ok($old ne $fresh, "it tells $release from today");
	is_same(describe('updated'), $fresh, "an updated $release is the same as a fresh installation");
	is_same(describe('restored'), $fresh, "so is a restored dump of $release");
	is_same(describe('unusual_updated'), describe('unusual_fresh'), 'and an updated one in another schema, with default privileges');

	like($old_rows, qr/^segid[.]$_[|]/m, "$release had rows in segid.$_") for qw(tags marks grants nodes), $release eq '1.0' ? () : qw(counter_numbers prefix_keys);
	is_same(rows('updated', $WRITER), $old_writers, 'the update changes no value, and writes only the rows that name a role');
	is_same(rows('restored', 'NULL'), $old_rows, 'the restore has the same rows');
	$shop->works_on($node, 'the updated database works');
	fails_with(session($node, db => 'updated'), 'DROP EXTENSION segid', '2BP01', qr/key of prefix/, 'and guards its key') if $release ne '1.0';
	$node->stop;
}

done_testing();
