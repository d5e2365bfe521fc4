# segid_metrics() and a real exporter give the same valid metrics, and the rules and dashboard use no others.
#
# Needs Debian programs: promtool:prometheus prometheus-postgres-exporter

use strict;
use warnings;
use HTTP::Tiny;
use IPC::Run;
use JSON::PP;
use List::Util qw(uniq);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SegidTest;
use Test::More;

for my $program (qw(promtool prometheus-postgres-exporter))
{
	needs($program, scalar grep { -x "$_/$program" } split /:/, $ENV{PATH});
}

my $node = new_node('main');
my $s = session($node);

sub promtool_ok
{
	my ($arguments, $input, $name) = @_;
	my $output;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok(IPC::Run::run([ 'promtool', @$arguments ], '<', \$input, '>&', \$output), $name) || diag($output);
}

# The segid samples of a page, keyed by name and sorted labels, and its HELP and TYPE lines.
sub parse
{
	my ($page) = @_;
	my %samples;

	while ($page =~ /^(segid_\w+)\{(.*)\} (\S+)$/mg)
	{
		my ($name, $labels, $value) = ($1, $2, $3);
		my @labels = sort grep { !/^server=/ } $labels =~ /(\w+="(?:[^"\\]|\\.)*")/g;

		# The exporter has doubles, and NaN for a null.
		$samples{ join ' ', $name, @labels } = sprintf '%.15g', $value if $value ne 'NaN';
	}
	return (\%samples, [ sort $page =~ /^(# \w+ segid_.*)$/mg ]);
}

sub metrics
{
	my ($session) = @_;
	return $session->query('SELECT segid_metrics()');
}

promtool_ok([qw(check metrics)], metrics($s), 'metrics with no tag are valid');

$s->query(<<~'SQL');
	CREATE ROLE watcher LOGIN IN ROLE pg_monitor;
	SELECT segid_create(tag) FROM unnest(ARRAY['a"b', 'a\"b', 'a\', 'a\n', '} 1 # {x="', '%s %1$s', '订单😀', repeat('"', 255)]) tag;
	SELECT segid_create('order', max_step => 1000), segid_create_snowflake('flake', node_bits => 0);
	CREATE TABLE orders (id integer DEFAULT segid_next('order'));
	CREATE TABLE typos (a bigint DEFAULT segid_next(E'line\nbreak'), b bigint DEFAULT segid_next(''));
	ALTER TABLE segid.tags ENABLE TRIGGER guard;
	ALTER TABLE segid.grants ENABLE TRIGGER guard;
	INSERT INTO orders SELECT FROM generate_series(1, 42);
	CREATE SEQUENCE "Served" AS integer; CREATE SEQUENCE plain;
	SELECT segid_nextval('"Served"'), segid_horizon('order');
	SQL

my $page = metrics(session($node, user => 'watcher'));
my ($samples, $headers) = parse($page);
promtool_ok([qw(check metrics)], $page, 'and so are those of any tag name');
is(scalar(grep { /^segid_tag_info / } keys %$samples), 10, 'no two tags share a label');
is($samples->{"segid_$_->[0] datname=\"postgres\" tag=\"order\""}, $_->[1], "segid_$_->[0]")
  for [ ids_issued_total => 42 ], [ claims_total => 1 ], [ mark => 1000 ], [ buffered_ids => 958 ], [ ids_left => 2**31 - 1 - 42 ];
is($samples->{'segid_health_problems code="guard_disabled" datname="postgres" severity="warning" tag=""'},
	2, 'problems with the same labels are counted');

my ($bounded) = parse($s->query('SELECT segid_metrics(2)'));
promtool_ok([qw(check metrics)], $s->query('SELECT segid_metrics(0)'), 'metrics with no tag of their own are valid');
is_deeply([ sort(uniq(map { / tag="(.+)"/ } keys %$bounded)) ], [ 'line\\nbreak', 'order' ], 'max_tags keeps the unhealthy tags, and then the busiest');
is($bounded->{'segid_tag_info datname="postgres" mode="segment" state="idle" tag=""'}, 8, 'and counts the rest');
is((parse($s->query('SELECT segid_metrics(1)')))[0]{'segid_ids_issued_total datname="postgres" tag=""'}, 42, 'with their totals');
fails_with($s, 'SELECT segid_metrics(-1)', '22023', 'a negative max_tags is refused');

$s->query(q{CREATE DATABASE "by""tes" TEMPLATE template0 ENCODING 'SQL_ASCII'});
my $bytes = session($node, db => 'by"tes');
$bytes->query(q{CREATE SCHEMA "100% odd"; CREATE EXTENSION segid SCHEMA "100% odd"; SELECT "100% odd".segid_create(E'caf\xe9')});
promtool_ok([qw(check metrics)], $bytes->query('SELECT "100% odd".segid_metrics()'), 'a name that is not UTF-8 is escaped');

my $address = '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port();
my $exporter = do {
	local $ENV{DATA_SOURCE_NAME} = $node->connstr('postgres') . ' user=watcher sslmode=disable';
	IPC::Run::start(
		[
			'prometheus-postgres-exporter', "--web.listen-address=$address", '--extend.query-path=monitoring/queries.yaml',
			'--disable-default-metrics', '--disable-settings-metrics', '--no-collector.bgwriter'
		]);
};
END { local $? = 0; $exporter->kill_kill if $exporter }

my $http = HTTP::Tiny->new(proxy => undef, http_proxy => undef, https_proxy => undef);
my $scrape = sub { return $http->get("http://$address/metrics") };
my $scraped = poll('the exporter', sub { my $response = $scrape->(); $response->{status} != 599 && $response })->{content};
my ($exported, $exported_headers) = parse($scraped);

like($scraped, qr/^pg_exporter_last_scrape_error 0$/m, 'the exporter runs every query as pg_monitor');
is_deeply($exported_headers, $headers, 'its names, types and help are those of segid_metrics()');

# This one moves with the clock.
$_->{'segid_used_ratio datname="postgres" tag="flake"'} &&= 'some' for $samples, $exported;
is_deeply($exported, $samples, 'and so are its labels and values');

my $rules = slurp_file('monitoring/alerts.yaml');
my $dashboard = decode_json(slurp_file('monitoring/dashboard.json'));
my @panels = map { $_->{expr} } map { @{ $_->{targets} } } @{ $dashboard->{panels} };
my @variables = map { $_->{query} } @{ $dashboard->{templating}{list} };
for my $name (uniq(join(' ', $rules, @panels, @variables) =~ /\b(segid_\w+)/g))
{
	ok(scalar(grep { /^$name / } keys %$exported), "$name is exported");
}

my $as_rules = scratch_dir() . '/panels.json';
my @records = map { { record => 'panel', expr => s/\$__rate_interval/5m/gr } } @panels;
append_to_file($as_rules, encode_json({ groups => [ { name => 'panels', rules => \@records } ] }));
promtool_ok([ qw(check rules --lint=none), $as_rules ], '', 'the panels are valid PromQL');
promtool_ok([qw(test rules monitoring/alerts_test.yaml)], '', 'the alerts pass their tests');
is_deeply(
	[ sort(uniq(slurp_file('monitoring/alerts_test.yaml') =~ /alertname: (\w+)/g)) ],
	[ sort $rules =~ /alert: (\w+)/g ],
	'which cover every alert');

$s->query('BEGIN; LOCK segid.marks');
like(metrics(session($node)), qr/^segid_health_problems\{.*catalog_locked/m, 'a locked catalog is reported, not waited for');
like($scrape->()->{content}, qr/^segid_health_problems\{.*catalog_locked/m, 'by the exporter too');

done_testing();
