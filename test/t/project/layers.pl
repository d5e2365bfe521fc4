# The check of the layers passes the source, and finds each kind of fault.

use strict;
use warnings;
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

sub faults
{
	my (%files) = @_;
	my $root = scratch_dir();

	for my $name (keys %files)
	{
		mkdir dirname("$root/$name");
		write_file("$root/$name", $files{$name} =~ s/^(\S+[.]h)$/#include "$1"/mgr);
	}
	return (run_command([ 'scripts/check-layers', $root ]))[0];
}

command_ok(['scripts/check-layers'], 'the source keeps its layers');
is(faults('api/a.c' => 'store/b.h', 'store/b.h' => 'postgres.h'), '', 'an include may go down');
like(faults('api/a.h' => '', 'store/b.c' => 'api/a.h'), qr/not below/, 'but not up');
like(faults('worker/a.h' => '', 'backend/b.c' => 'worker/a.h'), qr/not below/, 'nor from a backend to the worker');
like(faults('store/a.h' => '', 'store/a.c' => 'store/b.h', 'store/b.h' => '', 'store/b.c' => 'store/a.h'), qr/circle/, 'nor round');
like(faults('shmem/layout.h' => '', 'api/a.c' => 'shmem/layout.h'), qr/private/, 'the layout is private');
like(faults('api/a.c' => 'LWLockAcquire(lock);'), qr/lightweight lock/, 'and so are the locks');
like(faults('algo/a.c' => 'postgres.h'), qr/no server header/, 'algo/ stays plain C');

done_testing();
