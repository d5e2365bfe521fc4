-- Metrics. monitoring/queries.yaml gives the same ones to postgres_exporter.

-- Escapes non-ASCII bytes in a SQL_ASCII database. They may not be UTF-8, and one such byte would
-- spoil a whole scrape.
CREATE OR REPLACE FUNCTION segid.label(value text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN getdatabaseencoding() = 'SQL_ASCII' THEN
	encode(convert_to(value, 'SQL_ASCII'), 'escape') ELSE value END;
COMMENT ON FUNCTION segid.label IS 'internal: a name as the value of a label';

CREATE OR REPLACE FUNCTION segid.label_pair(label text, value text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN label || '="' || replace(replace(replace(coalesce(segid.label(value), ''), E'\\', E'\\\\'),
	'"', E'\\"'), E'\n', E'\\n') || '"';
COMMENT ON FUNCTION segid.label_pair IS 'internal: a label in Prometheus''s text format';

-- Returns no rows while one of segid's tables is locked, so that the scrape goes on and reports the
-- lock from segid.health.
CREATE OR REPLACE FUNCTION segid.tag_metrics() RETURNS SETOF segid.tag_metric
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' SET enable_nestloop = off
SET jit = off AS $$
BEGIN
	RETURN QUERY
		SELECT o.tag COLLATE "default", o.mode, o.state,
			CASE WHEN o.shown THEN s.issued END, s.wasted, s.claims, s.claim_failures,
			s.waits, (s.wait_ms / 1000)::double precision, s.timeouts,
			(s.claim_p50_ms / 1000)::double precision, (s.claim_p99_ms / 1000)::double precision,
			o.max_id, CASE WHEN o.mode <> 'snowflake' THEN coalesce(o.current_step, o.step) END,
				o.remaining,
			CASE WHEN o.mode <> 'snowflake' THEN r.ids_left END, r.used::double precision
		FROM segid.overview o JOIN segid.stats s USING (tag) JOIN segid.capacity r USING (tag);
EXCEPTION WHEN lock_not_available THEN
	RETURN;
END
$$;
COMMENT ON FUNCTION segid.tag_metrics IS
	'internal: the metrics of each tag, for segid_metrics and postgres_exporter';

-- Runs each function segid.metrics_NAME() that returns SETOF segid.sample. A sample's name lacks
-- the prefix segid_, and ends in "total" if it is a counter. Its labels are results of
-- segid.label_pair joined by commas, or null. A function that meets a locked table is left out.
CREATE OR REPLACE FUNCTION segid.samples() RETURNS SETOF segid.sample
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' SET jit = off AS $$
DECLARE
	provider regproc;
BEGIN
	FOR provider IN SELECT segid.providers('metrics_', 'segid.sample') LOOP
		BEGIN
			RETURN QUERY EXECUTE format('SELECT * FROM %s()', provider);
		EXCEPTION WHEN lock_not_available THEN
			NULL;
		END;
	END LOOP;
END
$$;
COMMENT ON FUNCTION segid.samples IS 'internal: the metrics other than those of tags and health';

CREATE OR REPLACE FUNCTION segid.metrics_database() RETURNS SETOF segid.sample
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT 'database_info', 'Always 1, with the version of the extension.',
		segid.label_pair('version', extversion), 1
	FROM pg_extension WHERE extname = 'segid'
$$;
COMMENT ON FUNCTION segid.metrics_database IS 'internal: the metric that every database has';

-- Gathers all samples, and prints those of each name under one HELP and TYPE line. At most max_tags
-- tags have lines of their own: the unhealthy ones, and then the busiest. The counters and the
-- problems of the rest are summed under an empty label, which no tag can have. Any other metric
-- keeps its max_tags highest values.
CREATE OR REPLACE FUNCTION @extschema@.segid_metrics(max_tags integer) RETURNS text
LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1
SET jit = off SET enable_nestloop = off AS $$
	SELECT segid.refuse('invalid_parameter_value',
		format('max_tags is %s, and must be 0 or more', max_tags), NULL, 'Null means all tags.')
	WHERE max_tags < 0;

	WITH health AS MATERIALIZED (
		SELECT tag COLLATE "default", code, severity FROM segid.health
	), measured AS MATERIALIZED (
		SELECT * FROM segid.tag_metrics()
	), shown AS MATERIALIZED (
		SELECT tag
		FROM (SELECT tag, min(severity) AS severity FROM health WHERE tag <> '' GROUP BY tag) h
		FULL JOIN measured m USING (tag)
		ORDER BY h.severity, m.ids_issued_total DESC, tag COLLATE "C"
		LIMIT max_tags
	), rest AS MATERIALIZED (
		SELECT * FROM measured m WHERE NOT EXISTS (SELECT FROM shown s WHERE s.tag = m.tag)
	), numbers (label, numbers) AS (
		SELECT segid.label_pair('tag', m.tag), to_jsonb(m) - '{tag,mode,state}'::text[]
		FROM measured m JOIN shown USING (tag)
		UNION ALL
		SELECT 'tag=""', to_jsonb(totals) FROM (
			SELECT sum(ids_issued_total) AS ids_issued_total,
				sum(ids_wasted_total) AS ids_wasted_total, sum(claims_total) AS claims_total,
				sum(claim_failures_total) AS claim_failures_total, sum(waits_total) AS waits_total,
				sum(wait_seconds_total) AS wait_seconds_total, sum(timeouts_total) AS timeouts_total
			FROM rest) totals
	), provided AS MATERIALIZED (
		SELECT * FROM segid.samples()
	), samples (name, labels, value) AS (
		SELECT name, labels, value::text
		FROM (
			SELECT *, row_number() OVER (PARTITION BY name ORDER BY value DESC, labels) AS place
			FROM provided WHERE value IS NOT NULL) ranked
		WHERE place <= greatest(max_tags, 1) OR max_tags IS NULL
		UNION ALL
		SELECT 'health_problems',
			format('%s,code="%s",severity="%s"', segid.label_pair('tag', s.tag), code, severity),
			count(*)::text
		FROM health h LEFT JOIN shown s ON s.tag = h.tag GROUP BY s.tag, code, severity
		UNION ALL
		SELECT 'tag_info',
			format('%s,mode="%s",state="%s"', segid.label_pair('tag', s.tag), mode, state),
			count(*)::text
		FROM measured m LEFT JOIN shown s ON s.tag = m.tag GROUP BY s.tag, mode, state
		UNION ALL
		SELECT key, label, value FROM numbers, jsonb_each_text(numbers) WHERE value IS NOT NULL
	), families AS (
		SELECT name, string_agg(
			format(E'segid_%s{%s%s} %s\n', name,
				(SELECT segid.label_pair('datname', current_database())), ',' || labels, value),
			'' ORDER BY labels COLLATE "C") AS lines
		FROM samples GROUP BY name
	), helps (name, help) AS (
		SELECT name, min(help) FROM provided GROUP BY name
		UNION ALL
		VALUES ('health_problems', 'Rows in segid.health.'),
			('tag_info', 'Always 1, with the mode and state of the tag.')
		UNION ALL
		SELECT attname::text, col_description(attrelid, attnum) FROM pg_attribute
		WHERE attrelid = 'segid.tag_metric'::regclass
	)
	SELECT string_agg(format(E'# HELP segid_%1$s %2$s\n# TYPE segid_%1$s %3$s\n%4$s',
		name, help, CASE WHEN name LIKE '%total' THEN 'counter' ELSE 'gauge' END, lines), ''
			ORDER BY name COLLATE "C")
	FROM families JOIN helps USING (name)
$$;
COMMENT ON FUNCTION @extschema@.segid_metrics(integer) IS
	'this database''s metrics, with lines for at most max_tags tags and totals for the rest';

CREATE OR REPLACE FUNCTION @extschema@.segid_metrics() RETURNS text
LANGUAGE sql VOLATILE SET search_path = pg_catalog, pg_temp AS $$
	SELECT @extschema@.segid_metrics(NULL::integer)
$$;
COMMENT ON FUNCTION @extschema@.segid_metrics() IS
	'this database''s metrics, in Prometheus''s text format';
