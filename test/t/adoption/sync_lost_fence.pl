# segid_sync, segid_import and segid_adopt have nobody's word for a mark, so they must not replace a missing fence.

use strict;
use warnings;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $node = new_node('main');
my $folder = scratch_dir();
my $ids = recorder();
my $draw = q{SELECT segid_next('t') FROM generate_series(1, 5000)};
my $SYNC = 'SELECT action, detail FROM segid_sync()';

mkdir "$folder/$_" or BAIL_OUT("mkdir: $!") for qw(fence unmounted);
$node->safe_psql('postgres', "ALTER DATABASE postgres SET segid.fence_directory = '$folder/fence'");
$node->safe_psql('postgres', q{SELECT segid_create('t'); CREATE TABLE t (id bigint DEFAULT segid_next('t'))});
$ids->add($node->safe_psql('postgres', q{SELECT segid_next('t')}));
runs($node, 'pg_dump', '--file', "$folder/dump.sql", $node->connstr('postgres'));
$ids->add($node->safe_psql('postgres', $draw));

$node->safe_psql('postgres', "CREATE DATABASE copy; ALTER DATABASE copy SET segid.fence_directory = '$folder/unmounted'");
$node->safe_psql('copy', slurp_file("$folder/dump.sql"));
my $s = session($node, db => 'copy');
$s->query(
	q{INSERT INTO t VALUES (3001); CREATE TABLE other (id bigint); INSERT INTO other VALUES (3001);
	CREATE VIEW leaf AS SELECT 't' AS biz_tag, 3001 AS max_id, 1 AS step});

like($s->try_query($SYNC)->{stdout}, qr/^skipped\|It is without its fence file/, 'segid_sync skips the tag');
fails_with($s, $_, '55000', qr/without its fence file/, "refused: $_") for q{SELECT segid_import('leaf')}, q{SELECT segid_adopt('other', 'id', 't')};
$s->query(q{SELECT segid_drop('t', force => true)});
like($s->query(q{SELECT action, detail FROM segid_import('leaf')}), qr/^created\|Its old mark is without/, 'a dropped tag is created, with a word of it');
is_deeply([ glob "$folder/unmounted/*.fence" ], [], 'none of them wrote a fence');

rename "$folder/unmounted", "$folder/old" or BAIL_OUT("rename: $!");
rename "$folder/fence", "$folder/unmounted" or BAIL_OUT("rename: $!");
$s->query('INSERT INTO t VALUES (3500)');
like($s->query($SYNC), qr/^advanced/, 'with the folder back, segid_sync goes ahead');
$ids->add($s->query($draw));
$ids->is_unique('no ID came twice');

# The backend's setting is what these functions see.
$s->query(q{SET segid.fence_directory = ''; INSERT INTO t VALUES (9000000)});
like($s->try_query($SYNC)->{stdout}, qr/^skipped\|It is without/, 'nor does it drop the fence when the setting is gone');

done_testing();
