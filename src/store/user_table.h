/*
 * user_table.h
 *		Reading a user's table without running one role's code with another role's rights.
 */
#ifndef SEGID_USER_TABLE_H
#define SEGID_USER_TABLE_H

#include "access/htup.h"
#include "utils/relcache.h"

/* A query on a table, and what to do with its rows. */
typedef struct SegidReader SegidReader;
struct SegidReader
{
	/* Returns the query for one locked relation. "from" is what to write after FROM. */
	char *(*query)(const SegidReader *reader, Relation rel, const char *from);
	/* Receives each row. Memory that it allocates is freed once the relation has been read. */
	void (*row)(SegidReader *reader, HeapTuple row, TupleDesc description);
};

extern Relation segid_user_table_open(Oid relation, List *columns);
extern void segid_user_table_read(Oid relation, SegidReader *reader);
extern void segid_user_table_read_tree(Oid relation, SegidReader *reader);

#endif /* SEGID_USER_TABLE_H */
