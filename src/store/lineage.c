/*
 * lineage.c
 *		Telling whether a row has been through a restore or a failover.
 *
 * A row's lineage is the cluster, timeline, database, table and data directory in which it was
 * written. A dump, a template copy, a base backup and a promotion each change at least one of them.
 * A restart or a crash changes none, and neither does a disk snapshot.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "access/timeline.h"
#include "access/xlog.h"
#include "access/xlog_internal.h"
#include "access/xlogrecovery.h"
#include "miscadmin.h"

#include "store/lineage.h"
#include "store/tables.h"

/* An odd number with mixed bits. The identity is stored, so the way it is made must not change. */
#define INODE_MULTIPLIER UINT64CONST(0x9E3779B97F4A7C15)

/*
 * The server only ever overwrites pg_control in place, while any tool that copies files makes a new
 * one. An inode's number alone would not do, since it is soon reused.
 */
static int64
read_directory_identity(void)
{
#ifdef STATX_BTIME
	const unsigned int wanted = STATX_INO | STATX_BTIME;
	struct statx file;

	if (statx(AT_FDCWD, XLOG_CONTROL_FILE, 0, wanted, &file) == 0 &&
		(file.stx_mask & wanted) == wanted && file.stx_btime.tv_sec != 0)
		return (int64) (file.stx_ino * INODE_MULTIPLIER +
						(uint64) file.stx_btime.tv_sec * 1000000000 + file.stx_btime.tv_nsec);
#endif
	return 0;
}

/* Returns a number that a copy of the data directory does not share, or zero if there is none. */
int64
segid_directory_identity(void)
{
	static bool known = false;
	static int64 identity;

	if (!known)
		identity = read_directory_identity();
	known = true;
	return identity;
}

/* Returns the lineage that a claim would record now. A standby's directory is always a copy. */
SegidLineage
segid_lineage_here(void)
{
	bool standby = RecoveryInProgress();
	TimeLineID timeline;

	if (standby)
		(void) GetXLogReplayRecPtr(&timeline);
	else
		timeline = GetWALInsertionTimeLine();
	return (SegidLineage){
		.system_id = (int64) GetSystemIdentifier(),
		.timeline = timeline,
		.database = MyDatabaseId,
		.table = segid_table_oid(SEGID_MARKS),
		.directory = standby ? 0 : segid_directory_identity(),
	};
}

/*
 * Returns what has happened to a row since it was written. Another cluster, database or table means
 * that it was restored or copied. Another timeline means a recovery or a failover, in whichever
 * directory. Another directory on the same timeline means that the files were copied.
 */
SegidLineageChange
segid_lineage_change(const SegidLineage *lineage)
{
	SegidLineage here = segid_lineage_here();

	if (lineage->system_id != here.system_id || lineage->database != here.database ||
		lineage->table != here.table)
		return SEGID_LINEAGE_RESTORE;
	if (lineage->timeline != here.timeline)
		return SEGID_LINEAGE_RECOVERY;
	if (lineage->directory != here.directory && lineage->directory != 0 && here.directory != 0)
		return SEGID_LINEAGE_RESTORE;
	return SEGID_LINEAGE_SAME;
}

/* Returns the timeline from which one has branched off, or zero if the server has no record. */
static TimeLineID
parent_timeline(TimeLineID timeline)
{
	static TimeLineID child = 0;
	static TimeLineID parent;

	if (child != timeline)
	{
		List *history = readTimeLineHistory(timeline);

		parent = list_length(history) > 1 ? ((TimeLineHistoryEntry *) lsecond(history))->tli : 0;
		child = timeline;
		list_free_deep(history);
	}
	return parent;
}

/* Whether this database has been through two recoveries or failovers since a row was written. */
bool
segid_lineage_skipped_timeline(const SegidLineage *lineage)
{
	return segid_lineage_change(lineage) == SEGID_LINEAGE_RECOVERY &&
		   lineage->timeline < parent_timeline((TimeLineID) segid_lineage_here().timeline);
}

/* Returns the text that the tables hold for a change, or null for no change. */
const char *
segid_lineage_change_name(SegidLineageChange change)
{
	if (change == SEGID_LINEAGE_SAME)
		return NULL;
	return change == SEGID_LINEAGE_RECOVERY ? "recovery" : "restore";
}

/* Returns the present lineage in one text, as a counter's definition holds it. */
char *
segid_lineage_text(void)
{
	SegidLineage here = segid_lineage_here();

	return psprintf("%lld %lld %u %u %lld", (long long) here.system_id, (long long) here.timeline,
					here.database, here.table, (long long) here.directory);
}

/* Reads such a text. A null or any other text gives a lineage that is not this database's. */
SegidLineage
segid_lineage_parse(char *text)
{
	SegidLineage lineage = {0};

	if (text == NULL)
		return lineage;
	lineage.system_id = strtoi64(text, &text, 10);
	lineage.timeline = strtoi64(text, &text, 10);
	lineage.database = (Oid) strtoi64(text, &text, 10);
	lineage.table = (Oid) strtoi64(text, &text, 10);
	lineage.directory = strtoi64(text, &text, 10);
	return lineage;
}
