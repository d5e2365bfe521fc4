-- The list of triggers that segid.health expects. frame/end.sql fills it.

CREATE FUNCTION segid.guards(OUT relation text, OUT name text, OUT definition text)
RETURNS SETOF record
LANGUAGE sql AS $$ SELECT '', '', '' WHERE false $$;
COMMENT ON FUNCTION segid.guards IS
	'internal: the triggers that segid''s tables are installed with';
