/*
 * definition.c
 *		Rows of segid.tags.
 *
 * A tag is a named source of IDs, and its definition is the options that it was created or altered
 * with. How far the tag has counted is kept apart, in its mark (see mark.c). A SegidDefinition has
 * the row's contents, and also the node number and Citus group, which depend on the server.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "store/definition.h"
#include "store/statement.h"
#include "store/tables.h"

enum TagsColumn
{
	TAGS_TAG = 1,
	TAGS_MODE,
	TAGS_OWNER,
	TAGS_START,
	TAGS_STEP,
	TAGS_MAX_STEP,
	TAGS_MAX_VALUE,
	TAGS_CACHE,
	TAGS_NODES,
	TAGS_UPSTREAM,
	TAGS_EPOCH,
	TAGS_NODE_BITS,
	TAGS_SEQUENCE_BITS,
	TAGS_ON_CLOCK_ROLLBACK
};

const char *const segid_cache_names[] = {"statement", "backend", "none", NULL};
const char *const segid_rollback_names[] = {"wait", "continue", NULL};

static void
parse_row(Relation rel, HeapTuple row, SegidDefinition *definition)
{
	SegidShape *shape = &definition->shape;
	char *mode = TextDatumGetCString(segid_table_column(rel, row, TAGS_MODE));
	Name upstream = DatumGetName(segid_table_column(rel, row, TAGS_UPSTREAM));

	memset(definition, 0, sizeof(*definition));
	segid_role_read(rel, row, &definition->owner);
	definition->start = DatumGetInt64(segid_table_column(rel, row, TAGS_START));
	definition->step = DatumGetInt64(segid_table_column(rel, row, TAGS_STEP));
	definition->max_step = DatumGetInt64(segid_table_column(rel, row, TAGS_MAX_STEP));
	definition->max_value = DatumGetInt64(segid_table_column(rel, row, TAGS_MAX_VALUE));
	definition->cache = segid_table_option(rel, row, TAGS_CACHE, segid_cache_names);
	definition->uncommitted =
		TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(row->t_data));
	shape->nodes = DatumGetInt32(segid_table_column(rel, row, TAGS_NODES));
	if (upstream != NULL)
		definition->upstream = *upstream;
	shape->layout.sequence_bits = DatumGetInt32(segid_table_column(rel, row, TAGS_SEQUENCE_BITS));
	shape->kind = segid_kind_for(strcmp(mode, segid_kinds[SEGID_SNOWFLAKE].mode) == 0, shape->nodes,
								 upstream != NULL);
	if (segid_kind_of(shape)->uses_clock)
	{
		shape->layout.epoch_ms =
			segid_unix_ms(DatumGetTimestampTz(segid_table_column(rel, row, TAGS_EPOCH)));
		shape->layout.node_bits = DatumGetInt32(segid_table_column(rel, row, TAGS_NODE_BITS));
		definition->on_clock_rollback =
			segid_table_option(rel, row, TAGS_ON_CLOCK_ROLLBACK, segid_rollback_names);
	}
}

/*
 * Reads the part of a definition that is in segid.tags. Returns false if there is no such tag. If
 * "stamp" is not null, it gets what is needed to tell later that the row is unchanged.
 */
bool
segid_definition_read_row(const char *tag, SegidDefinition *definition, SegidRowStamp *stamp)
{
	Relation rel = segid_table_open(SEGID_TAGS);
	HeapTuple row = segid_table_fetch(rel, tag);

	if (row != NULL)
		parse_row(rel, row, definition);
	if (row != NULL && stamp != NULL)
		*stamp = segid_row_stamp(rel, row);
	segid_table_close(rel);
	return row != NULL;
}

/* Fills in the part of a definition that depends on this server: its group and node number. */
void
segid_definition_complete(const char *tag, SegidDefinition *definition)
{
	definition->group = segid_citus_tag_group(tag, &definition->group_uncommitted);
	if (definition->shape.kind == SEGID_SNOWFLAKE && definition->group != SEGID_NO_GROUP)
		definition->node = definition->group;
	else
		definition->node = segid_node;
}

/*
 * Reads a whole definition as it is committed now, or as this transaction has changed it. Returns
 * false if there is no such tag.
 */
bool
segid_definition_read(const char *tag, SegidDefinition *definition)
{
	if (!segid_definition_read_row(tag, definition, NULL))
		return false;
	segid_definition_complete(tag, definition);
	return true;
}

/* Reads a definition, or raises an error that suggests what was meant. */
void
segid_definition_require(const char *tag, SegidDefinition *definition)
{
	if (!segid_definition_read(tag, definition))
		segid_object_report_missing(tag, SEGID_TAG);
}

