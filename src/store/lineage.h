/*
 * lineage.h
 *		Telling whether a row has been through a restore or a failover.
 */
#ifndef SEGID_LINEAGE_H
#define SEGID_LINEAGE_H

#include "base/settings.h"

/* Where a row was written. All zeroes if unknown. The struct has no padding. */
typedef struct SegidLineage
{
	int64 system_id;
	int64 timeline;
	Oid database;
	Oid table;
	int64 directory; /* the data directory's identity, or zero if only that is unknown */
} SegidLineage;

extern int64 segid_directory_identity(void);
extern SegidLineage segid_lineage_here(void);
extern SegidLineageChange segid_lineage_change(const SegidLineage *lineage);
extern bool segid_lineage_skipped_timeline(const SegidLineage *lineage);
extern const char *segid_lineage_change_name(SegidLineageChange change);
extern char *segid_lineage_text(void);
extern SegidLineage segid_lineage_parse(char *text);

#endif /* SEGID_LINEAGE_H */
