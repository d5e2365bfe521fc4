# For the tests of counters, which are many short stories in one database.  Imported by name.

package SegidTest::Counters;

use strict;
use warnings;

use Exporter qw(import);
use Test::More;

our @EXPORT_OK = qw(story gives trigger_sql);

# story(SESSION, COUNTER OPTIONS, SQL): starts afresh, with a counter "c" and an empty schema for SQL's tables.
sub story
{
	my ($session, $options, $sql) = @_;

	$session->query(<<~'SQL');
		ROLLBACK; RESET ROLE; RESET ALL; SET search_path = story, public; SET client_min_messages = warning;
		DROP SCHEMA IF EXISTS story CASCADE; CREATE SCHEMA story; GRANT ALL ON SCHEMA story TO PUBLIC; DISCARD TEMP;
		SELECT segid_drop(counter) FROM segid.counter_definitions;
		SELECT segid_forget(counter) FROM (SELECT DISTINCT counter FROM segid.counter_numbers) used;
		RESET client_min_messages
		SQL
	return $session->query(q{SELECT FROM segid_create_counter('c'} . ($options ? ", $options" : '') . "); $sql");
}

# gives(SESSION, SQL, EXPECTED, NAME): one assertion, with the rows on one line, and void results left out.
sub gives
{
	my ($session, $sql, $expected, $name) = @_;
	my $result = $session->try_query($sql);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($result->{sqlstate} eq '00000' ? join(' ', grep { /[^|]/ } split /\n/, $result->{stdout}) : $result->{stderr}, $expected, $name);
}

# trigger_sql(NAME, EVENT, BODY): SQL for a row trigger on table t.
sub trigger_sql
{
	my ($name, $event, $body) = @_;
	return "CREATE FUNCTION $name() RETURNS trigger LANGUAGE plpgsql AS \$\$BEGIN $body; END\$\$;"
	  . "CREATE TRIGGER $name $event ON t FOR EACH ROW EXECUTE FUNCTION $name();";
}

1;
