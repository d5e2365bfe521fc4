/*
 * cluster.h
 *		Carrying what is done on a Citus coordinator to the other nodes.
 */
#ifndef SEGID_CLUSTER_H
#define SEGID_CLUSTER_H

extern void segid_cluster_tell(const char *name, const char *event, const char *value);
extern void segid_cluster_check_new_default(Oid function);

#endif /* SEGID_CLUSTER_H */
