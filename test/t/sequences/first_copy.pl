# lastval is right after a COPY that loads the library, whose other defaults no hook has seen.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main');
$node->safe_psql('postgres', <<~'SQL');
	CREATE SEQUENCE served; CREATE SEQUENCE native START 7001;
	CREATE TABLE alone (id bigint DEFAULT segid_nextval('served'), n integer);
	CREATE TABLE native_first (other bigint DEFAULT nextval('native'), id bigint DEFAULT segid_nextval('served'), n integer);
	CREATE TABLE native_last (id bigint DEFAULT segid_nextval('served'), other bigint DEFAULT nextval('native'), n integer);
	SQL

for my $case ([ alone => 500 ], [ native_first => 1000 ], [ native_last => 8000 ])
{
	my ($table, $last) = @{$case};
	is(session($node)->query("COPY $table (n) FROM STDIN;\n" . "1\n" x 500 . "\\.\nSELECT lastval(), count(DISTINCT id) FROM $table"),
		"$last|500", "table $table");
}

done_testing();
