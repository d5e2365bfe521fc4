# The extension's tables are written with a superuser's rights, so nothing in it
# may bind to what a user has put in its schema beforehand.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', extension => 0);
my $admin = session($node);

# Each is a closer match than the built-in one, for a call in the script.
$admin->query(<<~'SQL');
	CREATE ROLE planter;
	GRANT CREATE ON SCHEMA public TO planter;
	SET ROLE planter;
	CREATE FUNCTION num_nonnulls(timestamptz, integer, integer, text) RETURNS integer IMMUTABLE RETURN 0;
	CREATE FUNCTION times(numeric, bigint) RETURNS numeric IMMUTABLE RETURN 0;
	CREATE OPERATOR * (FUNCTION = times, LEFTARG = numeric, RIGHTARG = bigint);
	RESET ROLE;
	CREATE SCHEMA segid AUTHORIZATION planter;
	SQL

fails_with($admin, 'CREATE EXTENSION segid', '42501', qr/must be owned by a superuser/, "a user's schema segid is refused");
$admin->query(<<~'SQL');
	SET ROLE planter;
	GRANT CREATE ON SCHEMA segid TO PUBLIC;
	CREATE FUNCTION segid.integer_max(oid) RETURNS bigint RETURN 0;
	RESET ROLE;
	ALTER SCHEMA segid OWNER TO CURRENT_USER;
	SQL
fails_with($admin, 'CREATE EXTENSION segid', '42501', qr/must be owned by a superuser/, "and so is one with a user's object in it");

$admin->query(<<~'SQL');
	DROP FUNCTION segid.integer_max;
	ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO planter, PUBLIC;
	ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO planter;
	ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
	CREATE EXTENSION segid;
	SQL
is( $admin->query(
		q{SELECT relname FROM pg_class WHERE relnamespace = 'segid'::regnamespace AND relkind IN ('r', 'v')
			AND has_table_privilege('planter', oid, 'INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER')
		UNION ALL SELECT 'schema' WHERE has_schema_privilege('planter', 'segid', 'CREATE')
		UNION ALL SELECT proname FROM pg_proc
		WHERE proname IN ('segid_create', 'segid_register_node') AND has_function_privilege('planter', oid, 'EXECUTE')}),
	q{},
	'earlier and default privileges give nothing away');
is( try_sql($admin, q{CREATE ROLE app; SELECT FROM segid_create('granted'), segid_grant('granted', 'app'); SET ROLE app;
		SELECT segid_next('granted'); SELECT count(*) FROM segid.status; SELECT count(*) FROM segid.health; RESET ROLE})->{stdout},
	"1\n1\n0",
	'and withhold nothing from a grantee');
fails_with(
	$admin,
	q{SELECT segid_create('t'); GRANT pg_write_all_data TO planter; SET ROLE planter; UPDATE segid.tags SET upstream = 'x'; RESET ROLE},
	'42501', qr/to write its upstream tag/, "nobody can point another's tag at a server");
is( $admin->query(
		q{SELECT count(*) FROM (SELECT ev_qual FROM pg_rewrite UNION ALL SELECT ev_action FROM pg_rewrite
			UNION ALL SELECT proargdefaults FROM pg_proc UNION ALL SELECT prosqlbody FROM pg_proc
			UNION ALL SELECT conbin FROM pg_constraint) trees (tree), segid.tags_in(tree)}),
	0,
	'any stored tree can be searched for tags');
is( $admin->query(
		q{SELECT string_agg(pg_describe_object(classid, objid, objsubid), ', ') FROM pg_depend
		WHERE deptype = 'n' AND classid <> 'pg_operator'::regclass AND (refclassid, refobjid) IN
			(SELECT classid, objid FROM pg_shdepend WHERE refobjid = 'planter'::regrole AND deptype = 'o')}),
	q{},
	'nothing depends on the planted objects');
is( $admin->query(
		q{SELECT string_agg(p.oid::regprocedure::text, ', ') FROM pg_proc p
		JOIN pg_depend d ON d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e'
		JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'segid'
		JOIN pg_language l ON l.oid = p.prolang AND l.lanname NOT IN ('c', 'internal')
		WHERE p.prosqlbody IS NULL AND NOT coalesce('search_path=pg_catalog, pg_temp' = ANY (p.proconfig), false)}),
	q{},
	'every function that is parsed when it runs fixes its search_path');

$admin->query(<<~'SQL');
	ALTER SCHEMA segid RENAME TO moved;
	CREATE SCHEMA segid AUTHORIZATION planter;
	CREATE TABLE segid.tags AS TABLE moved.tags;
	CREATE TABLE segid.marks AS TABLE moved.marks;
	CREATE TABLE segid.grants AS TABLE moved.grants;
	CREATE TABLE segid.nodes AS TABLE moved.nodes;
	SQL
fails_with(session($node), q{SELECT segid_next('granted')}, '55000', qr/tables of extension "segid" are missing/, 'tables of the same names are not taken for its own');

done_testing();
