/*
 * definition.h
 *		Rows of segid.tags.
 */
#ifndef SEGID_DEFINITION_H
#define SEGID_DEFINITION_H

#include "store/citus.h"
#include "store/object.h"
#include "store/shape.h"

/* A tag's "cache" option: how long a backend may keep IDs that it has set aside. */
typedef enum SegidCache
{
	SEGID_CACHE_STATEMENT,
	SEGID_CACHE_BACKEND,
	SEGID_CACHE_NONE
} SegidCache;

/* What a snowflake tag does when the clock has gone back. */
typedef enum SegidClockRollback
{
	SEGID_ROLLBACK_WAIT,
	SEGID_ROLLBACK_CONTINUE
} SegidClockRollback;

/* In the order of the enums, and ended by a null. */
extern const char *const segid_cache_names[];
extern const char *const segid_rollback_names[];

/* A tag's options. The struct is zeroed before it is filled, so that two compare with memcmp. */
typedef struct SegidDefinition
{
	SegidShape shape;
	int64 start;
	int64 step;
	int64 max_step;
	int64 max_value;
	SegidCache cache;
	SegidClockRollback on_clock_rollback;
	SegidRole owner;
	NameData upstream;
	bool uncommitted; /* the open transaction wrote it */

	/* The rest depends on this server. segid_definition_complete fills it in. */
	int node;  /* segid.node or, for a snowflake tag of a Citus cluster, the group */
	int group; /* the Citus node group for which it was set up, or SEGID_NO_GROUP */
	bool group_uncommitted;
} SegidDefinition;

extern bool segid_definition_read_row(const char *tag, SegidDefinition *definition,
									  SegidRowStamp *stamp);
extern void segid_definition_complete(const char *tag, SegidDefinition *definition);
extern bool segid_definition_read(const char *tag, SegidDefinition *definition);
extern void segid_definition_require(const char *tag, SegidDefinition *definition);
extern bool segid_definition_may_exist(const char *tag);
extern Oid segid_definition_server(const SegidDefinition *definition);
extern void segid_definition_check_upstream(Oid server, Oid owner);

extern bool segid_definition_insert(const char *tag, const SegidDefinition *definition,
									const char *description);
extern void segid_definition_update(const char *tag, const SegidDefinition *definition,
									const char *description);

#endif /* SEGID_DEFINITION_H */
