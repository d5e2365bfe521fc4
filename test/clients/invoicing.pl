# The invoicing example of docs/counters.md, through Django and ActiveRecord.

use strict;
use warnings;

use ClientTest qw(output sql new_database);
use Test::More;

my $manual = output(qw(cat docs/counters.md));
my ($schema) = $manual =~ /^```sql\n(.*?)^```$/ms;
my %clients = (python => [ $ENV{PYTHON}, 'test/clients/invoicing/with_django.py' ], ruby => [ '/usr/bin/ruby', 'test/clients/invoicing/with_activerecord.rb' ]);

for my $language (sort keys %clients)
{
	local @ENV{qw(PGUSER PGDATABASE)} = ('app', "invoicing_$language");
	my ($recipe) = $manual =~ /^```$language\n(.*?)^```$/ms;

	new_database('template_segid');
	sql($schema);
	cmp_ok(index(output('cat', $clients{$language}[1]), $recipe), '>', 0, "$language: the manual's recipe is the code that runs");
	is_deeply(
		[ split /\n/, output(@{ $clients{$language} }) ],
		[ 'INV-2027-000001', 'CN-2027-000001', 'INV-2027-000002', 'kept INV-2027-000001', 'early INV-2027-000003', 'refused', 'INV-2027-000003' ],
		"$language: posting, a stale object, a rollback and a change of year");
	is(sql(q{SELECT count(*) FROM segid_gaps('invoices', 'number')}), '0', "$language: no gap");
}
done_testing();
