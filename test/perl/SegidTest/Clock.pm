# A wall clock that stands still until the test sets it, for the servers started on it.
# A test that uses it needs the Debian package libfaketime.

package SegidTest::Clock;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use POSIX qw(strftime);
use PostgreSQL::Test::Utils;
use SegidTest::Nodes qw(needs);
use SegidTest::Queries qw(poll);

our @EXPORT_OK = qw(set_clock move_clock clock_ms start_on_clock waits_for_clock);

my ($library) = glob '/usr/lib{,64}/{*/,}faketime/libfaketime.so.[1]';
needs('libfaketime', $library);

my ($file, $now_ms);

# set_clock(MILLISECONDS since 1970)
sub set_clock
{
	($now_ms) = @_;
	$file //= PostgreSQL::Test::Utils::tempdir() . '/clock';

	# The middle of the millisecond, since libfaketime reads the fraction as floating point.
	append_to_file("$file.new", strftime('%Y-%m-%d %H:%M:%S', gmtime int($now_ms / 1000)) . sprintf ".%03d5\n", $now_ms % 1000);
	rename "$file.new", $file or croak "could not write $file: $!";
	return;
}

# move_clock(MILLISECONDS): back, if negative.
sub move_clock
{
	my ($ms) = @_;
	return set_clock($now_ms + $ms);
}

sub clock_ms
{
	return $now_ms;
}

# start_on_clock(NODE), after set_clock.
sub start_on_clock
{
	my ($node) = @_;

	local @ENV{qw(LD_PRELOAD FAKETIME_TIMESTAMP_FILE FAKETIME_NO_CACHE FAKETIME_DONT_FAKE_MONOTONIC NO_FAKE_STAT TZ)} =
	  ($library, $file, 1, 1, 1, 'UTC');
	$node->start;
	return $node;
}

# waits_for_clock(WATCHER, SESSION): whether what SESSION has started comes to wait for the clock, rather than end.
sub waits_for_clock
{
	my ($watcher, $session) = @_;

	# Before 17, an extension's wait events have no names.
	my $waiting = q{SELECT wait_event_type = 'Extension' AND wait_event <> 'SegidClaim' FROM pg_stat_activity WHERE pid = } . $session->pid;

	poll('a wait or an answer', sub { $session->is_done || $watcher->query($waiting) eq 't' });
	return !$session->is_done;
}

1;
