# segid.node = 'hostname' takes the number that ends the host's name.

use strict;
use warnings;
use PostgreSQL::Test::Utils qw(append_to_file system_or_bail);
use SegidTest;
use Test::More;

my $node = init_node('main', conf => q{segid.node = 'hostname'});

# nss_wrapper would do, but it misses the function that a build with _FORTIFY_SOURCE may call.
my $preload = scratch_dir() . '/hostname';
append_to_file("$preload.c", <<~'C');
	#include <stdio.h>
	#include <stdlib.h>
	int gethostname(char *name, size_t size) { return snprintf(name, size, "%s", getenv("FAKE_HOSTNAME")) < 0; }
	int __gethostname_chk(char *name, size_t size, size_t room) { return gethostname(name, size); }
	C
system_or_bail(qw(gcc -shared -fPIC -o), "$preload.so", "$preload.c");

# Draws on a host of that name, in a transaction that leaves no lease for the next host to wait out.
sub node_on
{
	my ($host) = @_;

	local @ENV{qw(LD_PRELOAD FAKE_HOSTNAME)} = ("$preload.so", $host);
	$node->start;
	my $result = try_sql($node, q{BEGIN; CREATE EXTENSION segid; DO $$BEGIN PERFORM segid_create_snowflake('t'); END$$;
		SELECT node FROM segid_decode('t', segid_next('t')); ROLLBACK});
	$node->stop;
	return $result->{stdout} . $result->{stderr};
}

is(node_on('pg16-db-12.db7.svc'), 12, q{a StatefulSet's ordinal is the node, whatever other digits the name has});
is(node_on('db-0'), 0, 'the first is node 0');
like(node_on('db-1024'), qr/55000: segid.node is 1024, and tag "t" allows 0 to 1023/, 'one that is too wide is an error');
like(node_on('db.zone1'), qr/55000: tag "t" needs a node number/, 'and so is a name with none');

done_testing();
