/*
 * row_policy.h
 *		Foreseeing whether row security will refuse a row.
 */
#ifndef SEGID_ROW_POLICY_H
#define SEGID_ROW_POLICY_H

#include "executor/tuptable.h"
#include "utils/relcache.h"

extern Oid segid_policy_table(Relation rel);
extern bool segid_policy_refuses(Oid table, TupleTableSlot *row, AttrNumber unknown,
								 bool is_update);

#endif /* SEGID_ROW_POLICY_H */
