# Drivers that ask for the last ID in a second statement get the right one, by either way in.

use strict;
use warnings;

use ClientTest qw(output sql new_database with_setting is_served);
use List::Util qw(sum);
use Test::More;

chdir 'test/clients/last_id' or die "chdir: $!";

my %PROGRAM_OF = (pdo => [qw(php with_pdo.php)], dbd_pg => [qw(/usr/bin/perl with_dbd_pg.pl)]);

# Each program first inserts into notes, whose ID is what a stale lastval would give.
my $SCHEMA = 'CREATE TABLE orders (id bigserial PRIMARY KEY, statement integer);'
  . 'CREATE TABLE notes (id bigint GENERATED ALWAYS AS IDENTITY (START 900000))';

# A large statement draws most of its IDs without the server's nextval, so both sizes are needed.
my @ROWS = (1, 1, 5000, 1, 10, 5000, 5000, 1);

sub reads_last_ids
{
	my ($driver, $way) = @_;
	my @inserts = map { "INSERT INTO orders (statement) SELECT $_ FROM generate_series(1, $ROWS[$_])" } 0 .. $#ROWS;
	my $reported = output(@{ $PROGRAM_OF{$driver} }, @inserts);

	is($reported, sql(q{SELECT max(id) || ' ' || max(id) FROM orders GROUP BY statement ORDER BY statement}),
		"$driver, $way: the last ID is that of each statement's last row");
	is_served(sum(@ROWS), "$driver, $way");
}

for my $driver (sort keys %PROGRAM_OF)
{
	with_setting(
		$driver => sub {
			sql($SCHEMA);
			reads_last_ids($driver, 'with the setting');
		});

	local $ENV{PGDATABASE} = $driver;
	new_database('template_segid');
	sql("$SCHEMA; SELECT segid_attach('orders')");
	reads_last_ids($driver, 'attached');
}

done_testing();
