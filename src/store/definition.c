/*
 * definition.c
 *		Rows of segid.tags.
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
parse(Relation rel, HeapTuple row, SegidDefinition *definition)
{
	SegidShape *shape = &definition->shape;
	char *mode = TextDatumGetCString(segid_table_column(rel, row, TAGS_MODE));
	Name upstream = DatumGetName(segid_table_column(rel, row, TAGS_UPSTREAM));

	memset(definition, 0, sizeof(*definition));
	namestrcpy(&definition->owner, DatumGetCString(segid_table_column(rel, row, TAGS_OWNER)));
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

/* The part of a definition that is in its row, and the row's stamp if asked. */
bool
segid_definition_read_row(const char *tag, SegidDefinition *definition, SegidRowStamp *stamp)
{
	Relation rel = segid_table_open(SEGID_TAGS);
	HeapTuple row = segid_table_fetch(rel, tag);

	if (row != NULL)
		parse(rel, row, definition);
	if (row != NULL && stamp != NULL)
		*stamp = segid_row_stamp(rel, row);
	segid_table_close(rel);
	return row != NULL;
}

/* Adds the rest, which depends on the server. */
void
segid_definition_complete(const char *tag, SegidDefinition *definition)
{
	definition->group = segid_citus_tag_group(tag, &definition->group_uncommitted);
	definition->node =
		definition->shape.kind == SEGID_SNOWFLAKE && definition->group != SEGID_NO_GROUP
			? definition->group
			: segid_node;
}

/* The definition as committed now, or as this transaction has changed it. */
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

/* Also true while a transaction that creates or drops the tag is still open. */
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

/* The foreign server of a tag's upstream. Invalid if it has none, or that does not exist. */
Oid
segid_definition_server(const SegidDefinition *definition)
{
	return segid_kind_of(&definition->shape)->has_upstream
			   ? get_foreign_server_oid(NameStr(definition->upstream), true)
			   : InvalidOid;
}

/* A tag's owner needs USAGE on its upstream, at creation and at every claim. */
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

static NullableDatum
rollback_datum(const SegidDefinition *definition)
{
	return segid_text(segid_kind_of(&definition->shape)->uses_clock
						  ? segid_rollback_names[definition->on_clock_rollback]
						  : NULL);
}

/* False if the tag exists. */
bool
segid_definition_insert(const char *tag, const SegidDefinition *definition, const char *description)
{
	static SegidStatement statement = {
		"INSERT INTO segid.tags VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15) ON CONFLICT DO NOTHING",
		{TEXTOID, TEXTOID, TEXTOID, INT8OID, INT8OID, INT8OID, INT8OID, TEXTOID, INT4OID, TEXTOID,
		 TIMESTAMPTZOID, INT4OID, INT4OID, TEXTOID, TEXTOID},
	};
	const SegidLayout *layout = &definition->shape.layout;
	bool snowflake = segid_kind_of(&definition->shape)->uses_clock;
	NullableDatum arguments[] = {
		segid_text(tag),
		segid_text(segid_kind_of(&definition->shape)->mode),
		segid_text(NameStr(definition->owner)),
		segid_datum(Int64GetDatum(definition->start)),
		segid_datum(Int64GetDatum(definition->step)),
		segid_datum(Int64GetDatum(definition->max_step)),
		segid_datum(Int64GetDatum(definition->max_value)),
		segid_text(segid_cache_names[definition->cache]),
		segid_datum(Int32GetDatum(definition->shape.nodes)),
		segid_text(NameStr(definition->upstream)),
		segid_datum_if(snowflake,
					   TimestampTzGetDatum((layout->epoch_ms - SEGID_UNIX_TO_POSTGRES_MS) * 1000)),
		segid_datum_if(snowflake, Int32GetDatum(layout->node_bits)),
		segid_datum_if(snowflake, Int32GetDatum(layout->sequence_bits)),
		rollback_datum(definition),
		segid_text(description),
	};

	return segid_statement_run(&statement, arguments, NULL, NULL) == 1;
}

/* Writes what segid_alter can change. A null description is kept, and an empty one removed. */
void
segid_definition_update(const char *tag, const SegidDefinition *definition, const char *description)
{
	static SegidStatement statement = {
		"UPDATE segid.tags SET owner = $2, step = $3, max_step = $4, max_value = $5, cache = $6, on_clock_rollback = $7,"
		" description = CASE WHEN $8 THEN $9 ELSE description END WHERE tag = $1",
		{TEXTOID, TEXTOID, INT8OID, INT8OID, INT8OID, TEXTOID, TEXTOID, BOOLOID, TEXTOID},
	};
	NullableDatum arguments[] = {
		segid_text(tag),
		segid_text(NameStr(definition->owner)),
		segid_datum(Int64GetDatum(definition->step)),
		segid_datum(Int64GetDatum(definition->max_step)),
		segid_datum(Int64GetDatum(definition->max_value)),
		segid_text(segid_cache_names[definition->cache]),
		rollback_datum(definition),
		segid_datum(BoolGetDatum(description != NULL)),
		segid_text(description),
	};

	(void) segid_statement_run(&statement, arguments, NULL, NULL);
}
