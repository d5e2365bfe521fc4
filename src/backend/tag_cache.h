/*
 * tag_cache.h
 *		What this backend knows of each tag.
 */
#ifndef SEGID_TAG_CACHE_H
#define SEGID_TAG_CACHE_H

#include "lib/ilist.h"

#include "shmem/entry.h"
#include "store/definition.h"
#include "store/tables.h"

/* The IDs that this backend holds. Only slice.c and slice.h touch it. */
typedef struct SegidSlice
{
	/* What a draw reads. */
	int64 last; /* the last ID drawn; zero before the first */
	int64 stop; /* "limit" while draws may skip the checks, and zero otherwise */
	int64 stride;
	SegidHandle source; /* its entry is null when no slice is held */
	Oid user;			/* who passed the checks */

	int64 first;
	int64 limit;
	int64 counted; /* the last ID that is in the statistics */
	int64 size;	   /* of the next slice */
	uint64 revision;
	bool kept;	/* it outlasts the command */
	bool noted; /* it is in the journal */
	dlist_head *list;
	dlist_node link;
} SegidSlice;

/* Never freed, since call sites point to it. */
typedef struct SegidTag
{
	SegidSlice slice;
	uint64 loaded_at_count; /* the rest is valid while this is segid_invalidation_count and the handle is current */
	uint64 revision;		/* raised when the definition or the node turns out to have changed */
	SegidHandle handle;
	bool is_private;
	bool may_issue; /* the checks that do not depend on the user have passed */
	int node;
	SegidDefinition definition;
	SegidOperation operation; /* what all requests have in common */
	List *allowed;			  /* users known to have the right to draw */
	int length;
	char name[FLEXIBLE_ARRAY_MEMBER];
} SegidTag;

extern void segid_tag_cache_init(void);
extern SegidTag *segid_tag_find(const char *name, int length);
extern SegidTag *segid_tag_get(const char *name);
extern void segid_tag_refresh(SegidTag *tag);
extern void segid_tag_check_user(SegidTag *tag);
extern void segid_tag_check_draw(SegidTag *tag);

#endif /* SEGID_TAG_CACHE_H */
