# Restarting the server with other settings.

package Bench::Server;

use strict;
use warnings;

use Bench::Psql;
use Carp qw(croak);

# restart(SETTING => VALUE, ...): the others go back to what they were at the start.
sub restart
{
	my (%settings) = @_;

	Bench::Psql->new->run(join '; ', 'ALTER SYSTEM RESET ALL', map { "ALTER SYSTEM SET $_ = '$settings{$_}'" } keys %settings);
	system(qw(pg_ctl restart --silent --wait --log), "$ENV{PGDATA}.log") == 0 or croak 'the server did not restart: ', qx(tail "$ENV{PGDATA}.log");
}

1;
