/*
 * user_table.h
 *		Reading a user's table without lending anyone's rights to anyone's code.
 */
#ifndef SEGID_USER_TABLE_H
#define SEGID_USER_TABLE_H

#include "access/htup.h"
#include "utils/relcache.h"

/* A query on a table, and what to do with its rows. */
typedef struct SegidReader SegidReader;
struct SegidReader
{
	/* The query for one locked relation. "from" is what to write after FROM. */
	char *(*query)(const SegidReader *reader, Relation rel, const char *from);
	/* Memory that it allocates lasts only for the relation. */
	void (*row)(SegidReader *reader, HeapTuple row, TupleDesc description);
};

extern Relation segid_user_table_open(Oid relation, List *columns);
extern void segid_user_table_read(Oid relation, SegidReader *reader);
extern void segid_user_table_read_tree(Oid relation, SegidReader *reader);

#endif /* SEGID_USER_TABLE_H */
