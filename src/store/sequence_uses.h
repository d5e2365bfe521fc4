/*
 * sequence_uses.h
 *		Which columns draw from which sequences, and how.
 */
#ifndef SEGID_SEQUENCE_USES_H
#define SEGID_SEQUENCE_USES_H

#include "nodes/pg_list.h"
#include "nodes/primnodes.h"

/* The OIDs of the two forms of segid_nextval. */
typedef struct SegidNextvals
{
	Oid plain;
	Oid identity; /* its second argument records what kind of identity the column had */
} SegidNextvals;

/* An identity column, or one call of nextval or segid_nextval in a column's default. */
typedef struct SegidUse
{
	AttrNumber column;
	Oid sequence;	/* invalid if the default looks it up when it runs */
	bool served;	/* the call is of segid_nextval, not of nextval */
	char identity;	/* attidentity; if "served", its value before segid_attach */
	bool direct;	/* the column stores the value drawn, with at most a cast */
	bool of_domain; /* the default is that of the column's type */
} SegidUse;

extern SegidNextvals segid_nextvals(void);
extern const char *segid_identity_name(char identity);

extern List *segid_table_uses(Oid table, const SegidNextvals *nextvals);
extern List *segid_sequence_tables(Oid sequence);
extern Oid segid_sequence_table(Oid sequence, AttrNumber *column);
extern Oid segid_identity_root(Oid table, const SegidUse *use);

#endif /* SEGID_SEQUENCE_USES_H */
