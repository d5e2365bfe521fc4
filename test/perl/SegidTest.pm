# "use SegidTest" gives a TAP test every helper of the modules below, each of which
# describes its own.  CONTRIBUTING.md shows how they are used.

package SegidTest;

use strict;
use warnings;

use Exporter qw(import);
use Module::Load qw(load);

our @EXPORT;    ## no critic (ProhibitAutomaticExportation)

for my $module (map { "SegidTest::$_" } qw(Files Health Ids Nodes Processes Queries Runbook))
{
	load $module;
	my @helpers = do { no strict 'refs'; @{"${module}::EXPORT_OK"} };    ## no critic (ProhibitNoStrict)
	$module->import(@helpers);
	push @EXPORT, @helpers;
}

1;
