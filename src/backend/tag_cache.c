/*
 * tag_cache.c
 *		What this backend knows of each tag, and whether the user may draw from it.
 *
 * Any change that could matter raises one counter, and each tag is read again when next used.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "backend/private_tag.h"
#include "backend/tag_cache.h"
#include "store/nodes.h"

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
#define SH_EQUAL(table, a, b) ((a).length == (b).length && memcmp((a).name, (b).name, (a).length) == 0)
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

static MemoryContext cache_context = NULL;
static tagmap_hash *tags = NULL;

void
segid_tag_cache_init(void)
{
	cache_context = AllocSetContextCreate(TopMemoryContext, "segid tags", ALLOCSET_DEFAULT_SIZES);
	tags = tagmap_create(cache_context, INITIAL_TAGS, NULL);
}

/* A tag that this backend has used before, or null. */
SegidTag *
segid_tag_find(const char *name, int length)
{
	TagSlot *slot = tagmap_lookup(tags, (TagKey){name, length});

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
	segid_definition_require(name, &definition);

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

/* A claim would store the new shape in the mark, and stop the old definition if this one is rolled back. */
static void
check_shape_is_committed(const char *tag, const SegidDefinition *definition)
{
	char shape[SEGID_SHAPE_SIZE];
	SegidMark mark;

	if (!definition->uncommitted || !segid_mark_read(tag, &mark) || mark.shape[0] == '\0')
		return;
	segid_shape_name(&definition->shape, shape);
	if (strcmp(shape, mark.shape) != 0)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("tag \"%s\" cannot be used in the transaction that changed its mode", tag),
				errhint("Commit first."));
}

static void
attach(SegidTag *tag, const SegidDefinition *definition)
{
	SegidEntry *private_entry = segid_private_entry(tag->name);

	if (private_entry != NULL)
		tag->handle = segid_entry_open(private_entry, &definition->shape);
	else
	{
		check_shape_is_committed(tag->name, definition);
		tag->handle = segid_entry_attach(tag->name, &definition->shape, &tag->handle);
	}
	tag->is_private = private_entry != NULL;
}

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
	segid_definition_require(tag->name, &definition);
	do
	{
		if (!same_definition(&definition, &tag->definition) || tag->node != segid_node)
			tag->revision++;
		memcpy(&tag->definition, &definition, sizeof(definition));
		tag->node = segid_node;
		attach(tag, &definition);
		segid_definition_require(tag->name, &definition);
	} while (!same_definition(&definition, &tag->definition));

	tag->operation = (SegidOperation){.floor = definition.start - 1, .max_value = definition.max_value};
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

void
segid_tag_check_user(SegidTag *tag)
{
	Oid user = GetUserId();
	MemoryContext old_context;

	if (list_member_oid(tag->allowed, user))
		return;
	if (!segid_definition_usable_by(tag->name, &tag->definition, user))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for tag \"%s\"", tag->name),
				errhint("Have its owner run segid_grant(%s, %s).",
						quote_literal_cstr(tag->name), quote_literal_cstr(GetUserNameFromId(user, false))));
	old_context = MemoryContextSwitchTo(cache_context);
	tag->allowed = lappend_oid(tag->allowed, user);
	MemoryContextSwitchTo(old_context);
}

static void
check_node(SegidTag *tag)
{
	int nodes = segid_shape_node_count(&tag->definition.shape);

	if (nodes == 1)
		return;
	if (tag->node == SEGID_NO_NODE)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("tag \"%s\" needs a node number, and segid.node gives none", tag->name),
				errhint("Set segid.node to a number from 0 to %d that no other server has, or to \"hostname\" if the host's name ends in one.",
						nodes - 1));
	if (tag->node >= nodes)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("segid.node is %d, and tag \"%s\" allows 0 to %d", tag->node, tag->name, nodes - 1),
				errhint("Give this server a number in that range that no other server has."));
}

static void
check_no_rival(const SegidTag *tag)
{
	const SegidShape *shape = &tag->definition.shape;
	char *rival = segid_nodes_rival(tag->name, shape, tag->node);

	if (rival != NULL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("tag \"%s\" could have the same node number here as on \"%s\"", tag->name, rival),
				errdetail("That server got its number from this database."),
				segid_kind_of(shape)->has_upstream ? errhint("Give all servers one authority. Once none uses a number from here, empty segid.nodes.")
												   : errhint("Set segid.node to what segid_register_node returns for a name of this server's own."));
}

static void
check_not_subscribed(const SegidTag *tag)
{
	char shape[SEGID_SHAPE_SIZE];

	segid_shape_name(&tag->definition.shape, shape);
	if (!segid_shape_is_multi_writer(shape) && segid_table_subscribed(SEGID_MARKS))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("tag \"%s\" cannot issue IDs on a subscriber", tag->name),
				errdetail("segid.marks is in an enabled subscription, so the publisher may issue the same IDs."),
				errhint("To move the tag here, run segid_freeze on the publisher, let the subscription catch up, drop it, and run segid_thaw here."));
}

static void
find_upstream(SegidTag *tag)
{
	const SegidDefinition *definition = &tag->definition;

	if (tag->is_private)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("tag \"%s\" cannot draw from its upstream in the transaction that created it", tag->name),
				errhint("Commit first."));
	tag->operation.server = get_foreign_server_oid(NameStr(definition->upstream), true);
	tag->operation.owner = get_role_oid(NameStr(definition->owner), true);
	if (!OidIsValid(tag->operation.server))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("server \"%s\", the upstream of tag \"%s\", does not exist", NameStr(definition->upstream), tag->name),
				errhint("Create it with CREATE SERVER, and a user mapping for the tag's owner."));
	if (!OidIsValid(tag->operation.owner))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("role \"%s\", the owner of tag \"%s\", does not exist", NameStr(definition->owner), tag->name),
				errhint("Give the tag an owner with a user mapping, with segid_alter."));
}

/* Everything that must hold for this user to draw from a refreshed tag, here and now. */
void
segid_tag_check_draw(SegidTag *tag)
{
	segid_tag_check_user(tag);
	if (tag->may_issue)
		return;
	check_node(tag);
	check_no_rival(tag);
	check_not_subscribed(tag);
	if (segid_kind_of(&tag->definition.shape)->has_upstream)
		find_upstream(tag);
	tag->may_issue = true;
}
