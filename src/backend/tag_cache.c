/*
 * tag_cache.c
 *		What this backend knows of each tag, and whether the user may draw from it.
 *
 * A SegidTag has the tag's definition, a handle on its entry in shared memory, and the results of
 * the checks that have passed. It is loaded again at its next use after either of two signals.
 * segid_invalidation_count rises when this backend hears of any catalog change that could matter.
 * The entry's generation rises when anyone changes that one tag.
 *
 * Opening one of segid's tables costs a new connection more than all the rest of its first draw. So
 * definitions and grants are read from the copies in shared memory where possible.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "backend/changes.h"
#include "backend/obstacle_errors.h"
#include "backend/private_tag.h"
#include "backend/tag_cache.h"
#include "shmem/definition_cache.h"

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

/*
 * Sets the key of "cached", and fills in the rest from shared memory. Returns false if there is no
 * copy there, or its row may have changed since.
 */
static bool
find_shared_copy(SegidCachedRow *cached, SegidTable table, const char *tag, Oid user)
{
	*cached = (SegidCachedRow){.name = {MyDatabaseId, segid_table_oid(table)}, .user = user};
	strlcpy(cached->name.key, tag, sizeof(cached->name.key));
	return segid_cached_row_get(cached) && segid_row_is_unchanged(table, &cached->stamp);
}

/* Reads a tag's definition, and raises an error if there is no such tag. */
static void
read_definition(const char *tag, SegidDefinition *definition)
{
	SegidCachedRow cached;

	if (!find_shared_copy(&cached, SEGID_TAGS, tag, InvalidOid))
	{
		if (!segid_definition_read_row(tag, &cached.definition, &cached.stamp))
			segid_object_report_missing(tag, SEGID_TAG);
		segid_cached_row_put(&cached);
	}
	memcpy(definition, &cached.definition, sizeof(SegidDefinition));
	segid_definition_complete(tag, definition);
}

/* Whether a grant lets a user draw. */
static bool
has_grant(const char *tag, Oid user)
{
	SegidCachedRow cached;

	if (find_shared_copy(&cached, SEGID_GRANTS, tag, user) &&
		segid_grant_covers(&cached.grant, user, SEGID_RIGHT_DRAW))
		return true;
	if (!segid_grant_find(tag, user, SEGID_RIGHT_DRAW, &cached.grant, &cached.stamp))
		return false;
	segid_cached_row_put(&cached);
	return true;
}

/* A tag that this backend has used before, or null. */
SegidTag *
segid_tag_find(const char *name, int length)
{
	TagSlot *slot = tags != NULL ? tagmap_lookup(tags, (TagKey){name, length}) : NULL;

	return slot != NULL ? slot->tag : NULL;
}

/* Finds or adds a tag, and raises an error if it does not exist. Refresh it before use. */
SegidTag *
segid_tag_get(const char *name)
{
	int length = (int) strlen(name);
	SegidTag *tag = segid_tag_find(name, length);
	SegidDefinition definition;
	bool found;

	if (tag != NULL)
		return tag;

	/* Check that the tag exists first: a SegidTag is never freed, so wrong names would pile up. */
	AcceptInvalidationMessages();
	read_definition(name, &definition);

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

/* Extracts from a definition what carves and claims need to know. */
SegidTerms
segid_terms_of(const SegidDefinition *definition)
{
	const SegidShape *shape = &definition->shape;
	int node = segid_shape_node_count(shape) > 1 ? definition->node : 0;
	bool has_upstream = segid_kind_of(shape)->has_upstream;

	return (SegidTerms){
		.limits = {definition->start, definition->max_value, definition->step, definition->max_step,
				   shape->nodes > 1 ? node : 0},
		.node = node,
		.ignores_clock_rollback = definition->on_clock_rollback == SEGID_ROLLBACK_CONTINUE,
		.operation = {
			.floor = definition->start - 1,
			.max_value = definition->max_value,
			.server = segid_definition_server(definition),
			.owner = has_upstream ? segid_role_oid(&definition->owner) : InvalidOid,
		},
	};
}

/*
 * Whether a definition has another shape than the tag's mark. A claim would store the new shape in
 * the mark, which would stop the old definition from working if this one were rolled back.
 */
static bool
changes_shape(const char *tag, const SegidDefinition *definition)
{
	char shape[SEGID_SHAPE_SIZE];
	SegidMark mark;

	segid_shape_name(&definition->shape, shape);
	return segid_mark_read(tag, &mark) && mark.shape[0] != '\0' && strcmp(shape, mark.shape) != 0;
}

/*
 * Whether a row of segid.tags was committed, and has since been updated or deleted by the open
 * transaction.
 */
static bool
was_replaced_here(HeapTupleHeader row)
{
	return !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row)) &&
		   (row->t_infomask & HEAP_XMAX_INVALID) == 0 &&
		   !HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask) &&
		   TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetUpdateXid(row));
}

