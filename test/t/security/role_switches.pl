# Wherever segid takes on another role, no code that a third role controls runs with that role's rights.
# A new such place fails here until it is listed, with a way to reach it.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => 'autovacuum = off');
my $admin = session($node);

# Role u owns code in every place where the server may run some. Each tells who runs it.
$admin->query(<<~'SQL');
	CREATE ROLE u LOGIN; CREATE SCHEMA u AUTHORIZATION u;
	GRANT EXECUTE ON FUNCTION segid_create(text, bigint, bigint, bigint, bigint, text, text, boolean, integer, text),
		segid_register_node(text, integer, text, text) TO u;
	SET ROLE u;
	CREATE FUNCTION u.tell() RETURNS integer IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
	CREATE TYPE u.span AS RANGE (SUBTYPE = bigint);
	CREATE FUNCTION u.to_bigint(u.span) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN u.tell(); END';
	CREATE FUNCTION u.to_text(u.span) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN u.tell(); END';
	CREATE CAST (u.span AS bigint) WITH FUNCTION u.to_bigint AS IMPLICIT;
	CREATE CAST (u.span AS text) WITH FUNCTION u.to_text AS IMPLICIT;
	CREATE FUNCTION u.same(text, text) RETURNS boolean LANGUAGE plpgsql AS 'BEGIN RETURN u.tell() = 1; END';
	CREATE OPERATOR u.= (LEFTARG = text, RIGHTARG = text, FUNCTION = u.same);
	CREATE FUNCTION u.fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM u.tell(); RETURN NEW; END';
	CREATE DOMAIN u.id AS bigint CHECK (u.tell() = 1);
	SELECT segid_create('t');
	CREATE TABLE u.leaf (biz_tag text, max_id u.id DEFAULT segid_next('t'), step integer, description u.span CHECK (u.tell() = 1));
	CREATE INDEX ON u.leaf ((step + u.tell()));
	CREATE STATISTICS u.numbers ON (step + u.tell()) FROM u.leaf;
	CREATE TRIGGER fire BEFORE INSERT OR UPDATE ON u.leaf FOR EACH ROW EXECUTE FUNCTION u.fire();
	CREATE POLICY tells ON u.leaf USING (u.tell() = 1);
	ALTER TABLE u.leaf ENABLE ROW LEVEL SECURITY;
	INSERT INTO u.leaf VALUES ('imported', 500, 10, '[1,2)');
	CREATE VIEW u.shown AS SELECT biz_tag, max_id + u.tell() AS max_id, step FROM u.leaf;
	RESET ROLE;
	CREATE TABLE theirs (span u.span, id u.id); INSERT INTO theirs VALUES ('[1,2)', 1); GRANT SELECT ON theirs TO u;
	CREATE SEQUENCE drawn; GRANT USAGE ON SEQUENCE drawn TO u;
	CREATE TABLE numbered (n integer, span u.span); GRANT INSERT ON numbered TO u;
	SELECT segid_create_counter('c', gapless => true), segid_number_column('numbered', 'n', 'c', at_commit => true);
	CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
	CREATE TRIGGER by_statement AFTER UPDATE ON numbered EXECUTE FUNCTION nothing();
	CREATE FUNCTION add_row() RETURNS void LANGUAGE sql AS $$INSERT INTO public.numbered (span) VALUES ('[1,2)')$$;
	CREATE OR REPLACE FUNCTION u.tell() RETURNS integer IMMUTABLE LANGUAGE plpgsql AS
		$$BEGIN RAISE WARNING 'runs as %', current_user; RETURN 1; END$$;
	SQL

my @READS = map { ("segid.highest_id($_, 9)", "segid.has_values($_)", "segid.bounded_read($_, false, 0, 9, 1, 0)", "segid.id_ahead($_, true, 0, 9, 1)") }
  q{'theirs', 'span'}, q{'theirs', 'id'}, q{'u.leaf', 'max_id'};

# Each place, and the calls that reach it.
my %CALLS = (
	'src/store/statement.c' => [ q{segid_create('new', if_not_exists => true)}, q{segid_grant('t', 'public')}, q{segid_alter('t', step => 5)}, q{segid_next('t')} ],
	'src/store/user_table.c' =>
	  [ @READS, q{segid_import('u.leaf')}, q{segid_import('u.shown')}, q{segid.read_as_text('theirs', '{span,id}')}, 'segid_sync()', 'segid_metrics()' ],
	'src/store/row_update.c' => ['add_row()'],
	'src/store/sequence_session.c' => [q{max(segid_nextval('drawn')) FROM generate_series(1, 200)}],
	'segid.citus_run_approved' => [ q{segid.citus_run_approved($$SELECT 'a' = 'b'::text$$, '')}, q{segid.citus_run_approved('SELECT u.tell()', '')} ],
	'segid_register_node' => [q{segid_register_node('a', 4, 't', 'b')}],
);

my @places = grep { slurp_file($_) =~ /\b(?:SetUserIdAndSecContext|SwitchToUntrustedUser|SetCurrentRoleId|SetSessionAuthorization)\(/ } glob 'src/*.c src/*/*.c';
push @places, split /\n/, $admin->query(<<~'SQL');
	SELECT p.oid::regproc FROM pg_proc p JOIN pg_depend d ON (d.classid, d.objid, d.deptype) = (p.tableoid, p.oid, 'e')
	WHERE p.prosecdef OR p.prosrc ~* 'SET (LOCAL |SESSION )?(ROLE|SESSION AUTHORIZATION)' OR p.proconfig::text ~ '\m(role|session_authorization)='
	SQL
is_deeply([ sort @places ], [ sort keys %CALLS ], 'every place that takes on another role is listed');

my %ran_as;
for my $place (sort keys %CALLS)
{
	for my $call (@{ $CALLS{$place} })
	{
		# The administrator keeps the usual search_path, since one with u first asks for u's code.
		my @results = (
			session($node, user => 'u')->try_query("SET search_path = u, pg_catalog, public; SELECT $call"),
			session($node)->try_query("SELECT $call"));
		my @roles = map { $_->{stderr} =~ /runs as (\w+)/g } @results;

		$ran_as{$_}++ for @roles;
		is_deeply([ grep { $_ ne 'u' } @roles, grep { /^(?:42883|42601|XX)/ } map { $_->{sqlstate} } @results ], [], "$place: $call");
	}
}
fails_with($admin, q{SELECT segid.citus_run_approved('SELECT 1', '')}, '42501', qr/only for a Citus worker/, 'only a Citus worker runs approved commands');
ok($ran_as{u}, "u's code did run, as u");
unlike(slurp_file($node->logfile), qr/runs as (?!u\b|%)/, 'nor did the worker run any');
is($admin->query(q{SELECT max_id >= 501 FROM segid.marks WHERE tag = 'imported'}), 't', 'the import read the table and the view');
is($admin->query('SELECT max(n), (SELECT last_value FROM drawn) FROM numbered'), '2|400', 'both roles numbered a row, and drew from the sequence');

done_testing();
