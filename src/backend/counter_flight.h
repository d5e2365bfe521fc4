/*
 * counter_flight.h
 *		Rows of numbered columns that have passed the BEFORE trigger, and may yet be stored.
 */
#ifndef SEGID_COUNTER_FLIGHT_H
#define SEGID_COUNTER_FLIGHT_H

#include "backend/counter_scope.h"

/* One row on its way into a table, as one of the table's numbered columns sees it. */
typedef struct SegidFlight
{
	Oid relation;
	int key;	   /* tells the table's numbered columns apart */
	bool sealed;   /* no other trigger runs before the row is stored */
	bool restored; /* the row is from a dump, and gets no number */

	/* For an UPDATE: the old row, and whether the statement names a column of the numbering. */
	Oid old_relation;
	ItemPointerData old_place;
	bool named;
	bool must_land; /* it has a gapless number, which must not get lost between partitions */

	/* If it has drawn a number. "value" is the column's text, in TopTransactionContext. */
	SegidScopeState *state;
	int64 number;
	char *value;

	int depth; /* pg_trigger_depth() in the BEFORE trigger */
	SubTransactionId subtransaction;
	CommandId command;
} SegidFlight;

extern SegidFlight *segid_flight_begin(Oid relation, int key);
extern bool segid_flight_follow_move(Oid relation, int key);
extern void segid_flight_drew(SegidFlight *flight, SegidScopeState *state, int64 number);
extern SegidFlight *segid_flight_find(Oid relation, int key);
extern void segid_flight_land(SegidFlight *flight);

extern void segid_flights_end_finished(void);
extern void segid_flights_end_statement(void);
extern void segid_flights_end_all(void);
extern void segid_flights_roll_back(SubTransactionId subtransaction);

#endif /* SEGID_COUNTER_FLIGHT_H */
