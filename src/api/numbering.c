/*
 * numbering.c
 *		Reading a numbered column's settings from its triggers.
 *
 * A "numbering" says which counter fills which column, and from which other columns a row takes its
 * scope, the time that decides its period, and whether it is due for a number.
 *
 * The settings are kept in the first of the column's triggers. Its first argument is the counter's
 * name, and the others are words:
 *
 *		scope (once for each column), time, when	which columns there are
 *		value=TEXT									a value of "when" that makes a row due
 *		zone=NAME									the time zone of a timestamp column
 *		at_commit, keep_unreadable					those options
 *		bare_numbers								release 1.1 set the column up
 *		key=N										ties the column's triggers together
 *
 * Its UPDATE OF list has the numbered column, and then the scope, time and "when" columns. The
 * server keeps that list right through renames and on partitions, which it would not do for names
 * in the arguments. The other triggers have only the key. numbered_column.c says what each does.
 *
 * Anyone can create such triggers by hand, so nothing in them is trusted.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/partition.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "api/numbering.h"
#include "base/time_zone.h"
#include "store/row_update.h"

/* ANYENUMOID stands for every enum type. */
static const Oid column_types[] = {INT2OID, INT4OID, INT8OID, TEXTOID, VARCHAROID, InvalidOid};
static const Oid time_types[] = {TIMESTAMPTZOID, TIMESTAMPOID, DATEOID, InvalidOid};

/* The text of these depends on no setting. */
static const Oid scope_types[] = {INT2OID, INT4OID, INT8OID, TEXTOID, VARCHAROID, BPCHAROID,
								  NAMEOID, UUIDOID, BOOLOID, ANYENUMOID, InvalidOid};

static void
report_foreign_trigger(const Trigger *trigger)
{
	ereport(ERROR,
			errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("trigger \"%s\" was not made by segid_number_column", trigger->tgname));
}

/*
 * Describes the column at index "place" of the trigger's UPDATE OF list. It must have one of
 * "types", or a domain over one. "wanted" names those types in the error.
 */
static SegidNumberingColumn
read_trigger_column(Relation rel, const Trigger *trigger, int place, const Oid *types,
					const char *wanted)
{
	Form_pg_attribute attribute;
	SegidNumberingColumn column;

	if (place >= trigger->tgnattr)
		report_foreign_trigger(trigger);
	attribute = TupleDescAttr(RelationGetDescr(rel), trigger->tgattr[place] - 1);
	column = (SegidNumberingColumn){
		.number = attribute->attnum,
		.name = pstrdup(NameStr(attribute->attname)),
		.type = attribute->atttypid,
		.modifier = attribute->atttypmod,
	};
	column.base_type = getBaseTypeAndTypmod(column.type, &column.modifier);
	while (OidIsValid(*types) && *types != column.base_type &&
		   !(*types == ANYENUMOID && type_is_enum(column.base_type)))
		types++;
	if (!OidIsValid(*types))
		ereport(ERROR,
				errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" is of type %s, and must be %s",
					   column.name, format_type_be(column.type), wanted));
	return column;
}

/* Returns the rest of an argument that begins with "prefix", or NULL. */
static const char *
after_prefix(const char *argument, const char *prefix)
{
	return strncmp(argument, prefix, strlen(prefix)) == 0 ? argument + strlen(prefix) : NULL;
}

/*
 * Returns the key in a trigger's last argument, or zero. A counter's name is never taken for one.
 */
int
segid_trigger_key(const Trigger *trigger)
{
	const char *digits = trigger->tgnargs > (trigger->tgnattr > 0)
							 ? after_prefix(trigger->tgargs[trigger->tgnargs - 1], "key=")
							 : NULL;

	return digits != NULL ? (int) strtol(digits, NULL, 10) : 0;
}

/* Returns how often "word" is among the trigger's arguments after the counter's name. */
static int
count_word(const Trigger *trigger, const char *word)
{
	int count = 0;

	for (int i = 1; i < trigger->tgnargs; i++)
		count += strcmp(trigger->tgargs[i], word) == 0;
	return count;
}

/* Reads the time zone and the values of the "when" column. */
static void
read_values(const Trigger *trigger, SegidNumbering *numbering)
{
	for (int i = 1; i < trigger->tgnargs; i++)
	{
		const char *zone = after_prefix(trigger->tgargs[i], "zone=");
		const char *value = after_prefix(trigger->tgargs[i], "value=");

		if (zone != NULL)
			numbering->zone = segid_time_zone(zone);
		if (value == NULL)
			continue;

		/* If an enum's value has been renamed, fail here rather than take its rows for drafts. */
		if (type_is_enum(numbering->when.base_type))
			(void) DirectFunctionCall2(enum_in, CStringGetDatum(value),
									   ObjectIdGetDatum(numbering->when.base_type));
		numbering->when_values = lappend(numbering->when_values, pstrdup(value));
	}
}

/*
 * Looks for the column's other triggers. One counts only if it fires whenever the first does, so
 * that disabling a trigger cannot make a stored row look discarded.
 */
