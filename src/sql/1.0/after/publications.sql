-- Warns of publications that will carry the extension's tables, whose rows would stop a subscriber
-- that lacks them. It is a WARNING because the server hides an extension script's notices.

DO $$
DECLARE
	publication name;
BEGIN
	FOR publication IN
		SELECT pubname FROM pg_publication
		WHERE puballtables OR oid IN (
			SELECT pnpubid FROM pg_publication_namespace WHERE pnnspid = 'segid'::regnamespace)
		ORDER BY pubname
	LOOP
		RAISE WARNING 'publication "%" will carry segid''s tables', publication
			USING HINT = 'Create the extension on its subscribers before you create a tag.';
	END LOOP;
END
$$;
