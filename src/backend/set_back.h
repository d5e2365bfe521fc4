/*
 * set_back.h
 *		Keeping a guarded sequence from going back below its horizon.
 */
#ifndef SEGID_SET_BACK_H
#define SEGID_SET_BACK_H

extern void segid_set_back_check(Oid sequence);
extern void segid_set_back_refuse(Oid sequence);
extern void segid_set_back_undo(Oid sequence);
extern void segid_set_back_allow(Oid sequence, int64 last_issued);
extern void segid_set_backs_roll_back(SubTransactionId subtransaction);
extern void segid_set_backs_end(bool committed);

#endif /* SEGID_SET_BACK_H */
