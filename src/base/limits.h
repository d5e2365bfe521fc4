/*
 * limits.h
 *		The limits on names and numbers that users give to segid.
 */
#ifndef SEGID_LIMITS_H
#define SEGID_LIMITS_H

/* The CHECK constraints in the SQL script repeat these limits. */
#define SEGID_MAX_TAG_BYTES 255
#define SEGID_MAX_SCOPE_BYTES 255
#define SEGID_MAX_STEP INT64CONST(1000000000)
#define SEGID_MAX_NODE_BITS 16
#define SEGID_MAX_NODES (1 << SEGID_MAX_NODE_BITS)
#define SEGID_MAX_SEQUENCE_BITS 20

/* The size of a buffer for a tag's name, with its terminator. */
#define SEGID_TAG_SIZE (SEGID_MAX_TAG_BYTES + 1)

/* The highest value of segid.max_workers. */
#define SEGID_MAX_WORKERS 64

/* Stands for a node number that is not set. */
#define SEGID_NO_NODE (-1)

#endif /* SEGID_LIMITS_H */
