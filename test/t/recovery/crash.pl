# No ID comes again after a crash, even with synchronous_commit off, and a restart leaves a small gap.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $node = new_node('main', conf => <<~'CONF');
	synchronous_commit = off
	restart_after_crash = on
	autovacuum = off
	bgwriter_lru_maxpages = 0
	CONF

# Runs CODE and crashes.  The WAL writer is paused meanwhile, so every commit that did not flush is lost.
sub crash_after
{
	my ($code) = @_;
	my $s = session($node);

	$s->query('CHECKPOINT');
	my $writer = pause_wal_writer($s);
	$code->($s);
	return crash_and_recover($node, $writer);
}

my @caches = qw(statement backend none);
my %ids = map { $_ => recorder() } @caches, 'new';
my $native;

session($node)->query('CREATE TABLE canary (n int); CREATE SEQUENCE native;' . join '', map { "SELECT segid_create('$_', step => 7, cache => '$_');" } @caches);

crash_after(
	sub {
		my ($s) = @_;
		$ids{$_}->add(draw($s, $_, 100)) for @caches;
		$s->query('BEGIN');
		$ids{$_}->add(draw($s, $_, 100)) for @caches;
	});

crash_after(
	sub {
		my ($s) = @_;
		$ids{$_}->add(draw($s, $_, 100)) for @caches;
		$s->query(q{SELECT segid_advance('none', 1000000)});
	});

crash_after(
	sub {
		my ($s) = @_;
		$s->query(q{BEGIN; SELECT segid_create('new')});
		$ids{new}->add(draw($s, 'new', 100));
		$s->query('COMMIT; INSERT INTO canary VALUES (1)');
		$native = $s->query(q{BEGIN; SELECT nextval('native')});
	});

my $s = session($node);
is($s->query('SELECT count(*) FROM canary'), 0, 'the crash loses an ordinary commit');
is($s->query(q{SELECT nextval('native')}), $native, 'and a native sequence repeats');
cmp_ok($s->query(q{SELECT segid_next('none')}), '>', 1_000_000, 'an advance survives');
for my $tag (sort keys %ids)
{
	$ids{$tag}->add(draw($s, $tag, 100));
	$ids{$tag}->is_unique("no ID of tag $tag came twice");
}

$s->query(q{SELECT segid_create('gap', step => 2000)});
is($s->query(q{SELECT max(segid_next('gap')) FROM generate_series(1, 27)}), 27, 'a new tag starts at 1');
$s->quit;
$node->restart;
my $gap = session($node)->query(q{SELECT segid_next('gap')}) - 28;
ok($gap >= 0 && $gap <= 2 * 2000, "a restart skips at most two segments ($gap IDs)");

done_testing();
