/*
 * sequence_session.h
 *		The server's own record of what this session has drawn from each sequence.
 */
#ifndef SEGID_SEQUENCE_SESSION_H
#define SEGID_SEQUENCE_SESSION_H

#include "utils/relcache.h"

/* This has the layout of SeqTableData, which is private to the server's commands/sequence.c. */
typedef struct SegidSessionRecord
{
	Oid sequence;
	Oid file;					  /* if the sequence has another by now, the cache is dropped */
	LocalTransactionId locked_in; /* the transaction that last locked the sequence */
	bool has_current;
	int64 current; /* what currval returns */
	int64 cached;  /* the last cached value; equal to "current" if none is left */
	int64 increment;
} SegidSessionRecord;

extern SegidSessionRecord *segid_session_record(Relation sequence);
extern void segid_session_on_discard(void (*callback)(void));
extern int64 segid_session_currval(Oid sequence);
extern bool segid_session_has_one_record(void);
extern uint64 segid_session_fingerprint(void);

#endif /* SEGID_SEQUENCE_SESSION_H */
