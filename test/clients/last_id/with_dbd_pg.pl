# Runs each argument as a statement, and prints DBD::Pg's last ID after it, by the table's name and
# by the sequence's.

use strict;
use warnings;

use DBI;

my $connection = DBI->connect('dbi:Pg:', undef, undef, { RaiseError => 1, PrintError => 0 });
$connection->do('INSERT INTO notes DEFAULT VALUES');
for my $statement (@ARGV)
{
	$connection->prepare($statement)->execute;
	printf "%s %s\n", $connection->last_insert_id(undef, undef, 'orders', undef),
	  $connection->last_insert_id(undef, undef, undef, undef, { sequence => 'orders_id_seq' });
}
$connection->disconnect;
