/*
 * sequence_rights.h
 *		Who may draw from the sequence of an identity column that segid_attach has converted.
 */
#ifndef SEGID_SEQUENCE_RIGHTS_H
#define SEGID_SEQUENCE_RIGHTS_H

#include "nodes/parsenodes.h"

/* A user who was found to write such a column, and the count of changes at that time. */
typedef struct SegidIdentityRight
{
	Oid user;
	uint64 as_of;
} SegidIdentityRight;

extern void segid_note_written_table(Oid table);
extern bool segid_may_use_identity(Oid sequence, AclMode rights, SegidIdentityRight *known,
								   uint64 changes);

#endif /* SEGID_SEQUENCE_RIGHTS_H */
