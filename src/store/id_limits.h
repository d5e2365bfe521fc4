/*
 * id_limits.h
 *		How large an ID a type, a default or a CHECK constraint can take.
 */
#ifndef SEGID_ID_LIMITS_H
#define SEGID_ID_LIMITS_H

#include "access/attnum.h"
#include "nodes/nodes.h"

/* What an expression does with a tag's ID. */
typedef struct SegidIdUse
{
	bool grows;		/* its value grows with the ID */
	int64 largest;	/* the largest ID that it is known to keep whole */
	int characters; /* how many it adds to the ID's digits */
} SegidIdUse;

extern int64 segid_limit_of_type(Oid type, int32 modifier, int characters);
extern int64 segid_limit_of_check(Node *check, AttrNumber column);
extern SegidIdUse segid_use_of_tag(Node *expression, const char *tag);

#endif /* SEGID_ID_LIMITS_H */
