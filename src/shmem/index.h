/*
 * index.h
 *		The hash table that finds an entry by its name. Only entry.c uses it.
 */
#ifndef SEGID_INDEX_H
#define SEGID_INDEX_H

#include "shmem/layout.h"

extern SegidEntry *segid_index_find(const SegidName *name);
extern bool segid_index_make_room(void);
extern void segid_index_insert(SegidEntry *entry);
extern dsa_pointer *segid_index_link_to(const SegidEntry *entry);

#endif /* SEGID_INDEX_H */
