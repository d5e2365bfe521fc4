/*
 * copy_from.h
 *		Serving the sequences of a COPY FROM, under segid.serve_sequences.
 */
#ifndef SEGID_COPY_FROM_H
#define SEGID_COPY_FROM_H

#include "parser/parse_node.h"

/* How many calls of the server's nextval a COPY is about to set up that need no attention. */
extern int segid_copy_known_calls;

extern bool segid_copy_can_serve(const CopyStmt *statement, Relation table);
extern uint64 segid_copy_serve(ParseState *parser, const CopyStmt *statement, Relation table);
extern void segid_copy_register_writer(const CopyStmt *statement, Relation table);

#endif /* SEGID_COPY_FROM_H */
