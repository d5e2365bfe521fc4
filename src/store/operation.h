/*
 * operation.h
 *		What can be asked of a mark, and the answer.
 */
#ifndef SEGID_OPERATION_H
#define SEGID_OPERATION_H

#include "store/obstacle.h"

/* The IDs above "after", up to and including "last". This form cannot overflow. */
typedef struct SegidRange
{
	int64 after;
	int64 last;
} SegidRange;

typedef enum SegidAction
{
	SEGID_CLAIM,
	SEGID_ADVANCE,
	SEGID_VOUCH,  /* an advance past an ID that a person says is above all that were issued */
	SEGID_RESUME, /* the same up to the fence, refused unless the fence covers the mark */
	SEGID_LEAP,
	SEGID_ACKNOWLEDGE,	/* clears the report of a restore that needs no other step */
	SEGID_NOTE_RESERVE, /* records that clients may hold blocks, for the horizon */
	SEGID_FREEZE,
	SEGID_THAW
} SegidAction;

/* A request carries all that the worker needs, since the tag's definition may be uncommitted. */
typedef struct SegidOperation
{
	SegidAction action;
	bool renewal; /* a snowflake tag's lease is live, and ends at "floor" */
	int64 floor;  /* nothing at or below this may be claimed */
	int64 amount; /* a segment's length, the end of a lease, or the ID to advance past */
	int64 block;  /* the part of a segment's length that a caller needs in one piece, if any */
	int64 max_value;
	Oid server; /* an upstream tag's foreign server, and whose user mapping to use */
	Oid owner;
} SegidOperation;

/* What the authority, the server that an upstream tag claims from, has given. */
typedef struct SegidOffer
{
	SegidRange range;
	int64 mark_before; /* this server's mark before it asked */
	int node;
	char node_name[SEGID_NODE_NAME_SIZE];
} SegidOffer;

typedef struct SegidAnswer
{
	SegidObstacle obstacle;
	SegidRange range;		   /* "last" is the new mark, except in a segment from an authority */
	int node;				   /* from the authority, for a snowflake tag */
	SegidLineageChange change; /* a restore or recovery that this claim is the first to notice */
	bool fence_covered;		   /* the fence shows that no claim was lost in that change */
	bool leapt;
} SegidAnswer;

extern bool segid_operation_apply(const SegidOperation *operation, const SegidShape *shape,
								  const SegidOffer *offer, SegidMark *mark, SegidAnswer *answer);

#endif /* SEGID_OPERATION_H */
