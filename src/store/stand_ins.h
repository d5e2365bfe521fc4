/*
 * stand_ins.h
 *		Finding the functions that segid puts into plans in place of nextval and lastval.
 */
#ifndef SEGID_STAND_INS_H
#define SEGID_STAND_INS_H

extern void segid_stand_ins_init(void);
extern Oid segid_stand_in(Oid function);
extern bool segid_serves_sequences(void);

#endif /* SEGID_STAND_INS_H */
