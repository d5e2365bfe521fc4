/*
 * forward.h
 *		The way into the module segid_more.
 */
#ifndef SEGID_FORWARD_H
#define SEGID_FORWARD_H

/* The Makefile adds a checksum of all the headers to this name. */
extern const char segid_build;

extern void segid_more_load(void);

#endif /* SEGID_FORWARD_H */
