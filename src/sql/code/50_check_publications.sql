-- Health check: IDs that are published without their marks.

-- Reads the catalogs directly, because pg_publication_tables would lock each table.
CREATE OR REPLACE FUNCTION segid.check_publications() RETURNS SETOF segid.problem
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	WITH published (publication, relation) AS (
		SELECT prpubid, prrelid FROM pg_publication_rel
		UNION
		SELECT n.pnpubid, r.oid FROM pg_publication_namespace n
		JOIN pg_class r ON r.relnamespace = n.pnnspid AND r.relkind IN ('r', 'p')
			AND r.relpersistence = 'p'
		UNION
		SELECT p.oid, r.oid FROM pg_publication p
		JOIN pg_class r ON p.puballtables AND r.relkind IN ('r', 'p') AND r.relpersistence = 'p'
	)
	SELECT NULL, 'warning',
		format('publication %I carries %s without %ssegid.marks, '
			'so a subscriber that takes over would repeat IDs',
			p.pubname, min(c.relation::regclass::text),
				CASE WHEN m.has_marks THEN 'the updates of ' END),
		CASE WHEN m.has_marks THEN
				format('ALTER PUBLICATION %I SET (publish = %L); '
					'-- this sends the updates of its other tables too', p.pubname,
					concat_ws(', ', 'insert, update', CASE WHEN p.pubdelete THEN 'delete' END,
						CASE WHEN p.pubtruncate THEN 'truncate' END))
			ELSE format('ALTER PUBLICATION %I ADD TABLE segid.marks; -- then refresh its '
				'subscriptions; not if they draw from these tags too', p.pubname)
		END,
		'marks_unpublished'
	FROM pg_publication p
	CROSS JOIN LATERAL (SELECT p.oid IN (
		SELECT publication FROM published WHERE relation = 'segid.marks'::regclass)) m (has_marks)
	JOIN published ON published.publication = p.oid
	JOIN segid.column_tables c USING (relation)
	JOIN segid.overview o USING (tag)
	WHERE o.single_writer AND p.pubinsert AND NOT (m.has_marks AND p.pubupdate)
		-- Leave out a table that also subscribes to rows, unless the marks come with them. Such a
		-- table is written in several regions, and none takes over another's tag.
		AND (o.subscribed OR c.relation NOT IN (SELECT srrelid FROM pg_subscription_rel))
	GROUP BY p.pubname, p.pubdelete, p.pubtruncate, m.has_marks
$$;
COMMENT ON FUNCTION segid.check_publications IS
	'internal: publications that carry IDs without their marks';
