-- A tag leaps after a restore only if its defaults, columns and constraints can take large IDs.
SET client_min_messages = warning;
BEGIN;

CREATE DOMAIN below_a_billion AS bigint CHECK (VALUE < 1e9);
CREATE DOMAIN over_that AS below_a_billion;
CREATE DOMAIN positive AS bigint CHECK (VALUE > 0);
CREATE DOMAIN padded AS text DEFAULT lpad(segid_next('t')::text, 8, '0');
CREATE FUNCTION unknown(bigint) RETURNS text LANGUAGE sql RETURN right($1::text, 6);
SELECT segid_create('t'), segid_create('other'), segid_create_prefix('ord');

-- Returns what a restore would do to the tag while a table has this definition.
CREATE FUNCTION with_table(definition text, more text DEFAULT '') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	outcome text;
BEGIN
	EXECUTE replace('CREATE TABLE a ' || definition || ';' || more, '@', 'segid_next(''t'')');
	outcome := (SELECT after_restore FROM segid.status WHERE tag = 't');
	DROP TABLE IF EXISTS a, b CASCADE;
	RETURN outcome;
END
$$;

-- Each of these would refuse a large ID, or cut it short.
SELECT with_table('(id ' || c || ')'), c FROM (VALUES
	('real DEFAULT @'),
	('varchar(10) DEFAULT @'),
	('varchar(18) DEFAULT ''ORDER-'' || @'),
	('text DEFAULT @::varchar(10)'),
	('bigint DEFAULT @::integer'),
	('integer DEFAULT coalesce(NULL, @)'),
	('text DEFAULT ''INV-'' || lpad(@::text, 8, ''0'')'),
	('text DEFAULT to_char(@, ''FM000000'')'),
	('text DEFAULT unknown(@)'),
	('bigint DEFAULT @ * 1048576'),
	('bigint DEFAULT segid_scramble(@, ''0123456789abcdef'')'),
	('padded'),
	('over_that DEFAULT @'),
	('bigint DEFAULT @ CHECK (id BETWEEN 1 AND 99999999)'),
	('bigint DEFAULT @ CHECK (id IS NULL OR 1e9 > id)'),
	('bigint DEFAULT @, n integer, CHECK (n > 0 AND id <= 2^31)'),
	('text DEFAULT ''C'' || @ CHECK (id ~ ''^C[0-9]{1,6}$'')')
) v (c);

-- These would not.
SELECT with_table('(id ' || c || ')'), c FROM (VALUES
	('double precision DEFAULT @'),
	('varchar(32) DEFAULT ''ORDER-'' || @ CHECK (id <> '''')'),
	('text DEFAULT ''INV-'' || lpad(@::text, 19, ''0'')'),
	('text DEFAULT format(''C-%s'', @)'),
	('text DEFAULT segid_format(@, ''C-{id:6}'')'),
	('varchar(16) DEFAULT segid_public(''ord'', @)'),
	('text DEFAULT @ || lpad(segid_next(''other'')::text, 3)'),
	('bigint DEFAULT @ + 1000'),
	('positive DEFAULT @'),
	('bigint DEFAULT @ CHECK (id > 0 AND id < 2^53)'),
	('bigint DEFAULT @ CHECK (id IS NOT NULL AND 0 <= id AND id NOT IN (0, 1))'),
	('bigint DEFAULT @, parent bigint, CHECK (id <> parent AND parent < 10)')
) v (c);

SELECT length(segid_public('ord', 1)) = length(segid_public('ord', 9e18::bigint)) AS same_length;

-- Foreign keys and partitions lead to more columns. A temporary table outlasts no restore.
SELECT with_table(definition, more), what FROM (VALUES
	('a CHECK on a foreign key', '(id bigint PRIMARY KEY DEFAULT @)',
		'CREATE TABLE b (a bigint REFERENCES a CHECK (a < 1000))'),
	('a short foreign key', '(id text PRIMARY KEY DEFAULT ''ORDER-'' || @)',
		'CREATE TABLE b (a varchar(18) REFERENCES a)'),
	('ranges above', '(id bigint) PARTITION BY RANGE (id)',
		'CREATE TABLE b PARTITION OF a (id DEFAULT @) FOR VALUES FROM (1) TO (1000)'),
	('ranges below', '(id bigint DEFAULT @, n integer) PARTITION BY LIST (n)',
		'CREATE TABLE b (LIKE a) PARTITION BY RANGE (id); ALTER TABLE a ATTACH PARTITION b DEFAULT'),
	('a temporary table', '()', 'CREATE TEMP TABLE b (id integer DEFAULT @)')
) v (what, definition, more);

ROLLBACK;
