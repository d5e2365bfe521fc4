# A fence file goes only when the transaction that forgets it has committed. A fence in the data
# directory is reported.

use strict;
use warnings;
use Cwd qw(abs_path);
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $fence = scratch_dir();
my $node = new_node('main', conf => "segid.fence_directory = '$fence'");
my $s = session($node);
my $FORGET = q{SELECT FROM segid_drop('t'); SELECT FROM segid_forget('t')};
my $AGAIN = q{SELECT FROM segid_create('t', step => 10); SELECT segid_next('t')};

sub fenced_at
{
	my ($file) = glob "$fence/t-*.fence";
	return $file ? (slurp_file($file) =~ /^max_id (\d+)/m)[0] : 'no file';
}

$s->query(q{SELECT segid_create('t'); SELECT segid_next('t')});
for my $sql ("BEGIN; $FORGET; ROLLBACK", "BEGIN; SAVEPOINT a; $FORGET; ROLLBACK TO a; COMMIT", "BEGIN; $FORGET; $AGAIN; ROLLBACK",
	"BEGIN; $FORGET; PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'")
{
	$s->query($sql);
	is(fenced_at(), 1000, "the file outlasts $sql");
}
is(problems($s), '', 'and the tag is sound');

is($s->query("BEGIN; $FORGET; $AGAIN; COMMIT"), 1, 'a tag that is made again in that transaction starts over');
is(fenced_at(), 10, 'and so does its file');
$s->query("BEGIN; $FORGET");
is(fenced_at(), 10, 'the file stays until the commit');
$s->query('COMMIT');
is(fenced_at(), 'no file', 'and goes then');

my $data = abs_path($node->data_dir);
mkdir "$data/inside";
symlink "$data/inside", "$fence/link";
for my $path ($data, "$data/inside/", "$data/base/../inside", "$fence/link")
{
	$s->query("SET segid.fence_directory = '$path'");
	is(problems($s), 'fence_inside_data|critical|', 'a fence is reported in ' . $path =~ s/\Q$data\E/DATA/r =~ s/\Q$fence\E/OUTSIDE/r);
}

done_testing();
