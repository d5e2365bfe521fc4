# Whoever creates the extension or a tag is told which publications will carry segid's tables.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', extension => 0, conf => 'wal_level = logical');
my $s = session($node);

sub told
{
	my ($sql) = @_;
	return join ' ', sort $s->try_query($sql)->{stderr} =~ /publication "(\w+)" (?:will carry|carries) segid's tables/g;
}

$s->query('CREATE TABLE t (); CREATE PUBLICATION everything FOR ALL TABLES; CREATE PUBLICATION narrow FOR TABLE t');
is(told('CREATE EXTENSION segid'), 'everything', 'creating the extension names the publication');
$s->query('CREATE PUBLICATION by_schema FOR TABLES IN SCHEMA segid; CREATE PUBLICATION by_table FOR TABLE segid.marks');
is(told($_), 'by_schema by_table everything', "and so does $_") for q{SELECT segid_create('t')}, q{SELECT segid_create_snowflake('f')};
$s->query('DROP PUBLICATION everything, by_schema, by_table');
is(told(q{SELECT segid_create('u')}), '', 'one that leaves them out is not named');

done_testing();
