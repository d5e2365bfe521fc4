-- The columns that segid.marks gains, in the order of MarksColumn in store/mark.c.
--
-- ALTER TABLE keeps every claim waiting until the update commits, so it comes late in the script.
-- No row is rewritten: store/mark.c still reads an origin that version 1.1 left in node_name.

ALTER TABLE segid.marks ADD COLUMN origin text;
COMMENT ON COLUMN segid.marks.origin IS
	'the replication origin under which a tool such as pglogical last wrote the row';
