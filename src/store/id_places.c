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
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_partitioned_table.h"
#include "catalog/pg_type.h"
#include "nodes/parsenodes.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "store/columns.h"
#include "store/expression.h"
#include "store/id_limits.h"
#include "store/id_places.h"

typedef struct Place
{
	Oid table;
	AttrNumber column;
	int characters; /* how many a text has beside the ID's digits */
} Place;

/* No restore brings back a temporary table, though a failover can leave one in the catalog. */
static bool
is_temporary(Oid table)
{
	return isAnyTempNamespace(get_rel_namespace(table));
}

/* Foreign keys may form a cycle, so a column is added only once. */
static List *
append_place(List *places, Place place)
{
	ListCell *cell;

	foreach (cell, places)
		if (((Place *) lfirst(cell))->table == place.table &&
			((Place *) lfirst(cell))->column == place.column)
			return places;
	if (is_temporary(place.table))
		return places;
	return lappend(places, memcpy(palloc(sizeof(Place)), &place, sizeof(Place)));
}

/* Returns the column of the same name in a parent or a child table. */
static Place
same_place_in(Oid table, const Place *place)
{
	const char *name = get_attname(place->table, place->column, true);

	return (Place){table, get_attnum(table, name != NULL ? name : ""), place->characters};
}

/* Returns copies of the rows of the constraints that depend on a column, or on a domain. */
static List *
constraints_on(Oid class, Oid object, AttrNumber column)
{
	List *rows = NIL;
	ListCell *cell;

	foreach (cell, segid_dependents(class, object))
	{
		const FormData_pg_depend *user = lfirst(cell);
		HeapTuple row = user->classid == ConstraintRelationId && user->refobjsubid == column
							? SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(user->objid))
							: NULL;

		if (HeapTupleIsValid(row))
			rows = lappend(rows, row);
	}
	return rows;
}

/* Appends the column through which a constraint refers to a place, if it is such a foreign key. */
static List *
append_referrer(List *places, const Place *place, HeapTuple constraint)
{
	Form_pg_constraint form = (Form_pg_constraint) GETSTRUCT(constraint);
	AttrNumber referring[INDEX_MAX_KEYS];
	AttrNumber referred[INDEX_MAX_KEYS];
	int count = 0;

	if (form->contype == CONSTRAINT_FOREIGN && form->confrelid == place->table)
		DeconstructFkConstraintRow(constraint, &count, referring, referred, NULL, NULL, NULL, NULL,
								   NULL);
	for (int i = 0; i < count; i++)
		if (referred[i] == place->column)
			places = append_place(places, (Place){form->conrelid, referring[i], place->characters});
	return places;
}

/* Appends the columns that get a place's IDs: those of its child tables, and its referrers. */
static List *
append_followers(List *places, const Place *place, List *constraints)
{
	ListCell *cell;

	foreach (cell, find_inheritance_children(place->table, NoLock))
		places = append_place(places, same_place_in(lfirst_oid(cell), place));
	foreach (cell, constraints)
		places = append_referrer(places, place, lfirst(cell));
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

/* The same for the table and for each that it is a partition of. */
static bool
is_in_ranges(const Place *place)
{
	bool found = is_range_key(place);
	ListCell *cell;

	foreach (cell, get_partition_ancestors(place->table))
	{
		Place above = same_place_in(lfirst_oid(cell), place);

		found |= is_range_key(&above);
	}
	return found;
}

/* Returns the largest ID that the CHECKs among the constraints of a column or a domain allow. */
static int64
limit_of_checks(List *constraints, Oid domain, AttrNumber column)
{
	int64 largest = PG_INT64_MAX;
	ListCell *cell;

	foreach (cell, constraints)
	{
		Form_pg_constraint form = (Form_pg_constraint) GETSTRUCT((HeapTuple) lfirst(cell));
		bool isnull;
		Datum check = SysCacheGetAttr(CONSTROID, lfirst(cell), Anum_pg_constraint_conbin, &isnull);
		int64 limit = isnull || form->contypid != domain
						  ? PG_INT64_MAX
						  : segid_limit_of_check(stringToNode(TextDatumGetCString(check)), column);

		largest = Min(largest, limit);
	}
	return largest;
}

/* The same for a type, if it is a domain, and for the domains that it is based on. */
static int64
limit_of_domain(Oid type)
{
	HeapTuple row = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(type));
	int64 own;
	int64 inherited;

	if (!HeapTupleIsValid(row) || ((Form_pg_type) GETSTRUCT(row))->typtype != TYPTYPE_DOMAIN)
		return PG_INT64_MAX;
	own = limit_of_checks(constraints_on(TypeRelationId, type, 0), type, InvalidAttrNumber);
	inherited = limit_of_domain(((Form_pg_type) GETSTRUCT(row))->typbasetype);
	return Min(own, inherited);
}

/* Returns the largest ID that a column's type and constraints allow. */
static int64
largest_id(const Place *place, List *constraints)
{
	HeapTuple row = SearchSysCacheCopyAttNum(place->table, place->column);
	Form_pg_attribute column;
	int64 by_type;
	int64 by_domain;
	int64 by_checks;

	if (!HeapTupleIsValid(row))
		return PG_INT64_MAX;
	column = (Form_pg_attribute) GETSTRUCT(row);
	by_type = segid_limit_of_type(column->atttypid, column->atttypmod, place->characters);
	by_domain = limit_of_domain(column->atttypid);
	by_checks = limit_of_checks(constraints, InvalidOid, place->column);
	return Min(by_type, Min(by_domain, by_checks));
}

/* Returns the default of a column, or else of its domain. */
static Node *
default_of(Oid table, AttrNumber column)
{
	Node *own = segid_column_default(table, column);
	Oid type = get_atttype(table, column);

	return own != NULL || !OidIsValid(type) ? own : get_typdefault(type);
}

/* Looks at every column that stores a tag's IDs, as numbers or within a text. */
SegidIdPlaces
segid_id_places(const char *tag)
{
	SegidIdPlaces result = {PG_INT64_MAX, false};
	List *places = NIL;
	ListCell *cell;

	foreach (cell, segid_columns_of(tag))
	{
		const SegidColumn *column = lfirst(cell);
		AttrNumber number = get_attnum(column->table, NameStr(column->name));
		SegidIdUse use = segid_use_of_tag(default_of(column->table, number), tag);

		if (is_temporary(column->table))
			continue;
		result.narrowest = Min(result.narrowest, use.largest);
		if (use.grows)
			places = append_place(places, (Place){column->table, number, use.characters});
	}

	/* The list grows while it is walked. */
	for (int i = 0; i < list_length(places); i++)
	{
		const Place *place = list_nth(places, i);
		List *constraints = constraints_on(RelationRelationId, place->table, place->column);
		int64 largest = largest_id(place, constraints);

		result.narrowest = Min(result.narrowest, largest);
		result.partitioned |= is_in_ranges(place);
		places = append_followers(places, place, constraints);
	}
	return result;
}
