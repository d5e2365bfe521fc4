# Citus evaluates a call whole, but each argument of a bare COALESCE by itself.  So a planned default must be a call.

use strict;
use warnings;
use SegidTest;
use Test::More;

my $folder = scratch_dir();
my $library = "$folder/planned_default.so";
my $node = new_node('main');
my $s = session($node);

# conda's server was built where this header still existed.
write_file("$folder/xlocale.h", "#include <locale.h>\n");
runs($node, qw(cc -shared -fPIC -o), $library, '-idirafter', $folder, '-I', $node->config_data('--includedir-server'), 'test/t/cluster/planned_default.c');
$s->query(qq{CREATE FUNCTION planned_default(regclass) RETURNS text LANGUAGE c AS '$library'; SELECT segid_create('t'); CREATE SEQUENCE s});
is($s->query("BEGIN; CREATE TABLE t (id bigint DEFAULT $_); SELECT planned_default('t'); ROLLBACK"), 'call volatile batched', $_)
  for q{segid_next('t')}, q{segid_nextval('s')};

done_testing();
