# Frameworks and tools keep their habits after segid_attach.

use strict;
use warnings;

use ClientTest qw(attempt output sql new_database);
use Test::More;

chdir 'test/clients/attached' or die "chdir: $!";
my $SERVED = q{SELECT count(*) FROM segid.sequences WHERE attached};

# in_database(NAME, SQL, CODE)
sub in_database
{
	my ($name, $schema, $code) = @_;
	local $ENV{PGDATABASE} = "attached_$name";

	new_database('template_segid');
	sql($schema) if $schema;
	$code->();
	return cmp_ok(sql($SERVED), '>', 0, "$name: through segid");
}

in_database(
	django => undef,
	sub {
		local $ENV{DJANGO_SETTINGS_MODULE} = 'settings';
		my @manage = ($ENV{CURRENT_PYTHON}, qw(-m django));

		output(@manage, qw(migrate store 0001));
		my $before = output(qw(pg_dump --schema-only --table=store_order)) =~ s/^\\.*//mgr;
		output(@manage, qw(migrate store 0002));
		output(@manage, qw(migrate store 0001));
		is(output(qw(pg_dump --schema-only --table=store_order)) =~ s/^\\.*//mgr, $before, 'django: migrating back restores the identity column');
		output(@manage, 'migrate');
		is(output(@manage, qw(makemigrations --check --dry-run)), 'No changes detected', 'django: no schema change to make');
		unlike(output(@manage, qw(inspectdb store_order)), qr/IntegerField/, 'django: the key still reads as automatic');
		output(@manage, qw(loaddata orders));
		is(sql(q{INSERT INTO store_order (item) VALUES ('') RETURNING id}), '5000000001', 'django: BigAutoField lifts the limit, and loaddata moves the sequence');

		my $run = attempt(@manage, qw(test --no-input));
		like("$run->{status}: $run->{stderr}", qr/\A0: .*Ran 3 tests.*^OK$/ms, 'django: fixtures and reset_sequences');
	});

in_database(
	sqlalchemy => undef,
	sub { is(output($ENV{CURRENT_PYTHON}, 'with_sqlalchemy.py'), "[]\n1 2 3", 'sqlalchemy: Alembic sees no change, and IDs are read back') });

in_database(
	activerecord => undef,
	sub { is(output(qw(/usr/bin/ruby with_activerecord.rb)), "1\n71\n901\n1", 'activerecord: set_pk_sequence!, fixtures, and a schema dump') });

in_database(
	hibernate => 'CREATE TABLE orders (id bigserial PRIMARY KEY, item text); CREATE TABLE pooled (id bigserial PRIMARY KEY);'
	  . 'CREATE TABLE pooled_lo (id bigserial PRIMARY KEY);'
	  . 'ALTER SEQUENCE pooled_id_seq INCREMENT 50; ALTER SEQUENCE pooled_lo_id_seq INCREMENT 50; SELECT segid_attach()',
	sub {
		my $jars = join ':', map { "/usr/share/java/$_.jar" } qw(hibernate3 hibernate-commons-annotations postgresql dom4j antlr javassist
		  commons-collections3 slf4j-api slf4j-nop geronimo-jta-1.2-spec geronimo-jpa_2.0_spec);

		is(output('java', '-cp', $jars, 'WithHibernate.java', "jdbc:postgresql://127.0.0.1:$ENV{PGPORT}/$ENV{PGDATABASE}?user=$ENV{PGUSER}"),
			"YES\n1\n2\n301\n600", 'hibernate: IS_AUTOINCREMENT, generated keys, validation, and pooled generators beside the default');
	});

in_database(
	prisma => 'CREATE TABLE orders (id serial PRIMARY KEY, item text NOT NULL); SELECT segid_attach()',
	sub {
		# Generating needs no engine, and nothing may be fetched or reported.
		local @ENV{qw(PRISMA_SCHEMA_ENGINE_BINARY CHECKPOINT_DISABLE)} = qw(/bin/false 1);

		symlink $ENV{NODE_PATH}, 'node_modules' or die "symlink: $!";
		output(qw(node node_modules/prisma/build/index.js generate --no-hints --schema=schema.prisma));
		is(output(qw(node with_prisma.js)), '1 2 3', "prisma: its client reads IDs back");
	});

in_database(
	psql => 'CREATE SCHEMA tenant; CREATE TABLE tenant.orders (id bigserial); SELECT segid_attach(); INSERT INTO tenant.orders DEFAULT VALUES',
	sub {
		my $INSERT = 'INSERT INTO tenant.orders DEFAULT VALUES RETURNING id';

		for my $option (qw(--schema-only --table=tenant.orders --schema=tenant))
		{
			local $ENV{PGDATABASE} = 'attached_copy';
			new_database('template_segid');
			sql('CREATE SCHEMA tenant') if $option =~ /table/;
			output(qw(sh -ec), 'pg_dump "$1" attached_psql | psql -Xq -v ON_ERROR_STOP=1', 'sh', $option);
			cmp_ok(sql($INSERT), $option =~ /only/ ? '==' : '>', 1, "pg_dump $option carries the sequence");
			sql('DROP DATABASE attached_copy', 'postgres');
		}

		sql('CREATE ROLE writer IN ROLE pg_write_all_data, pg_read_all_data; CREATE ROLE clerk; CREATE ROLE heir; GRANT ALL ON SCHEMA tenant TO clerk, heir;
			ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO clerk; ALTER DEFAULT PRIVILEGES GRANT USAGE ON SEQUENCES TO clerk;
			CREATE TABLE tenant.later (id serial); SELECT segid_attach()');
		is(sql("SET ROLE writer; $INSERT"), '2', 'pg_write_all_data may insert');
		is(sql('SET ROLE clerk; INSERT INTO tenant.later DEFAULT VALUES RETURNING id'), '1', 'default privileges apply');
		is(sql("ALTER TABLE tenant.orders OWNER TO clerk; REASSIGN OWNED BY clerk TO heir; SET ROLE heir; $INSERT"), '3', 'REASSIGN OWNED moves the sequence');
		is(sql('ALTER TABLE tenant.orders RENAME TO sales; INSERT INTO tenant.sales DEFAULT VALUES RETURNING id'), '4', 'a rename changes nothing');
		is(sql("DROP SCHEMA tenant CASCADE; SELECT count(*) FROM segid.sequences"), '0', 'dropping the schema leaves nothing');
		sql('CREATE TABLE kept (id serial); SELECT segid_attach()');
	});

done_testing();
