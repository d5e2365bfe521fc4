/*
 * settings.h
 *		segid's configuration parameters, and this host's name.
 */
#ifndef SEGID_SETTINGS_H
#define SEGID_SETTINGS_H

#include "base/compat.h"
#include "base/limits.h"

/*
 * A tag's mark records its lineage: the cluster, database, table and timeline in which it was last
 * raised. This says how the present ones differ. The values are in order of size, because
 * segid.hold_after and segid.leap_after act at a given change or any larger one.
 */
typedef enum SegidLineageChange
{
	SEGID_LINEAGE_SAME,
	SEGID_LINEAGE_RECOVERY, /* the same database on a new timeline */
	SEGID_LINEAGE_RESTORE,	/* another cluster, database, table or data directory */
	SEGID_LINEAGE_NEVER		/* only as a value of those settings */
} SegidLineageChange;

extern int segid_claim_timeout_ms;
extern int segid_segment_duration_ms;
extern double segid_prefetch_at;
extern int segid_max_workers;
extern bool segid_log_claims;
extern bool segid_serve_sequences;
extern int segid_max_memory_kb;
extern int segid_node;
extern int segid_clock_tolerance_ms;

#define SEGID_HOST_NAME_SIZE 256

extern void segid_host_name(char *name);
extern void segid_settings_init(void);
extern const char *segid_fence_directory(void);
extern bool segid_holds_after(SegidLineageChange change);
extern bool segid_leaps_after(SegidLineageChange change);

#endif /* SEGID_SETTINGS_H */
