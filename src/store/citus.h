/*
 * citus.h
 *		Where this server, and each of its tags, stands in a Citus cluster.
 */
#ifndef SEGID_CITUS_H
#define SEGID_CITUS_H

#define SEGID_NO_GROUP (-1)

extern int segid_citus_group(void);
extern bool segid_citus_has_workers(void);
extern bool segid_citus_manages(Oid table);
extern int segid_citus_tag_group(const char *tag, bool *uncommitted);

#endif /* SEGID_CITUS_H */
