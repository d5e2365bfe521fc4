# A primary and its standby go from 1.1 to today by a switchover.

use strict;
use warnings;
use PostgreSQL::Test::Cluster;
use SegidTest;
use SegidTest::Prefix;
use SegidTest::Shop;
use Test::More;

my ($old_files, $new_files) = map { SegidTest::Prefix->new('1.1') } 1, 2;
my $first = $old_files->node('first');
my $authority = SegidTest::Prefix->new('1.0')->node('authority');
$first->safe_psql('postgres', $SegidTest::Shop::ROLES);
my @shops = map { SegidTest::Shop->new($first, "shop_$_", fenced => $_, authority => $authority, invoices => 1) } 0, 1;

$first->backup('base');
my $second = PostgreSQL::Test::Cluster->new('second', install_path => $new_files->path);
$second->init_from_backup($first, 'base', has_streaming => 1);
$new_files->install('today');
$second->start;

$_->works_on($first, 'the old primary, with a new standby') for @shops;
catch_up(session($first), session($second));
is($shops[0]->session_on($second)->query(q{SELECT state FROM segid.status WHERE tag = 'order_id'}), 'standby', 'the new standby shows the tags');

$first->stop;
$second->promote;
$_->works_on($second, 'the new primary, at version 1.1') for @shops;

$old_files->install('today');
$first->enable_streaming($second);
$first->start;
$second->safe_psql($_->database, 'ALTER EXTENSION segid UPDATE') for @shops;
$_->works_on($second, 'after the update') for @shops;

$second->wait_for_catchup($first);
$second->stop;
$first->promote;
$_->works_on($first, 'after switching back') for @shops;

done_testing();
