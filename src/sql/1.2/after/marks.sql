-- The columns that segid.marks gains, in the order of MarksColumn in store/mark.c.
--
-- ALTER TABLE keeps every claim waiting until the update commits, so it comes late in the script.
-- No row is rewritten: store/mark.c still reads an origin that version 1.1 left in node_name.

ALTER TABLE segid.marks ADD COLUMN origin text;
COMMENT ON COLUMN segid.marks.origin IS
	'the replication origin under which a tool such as pglogical last wrote the row';

-- The default gives the existing rows this data directory without writing them. Otherwise a copy of
-- the files would go unnoticed by any tag that has not claimed since the update. There are no
-- CHECK constraints, since each is planned again for every claim: store/mark.c tolerates any value.
ALTER TABLE segid.marks
	ADD COLUMN directory bigint DEFAULT segid.this_directory(),
	ADD COLUMN base bigint,
	ADD COLUMN rate bigint,
	ADD COLUMN raised_at timestamptz,
	ADD COLUMN leapt boolean NOT NULL DEFAULT false,
	ADD COLUMN unsettled text,
	ADD COLUMN reserved boolean NOT NULL DEFAULT false;
ALTER TABLE segid.marks ALTER COLUMN directory DROP DEFAULT;
COMMENT ON COLUMN segid.marks.directory IS 'the data directory in which the last claim was made';
COMMENT ON COLUMN segid.marks.base IS
	'no claim passes the line, which is at base + rate * seconds since 2026-01-01 00:00 UTC';
COMMENT ON COLUMN segid.marks.rate IS 'how many IDs the line rises by each second';
COMMENT ON COLUMN segid.marks.raised_at IS 'when max_id was last raised, for a tag with a line';
COMMENT ON COLUMN segid.marks.leapt IS 'it has leapt to its line; cleared by segid_resume';
COMMENT ON COLUMN segid.marks.unsettled IS
	'it was through a restore or a recovery when other tags leapt, and could not leap with them';
COMMENT ON COLUMN segid.marks.reserved IS
	'segid_reserve has been called, so the horizon needs a guard';
COMMENT ON COLUMN segid.marks.upstream_behind IS
	'the authority offered IDs at or below max_id; cleared by segid_resume';
COMMENT ON COLUMN segid.marks.restored IS
	'claims went on after a restore or a recovery; cleared by segid_resume';
