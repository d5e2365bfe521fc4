/*
 * route.h
 *		Connection options from a foreign server and a user mapping.
 */
#ifndef SEGID_ROUTE_H
#define SEGID_ROUTE_H

#include "worker/link.h"

extern SegidRoute *segid_route_find(Oid server, Oid user);

#endif /* SEGID_ROUTE_H */
