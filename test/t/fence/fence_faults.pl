# A fence that cannot be trusted or written stops claims with a clear error, until it is mended.

use strict;
use warnings;
use Fcntl qw(:flock);
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

my $STEP = 10;
my $NEXT = q{SELECT segid_next('order_id')};
my $fence = scratch_dir() . '/fence';
mkdir $fence or die "could not make $fence: $!";

my $node = new_node('main', conf => "segid.fence_directory = '$fence'");
my $s = session($node);
my $ids = recorder();
$s->query("SELECT segid_create(tag, step => $STEP, max_step => $STEP) FROM unnest(ARRAY['order_id', 'other']) tag");
$ids->add(draw($s, 'order_id'));
my ($base) = map { s/[.]lock\z//r } glob "$fence/order_id-*.lock";
my $file = "$base.fence";
my $saved;

sub rewrite
{
	my ($edit) = @_;
	local $_ = $saved;
	$edit->();
	return write_file($file, $_);
}

sub put_back
{
	return write_file($file, $saved);
}

sub check_fault
{
	my ($name, $cause, $break, $mend) = @_;
	my $buffered = fill_buffer($s, 'order_id', $ids);

	$saved = slurp_file($file);
	$break->();
	is(drain($s, 'order_id', $ids), $buffered, "$name: only the buffered IDs are served");
	times_out($s, $NEXT, $cause, "$name: the error names the cause");
	$mend->();
	is_above($ids, draw($s, 'order_id'), "$name: claims resume once it is mended");
	return;
}

my $corrupt = qr/fence file "\Q$file\E" is truncated or corrupt/;

check_fault(
	'folder missing',
	qr/could not use fence directory "\Q$fence\E": No such file/,
	sub { rename $fence, "$fence.away" },
	sub { rename "$fence.away", $fence });
check_fault(
	'folder not mounted',
	qr/fence file "\Q$file\E" is missing/,
	sub { rename $fence, "$fence.away"; mkdir $fence },
	sub { rename $fence, "$fence.empty"; rename "$fence.away", $fence });
check_fault(
	'read-only',
	qr/could not create fence file .*Permission denied/,
	sub { chmod oct 500, $fence },
	sub { chmod oct 700, $fence });
check_fault(
	'unreadable',
	qr/could not read fence file .*Permission denied/,
	sub { chmod 0, $file },
	sub { chmod oct 600, $file });

# Every write to this device fails as on a full disk.
check_fault(
	'full',
	qr/could not write fence file .*No space left/,
	sub { symlink '/dev/full', "$base.new" },
	sub { is(slurp_file($file), $saved, 'a failed write leaves the file as it was'); unlink "$base.new" });

check_fault('empty', $corrupt, sub { truncate $file, 0 }, \&put_back);
check_fault('truncated', $corrupt, sub { truncate $file, length($saved) - 1 }, \&put_back);
check_fault('a digit changed', $corrupt, sub { rewrite(sub { s/max_id \K(\d)/$1 % 9 + 1/e }) }, \&put_back);
check_fault('bytes appended', $corrupt, sub { rewrite(sub { $_ .= "\0" x 10_000 }) }, \&put_back);
check_fault(
	'another tag\'s file',
	$corrupt,
	sub { draw($s, 'other'); write_file($file, slurp_file(glob "$fence/other-*.fence")) },
	\&put_back);
check_fault(
	'newer version',
	qr/has format version 2, and this segid reads up to 1/,
	sub { rewrite(sub { s/fence 1/fence 2/ }) },
	\&put_back);

open my $lock, '<', "$base.lock" or die "could not open $base.lock: $!";    ## no critic (RequireBriefOpen)
check_fault('locked', qr/could not lock fence file/, sub { flock $lock, LOCK_EX }, sub { close $lock });

fill_buffer($s, 'order_id', $ids);
write_file($file, 'garbage');
drain($s, 'order_id', $ids);
times_out($s, q{SELECT segid_advance('order_id', 0); SELECT segid_resume('order_id', nothing_lost => true)}, $corrupt,
	'neither an advance nor a resume overwrites a corrupt file');
like($s->query(q{SELECT state, last_error FROM segid.status JOIN segid.stats USING (tag) WHERE tag = 'order_id'}),
	qr/^failing\|$corrupt/, 'the views show the fault');
is($s->query("SELECT count(DISTINCT segid_next('other')) FROM generate_series(1, 5 * $STEP)"), 5 * $STEP, 'other tags keep claiming');
ok($node->log_contains(qr/segid could not raise the mark of tag "order_id": .*fence/), 'failures are logged');

my $mend = runbook('Mend the fence', '/mnt/fence/app' => $fence);
$mend->shell($node);
times_out($s, $NEXT, qr/is missing/, 'removing the file is not enough');
$mend->sql($s);
$mend->is_finished;
is_above($ids, draw($s, 'order_id'), 'the runbook replaces a lost file');

$ids->is_unique('no ID came twice');
done_testing();