static void
find_companions(Relation rel, const Trigger *first, SegidNumbering *numbering)
{
	bool sees_updates = false;

	numbering->fires_last = true;
	for (int i = 0; i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *other = &rel->trigdesc->triggers[i];
		bool same_column = numbering->key != 0
							   ? segid_trigger_key(other) == numbering->key
							   : OidIsValid(other->tgconstraint) && other->tgnattr > 0 &&
									 other->tgattr[0] == first->tgattr[0] && other->tgnargs > 0 &&
									 strcmp(other->tgargs[0], numbering->counter) == 0;

		if (!TRIGGER_FOR_ROW(other->tgtype))
			continue;
		if (TRIGGER_FOR_BEFORE(other->tgtype) && strcmp(other->tgname, first->tgname) > 0 &&
			after_prefix(other->tgname, SEGID_TRIGGER_PREFIX) == NULL)
			numbering->fires_last = false;
		if (!same_column || other->tgenabled != first->tgenabled)
			continue;
		if (TRIGGER_FOR_AFTER(other->tgtype))
			numbering->late_trigger = other->tgoid;
		else if (other->tgnattr == 0)
			sees_updates = true;
	}
	numbering->enabled = first->tgenabled != TRIGGER_DISABLED;
	numbering->checked = numbering->enabled && sees_updates &&
						 OidIsValid(numbering->late_trigger) &&
						 rel->rd_rel->relkind != RELKIND_FOREIGN_TABLE;
}

/* Reads the settings that a trigger has into *numbering, allocating in the current context. */
void
segid_numbering_read(Relation rel, const Trigger *trigger, SegidNumbering *numbering)
{
	int place = 0;

	*numbering = (SegidNumbering){.scope_count = count_word(trigger, "scope"),
								  .at_commit = count_word(trigger, "at_commit") > 0,
								  .keep_unreadable = count_word(trigger, "keep_unreadable") > 0,
								  .key = segid_trigger_key(trigger)};
	if (trigger->tgnargs == 0 || strlen(trigger->tgargs[0]) > SEGID_MAX_TAG_BYTES ||
		numbering->scope_count > SEGID_MAX_SCOPE_COLUMNS)
		report_foreign_trigger(trigger);
	numbering->bare_numbers = numbering->key == 0 || count_word(trigger, "bare_numbers") > 0;
	numbering->counter = pstrdup(trigger->tgargs[0]);
	numbering->column = read_trigger_column(rel, trigger, place++, column_types,
											"an integer or text to hold numbers");
	for (int i = 0; i < numbering->scope_count; i++)
		numbering->scopes[i] =
			read_trigger_column(rel, trigger, place++, scope_types,
								"text, an integer, a uuid, a boolean or an enum to be a scope");
	if (count_word(trigger, "time") > 0)
		numbering->time = read_trigger_column(rel, trigger, place++, time_types,
											  "a timestamp or a date to give the period");
	if (count_word(trigger, "when") > 0)
		numbering->when =
			read_trigger_column(rel, trigger, place, scope_types,
								"text, an integer, a uuid, a boolean or an enum to tell drafts");
	read_values(trigger, numbering);
	find_companions(rel, trigger, numbering);
}

/* Reads the numbering with this key. Returns false if there is none, as after DROP COLUMN. */
bool
segid_numbering_by_key(Relation rel, int key, SegidNumbering *numbering)
{
	for (int i = 0; key != 0 && rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];

		if (trigger->tgnattr > 0 && segid_trigger_key(trigger) == key)
		{
			segid_numbering_read(rel, trigger, numbering);
			return true;
		}
	}
	return false;
}

/* Returns the trigger with the settings of this column, or of any if that is invalid; or NULL. */
static const Trigger *
first_trigger(Relation rel, AttrNumber column)
{
	Oid function = rel->trigdesc != NULL ? segid_function_oid("number_row") : InvalidOid;

	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];

		if (trigger->tgfoid == function && trigger->tgnattr > 0 &&
			(trigger->tgattr[0] == column || !AttributeNumberIsValid(column)))
			return trigger;
	}
	return NULL;
}

/* Reads a column's numbering, and raises an error if it has none. */
void
segid_numbering_by_column(Relation rel, const char *column, SegidNumbering *numbering)
{
	AttrNumber number = get_attnum(RelationGetRelid(rel), column);
	const Trigger *trigger = AttributeNumberIsValid(number) ? first_trigger(rel, number) : NULL;

	if (trigger == NULL)
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("column \"%s\" is not numbered by a counter", column));
	segid_numbering_read(rel, trigger, numbering);
}

/* Whether a table has a numbered column. */
bool
segid_numbering_exists(Relation rel)
{
	return first_trigger(rel, InvalidAttrNumber) != NULL;
}

/* Returns pointers to the SegidNumberingColumns that are in use, the numbered one first. */
List *
segid_numbering_columns(SegidNumbering *numbering)
{
	List *columns = list_make1(&numbering->column);

	for (int i = 0; i < numbering->scope_count; i++)
		columns = lappend(columns, &numbering->scopes[i]);
	if (AttributeNumberIsValid(numbering->time.number))
		columns = lappend(columns, &numbering->time);
	if (AttributeNumberIsValid(numbering->when.number))
		columns = lappend(columns, &numbering->when);
	return columns;
}

/* Whether the owner of a table, or of the partitioned table that it is in, may use the counter. */
bool
segid_numbering_is_granted(Relation rel, SegidCounter *counter)
{
	List *ancestors;
	HeapTuple root;
	Oid owner;

	if (segid_counter_is_usable_by(counter, rel->rd_rel->relowner))
		return true;
	ancestors = rel->rd_rel->relispartition ? get_partition_ancestors(RelationGetRelid(rel)) : NIL;
	if (ancestors == NIL)
		return false;
	root = SearchSysCache1(RELOID, ObjectIdGetDatum(llast_oid(ancestors)));
	if (!HeapTupleIsValid(root))
		return false;
	owner = ((Form_pg_class) GETSTRUCT(root))->relowner;
	ReleaseSysCache(root);
	return segid_counter_is_usable_by(counter, owner);
}
