# The manual's test vectors, segid and an independent FF1 agree on public IDs.

use strict;
use warnings;

use ClientTest qw(output sql new_database);
use Test::More;

my @java = qw(java -cp /usr/share/java/bcprov.jar test/clients/PublicIds.java);
my $page = output(qw(cat docs/public-ids.md));
my ($key) = $page =~ /`([0-9a-f]{64})`/;
my @vectors = map { [ split / [|] / ] } map { tr/`//dr } $page =~ /^[|] ((?:16|24|32) [|] .*) [|]$/mg;

cmp_ok(scalar @vectors, '>=', 5, 'the manual has vectors');
is(output(@java, map { (substr($key, 0, 2 * $_->[0]), @{$_}[ 1, 2 ]) } @vectors), join("\n", map { $_->[3] } @vectors), 'Bouncy Castle gives them too');

local $ENV{PGDATABASE} = 'public_vectors';
new_database('template_segid');
sql(q{SELECT segid_create_prefix(repeat('p', g), substr(sha256(int4send(g)), 1, 16 + g % 3 * 8)) FROM generate_series(1, 32) g});
my @rows = map { [ split /[|]/ ] } split /\n/, sql(q{SELECT encode(key, 'hex'), prefix, id, segid_public(prefix, id)
	FROM segid.prefix_keys, generate_series(0, 62, 2) bits, LATERAL (SELECT 9223372036854775807 / (length(prefix) + bits / 2) >> bits) i (id)});
is(scalar @rows, 1024, 'segid has made IDs with prefixes and keys of every length');
is(output(@java, map { @{$_}[ 0 .. 2 ] } @rows), join("\n", map { $_->[3] } @rows), 'and they are the same');

done_testing();
