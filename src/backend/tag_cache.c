/*
 * tag_cache.c
 *		What this backend knows of each tag, and whether the user may draw from it.
 *
 * Any change that could matter raises one counter, and each tag is read again when next used.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "backend/obstacle_errors.h"
#include "backend/private_tag.h"
#include "backend/definition_cache.h"
#include "backend/tag_status.h"
#include "backend/tag_cache.h"

#define INITIAL_TAGS 16

typedef struct TagKey
{
	const char *name;
	int length;
} TagKey;

typedef struct TagSlot
{
	TagKey key;
	SegidTag *tag;
	char status;
} TagSlot;

#define SH_PREFIX tagmap
#define SH_ELEMENT_TYPE TagSlot
#define SH_KEY_TYPE TagKey
#define SH_KEY key
#define SH_HASH_KEY(table, k) hash_bytes((const unsigned char *) (k).name, (k).length)
#define SH_EQUAL(table, a, b) \
	((a).length == (b).length && memcmp((a).name, (b).name, (a).length) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static MemoryContext cache_context = NULL;
static tagmap_hash *tags = NULL;

/* A tag that this backend has used before, or null. */
SegidTag *
segid_tag_find(const char *name, int length)
{
	TagSlot *slot = tags != NULL ? tagmap_lookup(tags, (TagKey){name, length}) : NULL;

	return slot != NULL ? slot->tag : NULL;
}

/* The result must be refreshed before use. */
SegidTag *
segid_tag_get(const char *name)
{
	int length = (int) strlen(name);
	SegidTag *tag = segid_tag_find(name, length);
	SegidDefinition definition;
	bool found;

	if (tag != NULL)
		return tag;

	/* Names that do not exist must not pile up. */
	AcceptInvalidationMessages();
	segid_cached_definition(name, &definition);

	if (tags == NULL)
	{
		cache_context =
			AllocSetContextCreate(TopMemoryContext, "segid tags", ALLOCSET_DEFAULT_SIZES);
		tags = tagmap_create(cache_context, INITIAL_TAGS, NULL);
	}
	tag = MemoryContextAllocZero(cache_context, offsetof(SegidTag, name) + length + 1);
	tag->length = length;
	strlcpy(tag->name, name, length + 1);
	tagmap_insert(tags, (TagKey){tag->name, length}, &found)->tag = tag;
	return tag;
}

static bool
same_definition(const SegidDefinition *a, const SegidDefinition *b)
{
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): both were zeroed */
	return memcmp(a, b, sizeof(SegidDefinition)) == 0;
}

/* Points a tag to its entry, whose buffer then belongs to the tag's definition. */
static void
attach(SegidTag *tag)
{
	const SegidDefinition *definition = &tag->definition;
	SegidEntry *private_entry = segid_private_entry(tag->name);

	/* These must not even reach the entry. A tag that only cannot draw yet may still be advanced. */
	segid_check_obstacles(tag->name, definition,
						  segid_transaction_obstacles(tag->name, definition) &
							  ~segid_obstacle_if(true, SEGID_UPSTREAM_UNCOMMITTED));
	tag->terms = segid_terms_of(definition);
	tag->is_private = private_entry != NULL;
	if (tag->is_private)
		tag->handle = segid_entry_attach_local(private_entry, &definition->shape);
	else
		tag->handle =
			segid_entry_attach(tag->name, &definition->shape, tag->terms.operation.server);
}

/* Reads a tag's definition again, and ends its slice if that has changed. */
static void
load(SegidTag *tag)
{
	uint64 count = segid_invalidation_count;
	SegidDefinition definition;

	tag->loaded_at_count = 0;
	tag->may_issue = false;
	list_free(tag->allowed);
	tag->allowed = NIL;

	/* Read again after the generation is taken, or a change that commits in between would go unnoticed. */
	segid_cached_definition(tag->name, &definition);
	do
	{
		if (!same_definition(&definition, &tag->definition))
			segid_slice_close(&tag->slice);
		memcpy(&tag->definition, &definition, sizeof(definition));
		attach(tag);
		segid_cached_definition(tag->name, &definition);
	} while (!same_definition(&definition, &tag->definition));

	tag->loaded_at_count = count;
}

/* Brings a tag up to date with what is committed, also inside an open transaction. */
void
segid_tag_refresh(SegidTag *tag)
{
	AcceptInvalidationMessages();
	if (tag->loaded_at_count != segid_invalidation_count || !segid_handle_is_current(&tag->handle))
		load(tag);
}

/* Refuses a user who may not draw from a refreshed tag. */
void
segid_tag_check_user(SegidTag *tag)
{
	Oid user = GetUserId();
	MemoryContext old_context;

	if (list_member_oid(tag->allowed, user))
		return;
	if (!segid_owner_is(&tag->definition.owner, user) && !segid_cached_grant(tag->name, user))
		segid_object_check_user(tag->name, SEGID_TAG, &tag->definition.owner);
	old_context = MemoryContextSwitchTo(cache_context);
	tag->allowed = lappend_oid(tag->allowed, user);
	MemoryContextSwitchTo(old_context);
}

/* Everything that must hold for this user to draw from a refreshed tag, here and now. */
void
segid_tag_check_draw(SegidTag *tag)
{
	segid_tag_check_user(tag);
	if (tag->may_issue)
		return;
	segid_check_obstacles(tag->name, &tag->definition,
						  segid_setup_obstacles(tag->name, &tag->definition) |
							  segid_transaction_obstacles(tag->name, &tag->definition));
	tag->may_issue = true;
}
