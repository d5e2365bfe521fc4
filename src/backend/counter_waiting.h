/*
 * counter_waiting.h
 *		The tables whose rows wait for the commit to be numbered.
 */
#ifndef SEGID_COUNTER_WAITING_H
#define SEGID_COUNTER_WAITING_H

#include "access/attnum.h"

extern void segid_waiting_add(Oid relation, AttrNumber column, Oid trigger);
extern void segid_waiting_served(Oid trigger);

extern void segid_waiting_before_commit(void);
extern void segid_waiting_roll_back(SubTransactionId subtransaction);
extern void segid_waiting_end(void);

#endif /* SEGID_COUNTER_WAITING_H */
