/*
 * public.h
 *		Public IDs: what other files need to know about their SQL functions.
 */
#ifndef SEGID_PUBLIC_H
#define SEGID_PUBLIC_H

/* The OIDs of the functions. One is invalid if this version of the extension lacks it. */
typedef struct SegidPublicFunctions
{
	Oid write;	  /* segid_public */
	Oid parse;	  /* segid_parse */
	Oid inverse;  /* segid.public_inverse */
	Oid inverses; /* segid.public_inverses */
} SegidPublicFunctions;

extern const SegidPublicFunctions *segid_public_functions(void);

#endif /* SEGID_PUBLIC_H */
