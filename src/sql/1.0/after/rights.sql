-- Who may use what. frame/rights.sql has already reset every object to its default.

-- The schema may be older than the extension, and whoever can create in it can overload functions.
DO $$
DECLARE
	command text;
BEGIN
	FOR command IN
		SELECT format('REVOKE CREATE ON SCHEMA segid FROM %s CASCADE',
			CASE e.grantee WHEN 0 THEN 'PUBLIC' ELSE e.grantee::regrole::text END)
		FROM pg_namespace n, aclexplode(n.nspacl) e
		WHERE n.nspname = 'segid' AND e.grantee <> n.nspowner
		GROUP BY e.grantee
	LOOP
		EXECUTE command;
	END LOOP;
END
$$;

GRANT USAGE ON SCHEMA segid TO PUBLIC;
GRANT SELECT ON segid.status, segid.segments, segid.stats, segid.claims, segid.columns,
	segid.health,
	segid.overview, segid.column_tables TO PUBLIC;

-- Anyone who runs pg_dump must be able to read the tables, and the database's owner to restore and
-- subscribe to them.
GRANT SELECT ON segid.tags, segid.marks, segid.grants, segid.nodes TO PUBLIC;
GRANT INSERT, UPDATE, DELETE ON segid.tags, segid.marks, segid.grants,
	segid.nodes TO pg_database_owner;

REVOKE ALL ON FUNCTION
	@extschema@.segid_create(text, bigint, bigint, bigint, bigint, text, text, boolean, integer,
		text),
	@extschema@.segid_register_node(text, integer, text, text)
	FROM PUBLIC;
GRANT EXECUTE ON FUNCTION
	@extschema@.segid_create(text, bigint, bigint, bigint, bigint, text, text, boolean, integer,
		text),
	@extschema@.segid_register_node(text, integer, text, text)
	TO pg_database_owner WITH GRANT OPTION;
