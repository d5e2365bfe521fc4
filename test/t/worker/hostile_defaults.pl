# Claims are unaffected by the defaults of a server, a database or a role.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node();
my $s = session($node);

# The trigger makes each claim outlast the timeouts, and records the settings it ran with.
$s->query(<<~'SQL');
	SELECT segid_create('t', step => 10, max_step => 10);
	CREATE TABLE seen (settings text);
	CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM pg_sleep(0.01);
		INSERT INTO public.seen VALUES (current_setting('transaction_isolation') || ', ' || current_setting('synchronous_commit'));
		RETURN NULL;
	END $$;
	CREATE TRIGGER slow AFTER UPDATE ON segid.marks FOR EACH ROW EXECUTE FUNCTION slow();

	CREATE SCHEMA shadow;
	CREATE FUNCTION shadow.never(text, text) RETURNS boolean RETURN false;
	CREATE OPERATOR shadow.= (LEFTARG = text, RIGHTARG = text, FUNCTION = shadow.never);
	SQL

my %hostile = (
	default_transaction_isolation => 'serializable',
	default_transaction_read_only => 'on',
	default_transaction_deferrable => 'on',
	synchronous_commit => 'off',
	statement_timeout => 1,
	lock_timeout => 1,
	idle_in_transaction_session_timeout => 1,
	idle_session_timeout => 1,
	search_path => 'shadow, pg_catalog',
	$s->query(q{SELECT count(*) FROM pg_settings WHERE name = 'transaction_timeout'}) ? (transaction_timeout => 1) : ());

# This connection keeps its own settings when the server's are reloaded.
$s->query("SELECT set_config('$_', current_setting('$_'), false)") for keys %hostile;

my $ids = recorder();
for my $scope ('DATABASE postgres', 'ROLE CURRENT_USER', 'SYSTEM')
{
	$s->query(join '', map { "ALTER $scope SET $_ = $hostile{$_};" } keys %hostile);
	$s->query('SELECT pg_reload_conf()');
	$ids->add($s->query(q{SELECT segid_next('t') FROM generate_series(1, 50)}));
	$s->query("ALTER $scope RESET ALL");
	is($s->query(q{SELECT claim_failures FROM segid.stats}), 0, "no claim fails after ALTER $scope");
}
is_deeply([ $ids->ids ], [ 1 .. 150 ], 'the IDs are dense');
is($s->query('SELECT DISTINCT settings FROM seen'), 'read committed, on', 'and each claim was synchronous');

done_testing();
