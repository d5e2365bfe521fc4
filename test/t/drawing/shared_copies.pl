# A new connection takes a tag's definition and grants from copies in shared memory, but never from
# one that is out of date. The tables' triggers are off here, since that must not depend on them.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main');
my $admin = session($node);
my $draw = q{SELECT segid_next('t')};

$admin->query(<<~'SQL');
	CREATE ROLE drawers;
	CREATE ROLE app LOGIN IN ROLE drawers;
	SELECT segid_create('t', start => 100), segid_grant('t', 'drawers');
	ALTER TABLE segid.tags DISABLE TRIGGER ALL;
	ALTER TABLE segid.grants DISABLE TRIGGER ALL;
	SQL

sub as_app
{
	return session($node, user => 'app');
}

# Whether a new connection draws with no scan of either table.
sub uses_copies
{
	my $scans = q{SELECT pg_stat_get_xact_numscans('segid.tags_pkey'::regclass) + pg_stat_get_xact_numscans('segid.grants_pkey'::regclass)};
	return as_app()->query("BEGIN; $draw; $scans; COMMIT") =~ /\n0\z/;
}

# refused_after(CHANGE, UNDO, SQLSTATE, NAME)
sub refused_after
{
	my ($change, $undo, $sqlstate, $name) = @_;

	poll('the copies', \&uses_copies);
	$admin->query($change);
	fails_with(as_app(), $draw, $sqlstate, $name);
	$admin->query($undo);
	return;
}

my $lower = q{UPDATE segid.tags SET max_value = 100};
my $raise = q{UPDATE segid.tags SET max_value = 1000000};
my $grant = q{INSERT INTO segid.grants VALUES ('t', 'drawers')};

ok(!uses_copies(), 'the first connection reads the tables');
ok(poll('the copies', \&uses_copies), 'later ones do not');

refused_after($lower, $raise, '2200H', 'a changed definition is seen');
refused_after("VACUUM FULL segid.tags; $lower", $raise, '2200H', 'also in a rewritten table');
refused_after('DELETE FROM segid.grants', $grant, '42501', 'and so is a revoked grant');
refused_after('TRUNCATE segid.grants', $grant, '42501', 'an emptied table');
refused_after('REVOKE drawers FROM app', 'GRANT drawers TO app', '42501', 'and a lost membership');

$admin->query("BEGIN; $lower; PREPARE TRANSACTION 'p'");
is(try_sql(as_app(), $draw)->{sqlstate}, '00000', 'a prepared change is not seen');
$admin->query(q{COMMIT PREPARED 'p'});
fails_with(as_app(), $draw, '2200H', 'until it commits, which writes nothing to the page');

$admin->query("BEGIN; $raise; $draw; ROLLBACK");
fails_with(as_app(), $draw, '2200H', 'a row that was read and then rolled back leaves no copy');
$admin->query($raise);

poll('the copies', \&uses_copies);
fails_with($node, "BEGIN; TRUNCATE segid.tags; $draw", '42704', 'a transaction that has emptied the table sees that, although the old pages remain');

# A transaction that moves a table then writes no WAL for it, so its pages keep their LSN.
$node->append_conf('postgresql.conf', "wal_level = minimal\nwal_skip_threshold = 0\nmax_wal_senders = 0\nallow_in_place_tablespaces = on");
$node->restart;
session($node)->query("CREATE TABLESPACE elsewhere LOCATION ''; BEGIN; ALTER TABLE segid.tags SET TABLESPACE elsewhere; $draw; $lower; COMMIT");
fails_with(as_app(), $draw, '2200H', 'a change that wrote no WAL is seen');

done_testing();
