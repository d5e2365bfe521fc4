# A library refuses to work on tables from a version of the SQL script that it
# does not know.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main');
my $open = session($node);
my $draw = q{SELECT segid_next('t')};

# As an upgrade script does it.
sub set_version
{
	my ($version) = @_;
	$node->safe_psql('postgres',
		"BEGIN; UPDATE pg_extension SET extversion = '$version' WHERE extname = 'segid';
		ALTER TABLE segid.tags SET (fillfactor = 100); COMMIT");
}

my $installed = $open->query(q{SELECT extversion FROM pg_extension WHERE extname = 'segid'});
$open->query("SELECT segid_create('t'); $draw");

set_version('99.0');
fails_with($open, $draw, '55000', qr/at version 99[.]0, and the loaded library knows only \Q$installed\E/, 'an open connection stops');
fails_with($node, $_, '55000', qr/at version 99[.]0/, "a new one refuses $_")
  for $draw, q{SELECT segid_create('u')}, q{SELECT segid_advance('t', 5)}, 'SELECT * FROM segid.status';

$node->safe_psql('postgres',
	q{CREATE FUNCTION segid.readable_by_1_1() RETURNS boolean RETURN true; ALTER TABLE segid.marks ADD later text;
	ALTER TABLE segid.tags ADD later text});
fails_with($node, $draw, '55000', 'a function from outside the extension does not make it readable');
$node->safe_psql('postgres', 'ALTER EXTENSION segid ADD FUNCTION segid.readable_by_1_1()');
is( $node->safe_psql('postgres', q{SELECT segid_create('u'); SELECT segid_advance('u', 5), segid_next('u'); SELECT count(*) FROM segid.status}),
	"\n|6\n2", 'a later version that declares itself readable is served, with its appended columns');
$node->safe_psql('postgres', 'ALTER EXTENSION segid DROP FUNCTION segid.readable_by_1_1()');

set_version($installed);
is($open->query($draw), 2, 'and draws again at a version that it knows');

done_testing();
