/*
 * watch.h
 *		What the horizon remembers of a source between transactions; see watch.c.
 */
#ifndef SEGID_WATCH_H
#define SEGID_WATCH_H

#include "access/transam.h"
#include "datatype/timestamp.h"

/* Why an ID is loose, which means that segid cannot tie it to a transaction that stores it. */
typedef enum SegidLoose
{
	SEGID_NOT_LOOSE,
	SEGID_LOOSE_UNSTORED, /* its transaction committed with no write */
	SEGID_LOOSE_RESERVED,
	SEGID_LOOSE_UNSERVED, /* it came from a nextval that segid did not serve */
	SEGID_LOOSE_POOLED,	  /* its sequence has an INCREMENT or a CACHE above 1 */
	SEGID_LOOSE_REPEATED  /* its sequence has been set back below a horizon */
} SegidLoose;

#define SEGID_LOCKER_WORDS 8

/* A set of transactions, with one bit for the hash of each. A shared bit only prolongs a wait. */
typedef struct SegidLockers
{
	uint64 bits[SEGID_LOCKER_WORDS];
} SegidLockers;

/* Where a sequence has stood. If it was not "called", its next value was last_issued + 1. */
typedef struct SegidPosition
{
	int64 last_issued;
	bool called;
} SegidPosition;

#define SEGID_NO_POSITION ((SegidPosition){PG_INT64_MIN, true})

/* What a sequence's watch forgets when it starts over. */
typedef struct SegidPast
{
	int64 passed;
	bool set_back;
} SegidPast;

extern void segid_watch_note_loose(uint64 source, int64 lowest, SegidLoose cause);
extern void segid_watch_note_position(uint64 source, int64 last_issued);
extern bool segid_watch_is_polled(uint64 source);
extern void segid_watch_forget(uint64 source);
extern int64 segid_watch_passed(uint64 source, bool perhaps);
extern SegidPast segid_watch_start_over(uint64 source, int64 last_issued);
extern void segid_watch_recall(uint64 source, SegidPast past);
extern void segid_watch_note_restore(uint64 source);
extern bool segid_watch_is_restoring(uint64 source);
extern SegidPosition segid_watch_before_fall(uint64 source);
extern void segid_watch_note_link(uint64 source, TimestampTz at);
extern TimestampTz segid_watch_linked_at(uint64 source);
extern bool segid_watch_narrow_doubt(uint64 source, uint64 number, const SegidLockers *lockers);

extern uint64 segid_watch_changes(uint64 source);
extern void segid_watch_sleep(uint64 source, uint64 changes, long timeout_ms, uint32 wait_event);

#endif /* SEGID_WATCH_H */
