/*
 * sequence.h
 *		Drawing from an ordinary sequence.
 */
#ifndef SEGID_SEQUENCE_H
#define SEGID_SEQUENCE_H

#include "access/xact.h"
#include "miscadmin.h"

#include "backend/lastval.h"
#include "backend/sequence_rights.h"
#include "shmem/sequence.h"
#include "store/sequence_session.h"

/* The ways to ask for a value. They need different rights, and each needs at least those above. */
typedef enum SegidCaller
{
	SEGID_IDENTITY,			 /* an identity column, served through the setting */
	SEGID_ATTACHED_IDENTITY, /* the default that segid_attach put in an identity's place */
	SEGID_NEXTVAL,			 /* nextval, served through the setting */
	SEGID_ATTACHED			 /* segid_nextval */
} SegidCaller;

/*
 * What this backend knows of a sequence. Never freed, since call sites point to it. A sequence is
 * "open" from a command's first draw until the command ends.
 */
typedef struct SegidSequence
{
	Oid oid;
	Oid user;					/* who passed the checks; invalid unless it is open */
	SegidCaller caller;			/* and for which kind of call */
	SegidSessionRecord *record; /* has the slice; NULL before the first use and after DISCARD */
	SegidSequencePage page;		/* pinned while it is open, unless "native" */

	bool is_open;
	bool is_stale;	/* its definition may have changed since it was opened */
	bool native;	/* only the server's nextval can serve it */
	bool has_cache; /* its CACHE is above 1 */
	SegidProgression progression;
	int64 taken;	 /* how many values this command has taken */
	int64 slice_end; /* the last of them, if the last carve took several; otherwise zero */
	bool unread;	 /* nobody else was looking at the page at that carve */

	SegidHandle handle;	 /* its entry is NULL before the first use */
	uint64 writer_round; /* segid_writer_round when it last registered as a writer */
	uint64 native_round; /* the same, for draws that are left to the server's nextval */
	SegidIdentityRight identity_right;
} SegidSequence;

/* Whether a sequence that is open and not stale has a value that this caller may take. */
static inline bool
segid_sequence_has_value(const SegidSequence *sequence, SegidCaller caller)
{
	return sequence->caller >= caller && !XactReadOnly &&
		   sequence->record->current != sequence->record->cached &&
		   segid_page_is_unchanged(&sequence->page) && sequence->user == GetUserId();
}

/* The test of the fast path: whether segid_sequence_step may be called with no other check. */
static inline bool
segid_sequence_ready(const SegidSequence *sequence, SegidCaller caller)
{
	return segid_last_source == sequence && segid_sequence_has_value(sequence, caller);
}

/* Issues the next value of a slice that has one. */
static inline int64
segid_sequence_step(SegidSequence *sequence)
{
	sequence->record->current += sequence->record->increment;
	return sequence->record->current;
}

extern SegidSequence *segid_sequence_get(Oid oid);
extern int64 segid_sequence_draw(SegidSequence *sequence, SegidCaller caller);
extern void segid_sequence_register_writer(Oid oid);
extern void segid_sequences_close(void);
extern void segid_sequences_expect_read(void);
extern uint64 segid_sequence_change_count(void);

#endif /* SEGID_SEQUENCE_H */
