/*
 * copy_from.c
 *		Serving the sequences of a COPY FROM, under segid.serve_sequences.
 *
 * COPY plans no query, so no hook can change its defaults. For a plain COPY, segid therefore makes
 * the server's calls itself, and replaces the defaults after they are set up and before the first
 * row. The server has by then decided whether to batch the rows, from the original defaults.
 *
 * Any other COPY is left to the server, which also raises the errors. It draws with the server's
 * nextval, so its transaction is registered as a writer beforehand, for the horizon.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "commands/copy.h"
#include "commands/copyfrom_internal.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "api/copy_from.h"
#include "api/plans.h"
#include "backend/sequence.h"
#include "store/sequence_uses.h"

int segid_copy_known_calls = 0;

static List *
uses_of(Relation table)
{
	SegidNextvals nextvals = segid_nextvals();

	return segid_table_uses(RelationGetRelid(table), &nextvals);
}

/* Whether a COPY FROM is of the plain kind, and its table has a use for a sequence. */
bool
segid_copy_can_serve(const CopyStmt *statement, Relation table)
{
	char kind = table->rd_rel->relkind;

	return statement->whereClause == NULL && !statement->is_program &&
		   (statement->filename == NULL ||
			has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES)) &&
		   (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) && !XactReadOnly &&
		   !IsInParallelMode() &&
		   check_enable_rls(RelationGetRelid(table), InvalidOid, true) != RLS_ENABLED &&
		   uses_of(table) != NIL;
}

/* Checks the user's rights as COPY does. That also calls the hook which auditing relies on. */
static void
check_rights(ParseState *parser, const CopyStmt *statement, Relation table)
{
	ParseNamespaceItem *item =
		addRangeTableEntryForRelation(parser, table, RowExclusiveLock, NULL, false, false);
	List *numbers = CopyGetAttnums(RelationGetDescr(table), table, statement->attlist);
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach (cell, numbers)
		columns = bms_add_member(columns, lfirst_int(cell) - FirstLowInvalidHeapAttributeNumber);
	segid_check_insert(parser, item, columns);
}

static void
replace_defaults(CopyFromState copy)
{
	MemoryContext old_context = MemoryContextSwitchTo(copy->copycontext);

	for (int i = 0; i < SEGID_COPY_DEFAULTS(copy); i++)
	{
		Node *original = NULL;
		Node *replaced;

		/* The place of a dropped column is not even initialized. */
		if (SEGID_COPY_HAS_PLACE(copy, i) && copy->defexprs[i] != NULL)
			original = (Node *) copy->defexprs[i]->expr;
		replaced = segid_with_stand_ins(original);
		if (replaced != original)
			copy->defexprs[i] = ExecInitExpr((Expr *) replaced, NULL);
	}
	MemoryContextSwitchTo(old_context);
}

/* Runs a COPY for which segid_copy_can_serve is true, and returns the number of rows. */
uint64
segid_copy_serve(ParseState *parser, const CopyStmt *statement, Relation table)
{
	CopyFromState copy;
	uint64 rows;

	check_rights(parser, statement, table);
	segid_copy_known_calls = INT_MAX;
	copy = BeginCopyFrom(parser, table, NULL, statement->filename, false, NULL, statement->attlist,
						 statement->options);
	segid_copy_known_calls = 0;
	replace_defaults(copy);
	rows = CopyFrom(copy);
	EndCopyFrom(copy);
	return rows;
}

/* Whether a COPY may take a column's value from its default. */
static bool
may_use_default(const CopyStmt *statement, Relation table, AttrNumber column)
{
	char *name = NameStr(TupleDescAttr(RelationGetDescr(table), column - 1)->attname);
	ListCell *cell;

	foreach (cell, statement->options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, "default") == 0)
			return true;
	}
	return statement->attlist != NIL && !list_member(statement->attlist, makeString(name));
}

/* Registers this transaction as a writer of the sequences that the server's COPY will draw from. */
void
segid_copy_register_writer(const CopyStmt *statement, Relation table)
{
	List *uses = XactReadOnly ? NIL : uses_of(table);
	ListCell *cell;

	foreach (cell, uses)
	{
		const SegidUse *use = lfirst(cell);

		if (use->served || !OidIsValid(use->sequence) ||
			get_rel_relkind(use->sequence) != RELKIND_SEQUENCE ||
			!may_use_default(statement, table, use->column))
			continue;
		segid_sequence_register_writer(use->sequence);
		segid_copy_known_calls += use->identity == '\0';
	}
}