/* Whether a tag exists, or an open transaction is creating or dropping it. */
bool
segid_definition_may_exist(const char *tag)
{
	Relation rel = segid_table_open(SEGID_TAGS);
	SnapshotData dirty;
	bool found;

	InitDirtySnapshot(dirty);
	found = segid_table_scan(rel, tag, &dirty) != NIL;
	segid_table_close(rel);
	return found;
}

/*
 * Returns the foreign server that is a tag's upstream. The result is invalid if the tag has no
 * upstream, or the server does not exist.
 */
Oid
segid_definition_server(const SegidDefinition *definition)
{
	return segid_kind_of(&definition->shape)->has_upstream
			   ? get_foreign_server_oid(NameStr(definition->upstream), true)
			   : InvalidOid;
}

/*
 * Raises an error unless a tag's owner has USAGE on its foreign server. This is checked at
 * creation, and whenever the worker is about to call that server.
 */
void
segid_definition_check_upstream(Oid server, Oid owner)
{
	if (object_aclcheck(ForeignServerRelationId, server, owner, ACL_USAGE) != ACLCHECK_OK)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for foreign server %s",
					   GetForeignServer(server)->servername),
				errhint("Grant USAGE on it to the tag's owner."));
}

/* The value for the on_clock_rollback column, which is null except for a snowflake tag. */
static NullableDatum
clock_rollback_argument(const SegidDefinition *definition)
{
	return segid_text_or_null(segid_kind_of(&definition->shape)->uses_clock
								  ? segid_rollback_names[definition->on_clock_rollback]
								  : NULL);
}

/* Inserts a tag's definition. Returns false if the tag already exists. */
bool
segid_definition_insert(const char *tag, const SegidDefinition *definition, const char *description)
{
	static SegidStatement statement = {
		"INSERT INTO segid.tags"
		" VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)"
		" ON CONFLICT DO NOTHING",
		{TEXTOID, TEXTOID, TEXTOID, INT8OID, INT8OID, INT8OID, INT8OID, TEXTOID, INT4OID, TEXTOID,
		 TIMESTAMPTZOID, INT4OID, INT4OID, TEXTOID, TEXTOID},
	};
	const SegidLayout *layout = &definition->shape.layout;
	bool snowflake = segid_kind_of(&definition->shape)->uses_clock;
	NullableDatum arguments[] = {
		segid_text_or_null(tag),
		segid_text_or_null(segid_kind_of(&definition->shape)->mode),
		segid_text_or_null(segid_role_name(&definition->owner)),
		segid_datum(Int64GetDatum(definition->start)),
		segid_datum(Int64GetDatum(definition->step)),
		segid_datum(Int64GetDatum(definition->max_step)),
		segid_datum(Int64GetDatum(definition->max_value)),
		segid_text_or_null(segid_cache_names[definition->cache]),
		segid_datum(Int32GetDatum(definition->shape.nodes)),
		segid_text_or_null(NameStr(definition->upstream)),
		segid_datum_if(snowflake,
					   TimestampTzGetDatum((layout->epoch_ms - SEGID_UNIX_TO_POSTGRES_MS) * 1000)),
		segid_datum_if(snowflake, Int32GetDatum(layout->node_bits)),
		segid_datum_if(snowflake, Int32GetDatum(layout->sequence_bits)),
		clock_rollback_argument(definition),
		segid_text_or_null(description),
	};

	return segid_statement_run(&statement, arguments, NULL, NULL) == 1;
}

/*
 * Writes the columns that segid_alter can change, apart from the owner. A null "description" keeps
 * the stored one, and an empty one removes it.
 */
void
segid_definition_update(const char *tag, const SegidDefinition *definition, const char *description)
{
	static SegidStatement statement = {
		"UPDATE segid.tags SET step = $2, max_step = $3, max_value = $4, cache = $5,"
		" on_clock_rollback = $6,"
		" description = CASE WHEN $7 THEN $8 ELSE description END WHERE tag = $1",
		{TEXTOID, INT8OID, INT8OID, INT8OID, TEXTOID, TEXTOID, BOOLOID, TEXTOID},
	};
	NullableDatum arguments[] = {
		segid_text_or_null(tag),
		segid_datum(Int64GetDatum(definition->step)),
		segid_datum(Int64GetDatum(definition->max_step)),
		segid_datum(Int64GetDatum(definition->max_value)),
		segid_text_or_null(segid_cache_names[definition->cache]),
		clock_rollback_argument(definition),
		segid_datum(BoolGetDatum(description != NULL)),
		segid_text_or_null(description),
	};

	(void) segid_statement_run(&statement, arguments, NULL, NULL);
}
