-- What the repeaters of Soak/Features.pm run, and the objects that it needs. A check reports a
-- violation by raising an error. All that the checks remember is in the database, so it goes back
-- with the rows in a restore.

CREATE FUNCTION require(holds boolean, violation text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	IF holds IS NOT TRUE THEN
		RAISE '%', violation;
	END IF;
END $$;

-- Parallel plans. The filter's cost is what makes the planner choose one.

CREATE TABLE numbers WITH (parallel_workers = 1) AS SELECT generate_series(1, 5000) AS n;
ANALYZE numbers;
CREATE FUNCTION at_most(integer, integer) RETURNS boolean
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE COST 2000 AS 'int4le';
CREATE FUNCTION first_numbers(last integer) RETURNS SETOF numbers
LANGUAGE sql STABLE PARALLEL SAFE AS 'SELECT * FROM numbers WHERE at_most(n, last)';

-- Pollers. Each deletes what it has read, so a row that is still below its position was missed.

CREATE TABLE pollers (
	name text PRIMARY KEY, waits boolean, last_seen bigint DEFAULT 0, delivered bigint DEFAULT 0);

-- "bound" is an expression, so that a horizon is taken by the statement that reads.
CREATE PROCEDURE read_rows(source text, bound text) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format(
		'WITH span AS (SELECT last_seen AS low, %s AS high FROM pollers WHERE name = $1),
		read AS (
			DELETE FROM %I WHERE id > (SELECT low FROM span) AND id <= (SELECT high FROM span)
			RETURNING id)
		UPDATE pollers SET last_seen = high, delivered = delivered + (SELECT count(*) FROM read)
		FROM span WHERE name = $1 AND high > low', bound, source || '_rows') USING source;
END $$;

-- The control has no horizon, and reads up to the highest ID that it sees.
CREATE PROCEDURE poll() LANGUAGE plpgsql AS $$
DECLARE
	source text;
BEGIN
	FOREACH source IN ARRAY ARRAY(SELECT name FROM pollers WHERE NOT waits) LOOP
		CALL read_rows(source, CASE source
			WHEN 'control' THEN '(SELECT max(id) FROM control_rows)' ELSE 'segid_horizon($1)' END);
		COMMIT;
	END LOOP;
END $$;

-- Counts the rows that a poller has missed, or with "unread" those that it has yet to read.
CREATE FUNCTION rows_left(source text, unread boolean = false) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
	found_rows bigint;
BEGIN
	EXECUTE format(
		'SELECT count(*) FROM %I WHERE id %s (SELECT last_seen FROM pollers WHERE name = $1)',
		source || '_rows', CASE WHEN unread THEN '>' ELSE '<=' END) INTO found_rows USING source;
	RETURN found_rows;
END $$;

CREATE PROCEDURE check_pollers() LANGUAGE plpgsql AS $$
BEGIN
	PERFORM require(rows_left(name) = 0, format('the poller of %s has missed a row', name))
	FROM pollers WHERE name <> 'control';
END $$;

-- Writers that need no guard, since they draw in the transaction that stores.

SELECT segid_create('tidy');
CREATE SEQUENCE tidy_served;
CREATE TABLE tidy_rows (id bigint PRIMARY KEY DEFAULT segid_next('tidy'));
CREATE TABLE tidy_served_rows (id bigint PRIMARY KEY DEFAULT nextval('tidy_served'));

CREATE PROCEDURE write_tidily() LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO tidy_rows DEFAULT VALUES;
	INSERT INTO tidy_served_rows DEFAULT VALUES;
	PERFORM pg_sleep(random() * 0.03);
END $$;

-- A writer that segid does not serve, and that stores a value in a later transaction.

CREATE SEQUENCE unserved;
CREATE TABLE unserved_rows (id bigint PRIMARY KEY DEFAULT nextval('unserved'));

CREATE PROCEDURE write_unserved() LANGUAGE plpgsql AS $$
DECLARE
	early bigint := nextval('unserved');
BEGIN
	INSERT INTO unserved_rows DEFAULT VALUES;
	COMMIT;
	PERFORM pg_sleep(random() * 0.2);
	INSERT INTO unserved_rows VALUES (early);
END $$;

-- Gapless columns. Invoices are numbered at the commit that posts them. Receipts are numbered as
-- they are written, and ON CONFLICT discards many of them.

ALTER TABLE invoice_rows
	ADD tenant integer DEFAULT random() * 4, ADD posted boolean DEFAULT random() < 0.5,
	ADD number bigint, ADD UNIQUE (tenant, number);
CREATE TABLE receipt_rows (
	reference integer, tenant integer, posted boolean, number bigint,
	PRIMARY KEY (tenant, reference), UNIQUE (tenant, number));
SELECT segid_create_counter(name || '_number', gapless => true),
	segid_number_column((name || '_rows')::regclass, 'number', name || '_number',
		scope_columns => '{tenant}', when_column => 'posted', at_commit => name = 'invoice')
FROM unnest('{invoice,receipt}'::text[]) name;

-- Deletes a few drafts and posts others. Some of that is rolled back.
CREATE PROCEDURE post_invoices() LANGUAGE plpgsql AS $$
DECLARE
	drafts bigint[] := ARRAY(
		SELECT id FROM invoice_rows WHERE NOT posted LIMIT 50 FOR UPDATE SKIP LOCKED);
BEGIN
	DELETE FROM invoice_rows WHERE id = ANY (drafts) AND random() < 0.2;
	UPDATE invoice_rows SET posted = true WHERE id = ANY (drafts);
	IF random() < 0.2 THEN
		ROLLBACK;
	END IF;
END $$;

-- Two writers share each tenant's numbers. Each has references of its own, and locks one row at
-- most, so that nothing deadlocks.
CREATE PROCEDURE write_receipts(writer integer) LANGUAGE plpgsql AS $$
DECLARE
	payer integer := random();
BEGIN
	INSERT INTO receipt_rows
	SELECT writer * 100 + random() * 60, payer, random() < 0.7 FROM generate_series(1, 8)
	ON CONFLICT (tenant, reference) DO NOTHING;
	IF random() < 0.2 THEN
		ROLLBACK;
	END IF;
	COMMIT;
	INSERT INTO receipt_rows VALUES (writer * 100 + random() * 60, payer, true)
	ON CONFLICT (tenant, reference) DO UPDATE SET posted = true;
END $$;

-- Each tenant's numbers up to "last" have been checked, and their rows deleted.
CREATE TABLE audited (name text, tenant integer, last bigint, PRIMARY KEY (name, tenant));
INSERT INTO audited SELECT unnest('{invoice,receipt}'::text[]), n, 0 FROM generate_series(0, 4) n;

-- The new numbers must follow the audited ones, and segid_gaps must miss just those deleted rows.
CREATE PROCEDURE check_numbers(document text) LANGUAGE plpgsql AS $$
DECLARE
	violations text;
BEGIN
	-- This is the turn of one checker, also while its predecessor's backend is still ending.
	PERFORM FROM audited WHERE name = document ORDER BY tenant FOR UPDATE;
	EXECUTE format($query$
		WITH gone AS (DELETE FROM %1$I WHERE posted OR number IS NOT NULL RETURNING *),
		new AS (
			SELECT tenant, count(*), array_agg(number ORDER BY number) AS numbers,
				bool_and(posted) AS posted
			FROM gone GROUP BY tenant),
		old AS (SELECT tenant, last FROM audited WHERE name = $1),
		moved AS (
			UPDATE audited a SET last = last + count FROM new
			WHERE name = $1 AND a.tenant = new.tenant)
		SELECT string_agg(violation, '; ') FROM (
			SELECT format('tenant %%s has %%s after %%s', tenant, numbers, last)
			FROM new JOIN old USING (tenant)
			WHERE NOT posted OR numbers <> ARRAY(SELECT generate_series(last + 1, last + count))
			UNION ALL
			SELECT format('segid_gaps gives %%s for %%s', g, o)
			FROM segid_gaps(%1$L, 'number') g
				FULL JOIN (SELECT * FROM old WHERE last > 0) o ON scope = tenant::text
			WHERE (problem, first_number, last_number) IS DISTINCT FROM ('missing', 1, last)
		) v (violation)$query$, document || '_rows') INTO violations USING document;
	PERFORM require(violations IS NULL, format('%s numbers: %s', document, violations));
END $$;

-- Public IDs. "shown" is the text that each row had before the first fault.

SELECT segid_create_prefix('ord');
CREATE TABLE listed (id bigint PRIMARY KEY, shown text);
INSERT INTO listed SELECT n, segid_public('ord', n) FROM generate_series(1, 1000) n;
ANALYZE listed;
CREATE VIEW api_listed AS SELECT segid_public('ord', id) AS public_id, id FROM listed;

CREATE PROCEDURE check_public_ids() LANGUAGE plpgsql AS $$
DECLARE
	wanted bigint := 1 + random() * 999;
	old_text text := (SELECT shown FROM listed WHERE id = wanted);
BEGIN
	PERFORM require(segid_public('ord', wanted) = old_text, 'a public ID has changed: ' || old_text);
	PERFORM require(ARRAY(SELECT id FROM api_listed WHERE public_id = old_text) = ARRAY[wanted],
		'the view does not find ' || old_text);
END $$;

-- Rights. The role has none on the counters that number its rows, and none on other tags.

CREATE ROLE app LOGIN;
GRANT ALL ON invoice_rows, receipt_rows, numbers, listed, api_listed TO app;
SELECT segid_grant('invoice', 'app'), segid_grant('ord', 'app');

CREATE PROCEDURE check_refusal() LANGUAGE plpgsql AS $$
BEGIN
	PERFORM segid_next('adaptive');
	RAISE 'a role has drawn with no grant';
EXCEPTION WHEN insufficient_privilege THEN
	RETURN;
END $$;
