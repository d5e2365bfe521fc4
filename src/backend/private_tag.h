/*
 * private_tag.h
 *		Tags whose mark was inserted by the open transaction.
 */
#ifndef SEGID_PRIVATE_TAG_H
#define SEGID_PRIVATE_TAG_H

#include "shmem/entry.h"

extern void segid_private_mark_inserted(const char *tag);
extern void segid_private_mark_deleted(const char *tag);
extern SegidEntry *segid_private_entry(const char *tag);
extern bool segid_private_may_leap(void);
extern void segid_private_serve(const char *tag);

extern void segid_private_write_marks(void);
extern bool segid_private_roll_back(SubTransactionId subtransaction);
extern bool segid_private_end(void);

#endif /* SEGID_PRIVATE_TAG_H */
