/*
 * tag_cache.h
 *		What this backend knows of each tag.
 */
#ifndef SEGID_TAG_CACHE_H
#define SEGID_TAG_CACHE_H

#include "backend/slice.h"
#include "store/tables.h"

/* A tag as one backend knows it. It is never freed, since call sites keep it in fn_extra. */
typedef struct SegidTag
{
	SegidSlice slice;

	/* The rest is valid while this equals segid_invalidation_count and the handle is current. */
	uint64 loaded_at_count;

	SegidHandle handle;
	bool is_private;
	bool may_issue; /* the checks that do not depend on the user have passed */
	SegidDefinition definition;
	SegidTerms terms;
	List *allowed;			 /* users known to have the right to draw */
	Oid reserver;			 /* the last user known to have the right to reserve */
	uint64 reserve_noted_at; /* segid_invalidation_count when its mark last showed a reserve */
	int length;
	char name[FLEXIBLE_ARRAY_MEMBER];
} SegidTag;

extern SegidTag *segid_tag_find(const char *name, int length);
extern SegidTag *segid_tag_get(const char *name);
extern void segid_tag_refresh(SegidTag *tag);
extern void segid_tag_check_user(SegidTag *tag);
extern void segid_tag_check_reserver(SegidTag *tag);
extern void segid_tag_check_draw(SegidTag *tag);

extern SegidTerms segid_terms_of(const SegidDefinition *definition);
extern SegidObstacles segid_transaction_obstacles(const char *tag,
												  const SegidDefinition *definition);

#endif /* SEGID_TAG_CACHE_H */
