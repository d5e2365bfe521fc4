#!/usr/bin/perl
# The benchmark's driver; scripts/bench gives it its servers.
#
# usage: run.pl OUTDIR PATTERN

use strict;
use warnings;

use Bench::Citus;
use Bench::Counters;
use Bench::Databases;
use Bench::Horizon;
use Bench::Loading;
use Bench::Outside;
use Bench::PerId;
use Bench::Psql;
use Bench::Report;
use Bench::Scale;
use Bench::Sequences;
use Bench::Statements;
use Bench::Upstream;

my ($out, $pattern) = @ARGV;

my @GROUPS = (
	[ 'one-client', \&Bench::PerId::one_client ],
	[ 'two-clients', \&Bench::PerId::two_clients ],
	[ 'other-kinds', \&Bench::PerId::other_kinds ],
	[ 'copy', \&Bench::Loading::without_index ],
	[ 'primary-key', \&Bench::Loading::with_primary_key ],
	[ 'parallel', \&Bench::Loading::in_parallel ],
	[ 'statements', \&Bench::Statements::throughput ],
	[ 'latency', \&Bench::Statements::latency ],
	[ 'upstream', \&Bench::Upstream::run ],
	[ 'serve-sequences', \&Bench::Sequences::setting ],
	[ 'sequences', \&Bench::Sequences::run ],
	[ 'horizon', \&Bench::Horizon::run ],
	[ 'counters', \&Bench::Counters::run ],
	[ 'public-ids', \&Bench::Outside::public_ids ],
	[ 'allocator', \&Bench::Outside::allocator ],
	[ 'citus', \&Bench::Citus::run ],
	[ 'first-id', \&Bench::Statements::first_id ],
	[ 'many-tags', \&Bench::Scale::run ],
	[ 'claims', \&Bench::Databases::claims ],
	[ 'databases', \&Bench::Databases::run ]);

my $db = Bench::Psql->new;
$db->run(<<~"SQL");
	CREATE EXTENSION segid;
	CREATE FUNCTION floor_next(text) RETURNS bigint AS '$ENV{FLOOR_LIBRARY}' LANGUAGE C VOLATILE STRICT;
	CREATE SEQUENCE plain;
	CREATE SEQUENCE served;
	CREATE SEQUENCE cached CACHE 1000000;
	SELECT segid_create('t');
	SELECT segid_create('uncached', cache => 'none');
	SQL
my $report = Bench::Report->new($out, $db->run('SHOW server_version'));
undef $db;

my @chosen = grep { $_->[0] =~ /$pattern/ } @GROUPS;
for my $number (1 .. @chosen)
{
	my ($name, $run) = @{ $chosen[ $number - 1 ] };
	printf {*STDERR} "== %d of %d, at %d s: %s\n", $number, scalar @chosen, time - $^T, $name;
	$run->($report);
}
$report->save;
