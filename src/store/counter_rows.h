/*
 * counter_rows.h
 *		Rows of segid.counter_definitions and segid.counter_numbers.
 */
#ifndef SEGID_COUNTER_ROWS_H
#define SEGID_COUNTER_ROWS_H

#include "pgtime.h"
#include "storage/itemptr.h"

#include "algo/period.h"
#include "store/role.h"
#include "store/tables.h"

/* In the order of SegidReset, and ended by a null. */
extern const char *const segid_reset_names[];

typedef struct SegidCounterDefinition
{
	bool gapless;
	SegidCalendar calendar;
	int64 start;
	char time_zone[TZ_STRLEN_MAX + 1];
	char format[SEGID_TEMPLATE_MAX_BYTES + 1]; /* empty if it has none */
	List *old_formats;						   /* C strings, in the reader's memory context */
	bool uncommitted;						   /* the open transaction wrote it */
} SegidCounterDefinition;

/* One scope of a counter, in one period: the key of a row in segid.counter_numbers. */
typedef struct SegidScope
{
	const char *counter;
	const char *scope;
	const char *period;
} SegidScope;

/* Identifies one version of such a row, by its xmin and ctid. */
typedef struct SegidRowVersion
{
	TransactionId writer;
	ItemPointerData place;
} SegidRowVersion;

/* What a row of segid.counter_numbers says. */
typedef struct SegidScopeRow
{
	int64 last;			 /* the last number that was given out */
	int64 started_after; /* the numbers up to this one were skipped on purpose */
	int64 corrections;	 /* how often the count was lowered */
	SegidRowVersion version;
	bool mine; /* the open transaction has written or locked it */
} SegidScopeRow;

extern bool segid_counter_read(const char *counter, SegidRole *owner,
							   SegidCounterDefinition *definition);
extern bool segid_counter_insert(const char *counter, const char *owner,
								 const SegidCounterDefinition *definition, const char *description);
extern void segid_counter_update(const char *counter, const char *format, List *old_formats,
								 const char *description);
extern bool segid_counter_replaces(const char *counter, bool *gapless);
extern char *segid_counter_any_period(const char *counter);
extern void segid_counter_keep_formats(const char *counter);
extern List *segid_counter_kept_formats(const char *counter);

extern void segid_counts_lock_for_load(bool of_counts);
extern int segid_scope_compare(const SegidScope *a, const SegidScope *b);
extern bool segid_scope_parse(Relation rel, HeapTuple tuple, SegidScope *scope, SegidScopeRow *row);
extern bool segid_scope_read(const SegidScope *scope, SegidScopeRow *row);
extern int64 segid_scope_lock_nowait(const SegidScope *scope);
extern SegidScopeRow segid_scope_add(const SegidScope *scope, int64 floor, int64 count,
									 int64 start);
extern void segid_scope_set(const SegidScope *scope, int64 last);
extern List *segid_scope_periods(const char *counter, const char *scope);
extern void segid_scope_delete(const SegidScope *scope);
extern void segid_scope_put_back(Relation rel, HeapTuple row);

#endif /* SEGID_COUNTER_ROWS_H */
