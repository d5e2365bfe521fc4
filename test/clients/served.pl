# Under segid.serve_sequences, schema tools see no change to make, and loaders reset sequences.

use strict;
use warnings;

use ClientTest qw(output sql with_setting is_served);
use Test::More;

chdir 'test/clients/served' or die "chdir: $!";

# The tools that the manual sends to the setting do see this change.
my $ATTACH = q{SELECT segid_attach('orders')};
my $RENAME = 'ALTER TABLE orders RENAME item TO article';

# CREATE makes the table orders and returns the IDs of three new rows.  CHANGES returns what the
# tool would change.  VISIBLE is SQL whose effect it must see, which shows that it does look.
sub sees_no_change
{
	my ($tool, %step) = @_;

	with_setting(
		$tool => sub {
			is($step{create}->(), '1 2 3', "$tool: IDs are read back");
			is_served(3, $tool);
			is($step{changes}->(), q{}, "$tool: no change to make");
			sql($step{visible});
			like($step{changes}->(), qr/orders|item/, "$tool: it does see $step{visible}");
		});
}

# The steps of a program that takes "create" or "changes".
sub steps_of
{
	my @program = @_;
	return (create => sub { output(@program, 'create') }, changes => sub { output(@program, 'changes') });
}

# The lines that only one of two texts has, apart from comments and indentation.
sub differing_lines
{
	my @texts = @_;
	my %count;

	for my $side (0, 1)
	{
		$count{$_} += $side ? 1 : -1 for grep { /\A[^#]/ } map { s/\A\s+//r } split /\n/, $texts[$side];
	}
	return join "\n", grep { $count{$_} } sort keys %count;
}

sees_no_change(typeorm => steps_of(qw(node with_typeorm.js)), visible => $ATTACH);
sees_no_change(mikroorm => steps_of(qw(node with_mikroorm.js)), visible => $ATTACH);
sees_no_change(doctrine => steps_of(qw(php with_doctrine.php)), visible => $ATTACH);
sees_no_change(alembic => steps_of($ENV{CURRENT_PYTHON}, 'with_alembic.py'), visible => $RENAME);

with_setting(
	mikroorm_default => sub {
		output(qw(node with_mikroorm.js create));
		is_served(3, 'mikroorm');
		my $changes = output(qw(node with_mikroorm.js default-changes));
		unlike($changes, qr/orders/, "mikroorm: without the manual's line, it still leaves the user's table alone");
		like($changes, qr/drop table .*"segid"/, "mikroorm: but it would drop segid's");
	});

my @push = ('node', "$ENV{NODE_PATH}/drizzle-kit/bin.cjs", qw(push --verbose --force --config=drizzle.config.js));
sees_no_change(
	'drizzle',
	create => sub { output(@push); output(qw(node with_drizzle.js)) },
	changes => sub { output(@push) =~ s/.*No changes detected\s*\z//sr },
	visible => $ATTACH);

my @rails = qw(/usr/bin/ruby with_activerecord.rb);
sees_no_change(
	'activerecord',
	create => sub { output(@rails, 'create') },
	changes => sub { differing_lines(output(qw(cat schema.rb)), output(@rails, 'dump')) },
	visible => $ATTACH);

# makemigrations compares the models only with the migrations. inspectdb is what reads the table.
local $ENV{DJANGO_SETTINGS_MODULE} = 'settings';
my @manage = ($ENV{CURRENT_PYTHON}, qw(-m django));
sees_no_change(
	'django',
	create => sub {
		output(@manage, qw(makemigrations shelf));
		output(@manage, 'migrate');
		output(@manage, qw(shell --verbosity=0 --command),
			'from shelf.models import Order; print(*(Order.objects.create(item=item).id for item in "abc"))');
	},
	changes => sub {
		output(@manage, qw(makemigrations --check --dry-run));
		my $found = output(@manage, qw(inspectdb orders)) =~ s/^ +managed = False\n//mr;
		differing_lines(output(qw(cat shelf/models.py)), $found =~ s/class Orders/class Order/r =~ tr/'/"/r);
	},
	visible => $RENAME);

with_setting(
	pgloader => sub {
		my $INSERT = q{INSERT INTO orders (item) VALUES ('rice') RETURNING id};

		output($ENV{CURRENT_PYTHON}, '-c', 'import sqlite3, sys; sqlite3.connect("orders.sqlite").executescript(sys.argv[1])',
			q{CREATE TABLE orders (id integer PRIMARY KEY AUTOINCREMENT, item text); INSERT INTO orders VALUES (7, 'tea'), (500, 'salt')});
		sql('CREATE TABLE orders (id bigserial PRIMARY KEY, item text)');
		sql($INSERT);
		is_served(1, 'pgloader, before the load');
		output(qw(pgloader --on-error-stop --root-dir), "$ENV{TMPDIR}/pgloader/", 'orders.load');
		sql($INSERT);
		is(sql(q{SELECT string_agg(id::text, ' ' ORDER BY id) FROM orders}), '1 7 500 501', 'pgloader: the next ID follows the loaded rows');
		is_served(2, 'pgloader, after the load');
	});

done_testing();