/*
 * Whether a definition that the open transaction wrote names another upstream than the committed
 * one. A claim would raise the mark to that authority's IDs, and after a rollback the old authority
 * would seem to have gone back.
 */
static bool
changes_upstream(const char *tag, const SegidDefinition *definition)
{
	Relation rel = segid_table_open(SEGID_TAGS);
	TupleDesc description = RelationGetDescr(rel);
	bool same = false;
	ListCell *cell;

	foreach (cell, segid_table_scan(rel, tag, SnapshotAny))
	{
		HeapTuple row = lfirst(cell);
		const char *upstream = SPI_getvalue(row, description, SPI_fnumber(description, "upstream"));

		same |= upstream != NULL && strcmp(upstream, NameStr(definition->upstream)) == 0 &&
				was_replaced_here(row->t_data);
	}
	segid_table_close(rel);
	return !same;
}

/*
 * Returns the obstacles that come from the open transaction's own changes to a tag, which must be
 * committed or checked before the tag is used.
 */
SegidObstacles
segid_transaction_obstacles(const char *tag, const SegidDefinition *definition)
{
	bool is_private = segid_private_entry(tag) != NULL;
	bool is_guarded = segid_upstream_owner_is_approved(tag, definition);
	bool has_upstream = segid_kind_of(&definition->shape)->has_upstream;
	bool new_group = definition->group_uncommitted && definition->group > 0;
	bool new_shape =
		definition->uncommitted && !is_private && (changes_shape(tag, definition) || new_group);
	bool new_upstream = has_upstream && (is_private || (definition->uncommitted &&
														changes_upstream(tag, definition)));

	return segid_obstacle_if(!is_guarded, SEGID_UNGUARDED) |
		   segid_obstacle_if(new_shape, SEGID_SHAPE_UNCOMMITTED) |
		   segid_obstacle_if(new_upstream, SEGID_UPSTREAM_UNCOMMITTED);
}

/* Definitions are zeroed before they are filled in, so their padding can be compared too. */
static bool
same_definition(const SegidDefinition *a, const SegidDefinition *b)
{
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c) */
	return memcmp(a, b, sizeof(SegidDefinition)) == 0;
}

/*
 * Gets a handle on a tag's entry. IDs that were claimed for another shape or upstream are dropped.
 */
static void
attach(SegidTag *tag)
{
	const SegidDefinition *definition = &tag->definition;
	SegidEntry *private_entry = segid_private_entry(tag->name);

	/*
	 * Refuse such a definition before it can empty the shared buffer. A new upstream tag is let
	 * through: it cannot draw until it is committed, but it may be advanced.
	 */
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
	tag->reserver = InvalidOid;

	/*
	 * Read the definition once more after attaching. A change that committed between the first read
	 * and the attach has already raised the generation, so the handle would not show it.
	 */
	read_definition(tag->name, &definition);
	do
	{
		if (!same_definition(&definition, &tag->definition))
			segid_slice_close(&tag->slice);
		memcpy(&tag->definition, &definition, sizeof(definition));
		attach(tag);
		read_definition(tag->name, &definition);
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
	if (!segid_has_owner_rights(&tag->definition.owner, user) && !has_grant(tag->name, user))
		segid_object_check_may_draw(tag->name, SEGID_TAG, &tag->definition.owner);
	old_context = MemoryContextSwitchTo(cache_context);
	tag->allowed = lappend_oid(tag->allowed, user);
	MemoryContextSwitchTo(old_context);
}

/* Refuses a user who may not reserve IDs of a refreshed tag. */
void
segid_tag_check_reserver(SegidTag *tag)
{
	segid_tag_check_user(tag);
	if (tag->reserver != GetUserId())
		segid_object_check_may_reserve(tag->name, &tag->definition.owner);
	tag->reserver = GetUserId();
}

/* Raises an error unless this user may draw from a refreshed tag, here and now. */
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
