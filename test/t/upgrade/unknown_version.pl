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

set_version($installed);
is($open->query($draw), 2, 'and draws again at a version that it knows');

$node->safe_psql('postgres', 'CREATE DATABASE altered');
is( $node->safe_psql('altered', q{CREATE EXTENSION segid VERSION '1.1'; ALTER TABLE segid.marks ADD mine integer DEFAULT 7;
		SELECT FROM segid_create('u'); SELECT FROM segid_advance('u', 5); SELECT segid_next('u'); SELECT mine FROM segid.marks}),
	"6\n7", "a user's column is not mistaken for one of a later version");

done_testing();
