# The Python examples of docs/applications.md, run as one program, print what the page shows.

use strict;
use warnings;

use ClientTest qw(output sql new_database);
use Test::More;

my $page = output(qw(cat docs/applications.md));
my ($program, $shown) = ('', '');
while ($page =~ /^```python\n(.*?)^```\n\n```text\n(.*?)^```$/msg)
{
	$program .= $1;
	$shown .= $2;
}

local $ENV{PGDATABASE} = 'python_manual';
local $ENV{PYTHONPATH} = 'clients/python/src';
new_database('template_segid');
sql($page =~ /^```sql\n(.*?)^```$/ms);

like($shown, qr/\d/, 'the page has examples with output');
is(output($ENV{PYTHON}, '-c', $program =~ s/dbname=shop/dbname=$ENV{PGDATABASE}/gr) . "\n", $shown, 'and they print it');
done_testing();
