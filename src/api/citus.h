/*
 * citus.h
 *		Passing changes made on a Citus coordinator to the other nodes.
 */
#ifndef SEGID_API_CITUS_H
#define SEGID_API_CITUS_H

extern void segid_citus_report_event(const char *name, const char *event, const char *value);
extern bool segid_citus_follows_coordinator(const char *name);
extern void segid_citus_choose_connections(void);
extern void segid_citus_key_erased(const char *prefix);
extern void segid_citus_check_key(const char *prefix);
extern void segid_citus_check_new_default(Oid function);
extern void segid_citus_plans_init(void);

#endif /* SEGID_API_CITUS_H */
