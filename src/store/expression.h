/*
 * expression.h
 *		Reading stored expressions, and what depends on what.
 */
#ifndef SEGID_EXPRESSION_H
#define SEGID_EXPRESSION_H

#include "access/attnum.h"
#include "nodes/pg_list.h"

extern Node *segid_without_casts(Node *node);
extern Node *segid_column_default(Oid table, AttrNumber column);
extern List *segid_dependents(Oid class, Oid object);

#endif /* SEGID_EXPRESSION_H */
