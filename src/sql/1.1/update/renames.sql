-- Internal objects that 1.1 has under other names, or no longer needs.

DROP VIEW segid.room;
DROP FUNCTION segid.check_room, segid.column_facts, segid.doubt, segid.family, segid.lock_family,
	segid.not_past, segid.pin_mark, segid.raise_pinned_mark, segid.shape_conflicts, segid.survey;
