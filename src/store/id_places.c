/*
 * id_places.c
 *		What the columns that hold a tag's IDs can take.
 *
 * A leap makes a tag's IDs much larger, and cannot be undone. So it must first be known that rows
 * with such IDs can be stored: in each column whose default draws from the tag, and in each that
 * refers to one of those through a chain of foreign keys. Only the catalogs are read, and no table
 * is locked, since the worker runs this.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_partitioned_table.h"
#include "nodes/parsenodes.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "store/columns.h"
#include "store/expression.h"
#include "store/id_places.h"

typedef struct Place
{
	Oid table;
	AttrNumber column;
} Place;

static List *
append_place(List *places, Oid table, AttrNumber column)
{
	Place *place = palloc(sizeof(Place));

	*place = (Place){table, column};
	return lappend(places, place);
}

/* Foreign keys may form a cycle, so a column that one of them leads to is added only once. */
static List *
append_new_place(List *places, Oid table, AttrNumber column)
{
	ListCell *cell;

	foreach (cell, places)
		if (((Place *) lfirst(cell))->table == table && ((Place *) lfirst(cell))->column == column)
			return places;
	return append_place(places, table, column);
}

/* Appends the column through which a constraint refers to a place, if it is such a foreign key. */
static List *
append_referrer(List *places, const Place *place, Oid constraint)
{
	HeapTuple row = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	Form_pg_constraint form;
	AttrNumber referring[INDEX_MAX_KEYS];
	AttrNumber referred[INDEX_MAX_KEYS];
	int count = 0;

	if (!HeapTupleIsValid(row))
		return places;
	form = (Form_pg_constraint) GETSTRUCT(row);
	if (form->contype == CONSTRAINT_FOREIGN && form->confrelid == place->table)
		DeconstructFkConstraintRow(row, &count, referring, referred, NULL, NULL, NULL, NULL, NULL);
	for (int i = 0; i < count; i++)
		if (referred[i] == place->column)
			places = append_new_place(places, form->conrelid, referring[i]);
	ReleaseSysCache(row);
	return places;
}

static List *
append_referrers(List *places, const Place *place)
{
	ListCell *cell;

	foreach (cell, segid_dependents(RelationRelationId, place->table))
	{
		const FormData_pg_depend *user = lfirst(cell);

		if (user->classid == ConstraintRelationId && user->refobjsubid == place->column)
			places = append_referrer(places, place, user->objid);
	}
	return places;
}

/* Whether a table is partitioned by ranges of this column, or of an expression that uses it. */
static bool
is_range_key(const Place *place)
{
	HeapTuple row = SearchSysCache1(PARTRELID, ObjectIdGetDatum(place->table));
	Form_pg_partitioned_table key;
	Bitmapset *used = NULL;
	Datum expressions;
	bool isnull;
	bool found;

	if (!HeapTupleIsValid(row))
		return false;
	key = (Form_pg_partitioned_table) GETSTRUCT(row);
	expressions = SysCacheGetAttr(PARTRELID, row, Anum_pg_partitioned_table_partexprs, &isnull);
	if (!isnull)
		pull_varattnos(stringToNode(TextDatumGetCString(expressions)), 1, &used);
	found = bms_is_member(place->column - FirstLowInvalidHeapAttributeNumber, used);
	for (int i = 0; i < key->partnatts; i++)
		found |= key->partattrs.values[i] == place->column;
	found &= key->partstrat == PARTITION_STRATEGY_RANGE;
	ReleaseSysCache(row);
	return found;
}

/* Returns the largest ID that a column can store. One that is not a number sets no limit. */
static int64
largest_id(const Place *place)
{
	HeapTuple row = SearchSysCacheAttNum(place->table, place->column);
	int64 largest;

	if (!HeapTupleIsValid(row))
		return PG_INT64_MAX;
	largest = segid_type_max(((Form_pg_attribute) GETSTRUCT(row))->atttypid,
							 ((Form_pg_attribute) GETSTRUCT(row))->atttypmod);
	ReleaseSysCache(row);
	return largest < 0 ? PG_INT64_MAX : largest;
}

/* Looks at every column that stores a tag's IDs as numbers. */
SegidIdPlaces
segid_id_places(const char *tag)
{
	SegidIdPlaces result = {PG_INT64_MAX, false};
	List *places = NIL;
	ListCell *cell;

	foreach (cell, segid_columns_of(tag))
	{
		const SegidColumn *column = lfirst(cell);

		if (column->type_max >= 0)
			places = append_place(places, column->table,
								  get_attnum(column->table, NameStr(column->name)));
	}

	/* The list grows while it is walked. */
	for (int i = 0; i < list_length(places); i++)
	{
		const Place *place = list_nth(places, i);

		result.narrowest = Min(result.narrowest, largest_id(place));
		result.partitioned |= is_range_key(place);
		places = append_referrers(places, place);
	}
	return result;
}
