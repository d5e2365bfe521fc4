/*
 * memo.h
 *		Copies of the rows that connections have lately read.
 */
#ifndef SEGID_MEMO_H
#define SEGID_MEMO_H

#include "shmem/entry.h"
#include "store/definition.h"

typedef struct SegidMemo
{
	SegidName name; /* the row's table, and its tag */
	Oid user;		/* whom a grant was looked up for */
	SegidRowStamp stamp;
	union
	{
		SegidDefinition definition;
		NameData grantee;
	};
} SegidMemo;

extern bool segid_memo_get(SegidMemo *memo);
extern void segid_memo_put(const SegidMemo *memo);

#endif /* SEGID_MEMO_H */
