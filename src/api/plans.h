/*
 * plans.h
 *		Putting segid's stand-ins for nextval and lastval into finished plans.
 */
#ifndef SEGID_PLANS_H
#define SEGID_PLANS_H

#include "nodes/plannodes.h"

/*
 * An identity column needs no right on its sequence. Its call of the stand-in is marked with a
 * display form that the parser gives only to built-in functions, so SQL cannot write such a call.
 */
#define SEGID_IDENTITY_FORM COERCE_SQL_SYNTAX

static inline bool
segid_stands_for_identity(const Node *call)
{
	return call != NULL && IsA(call, FuncExpr) &&
		   ((const FuncExpr *) call)->funcformat == SEGID_IDENTITY_FORM;
}

extern Node *segid_with_stand_ins(Node *expression);
extern void segid_plan_use_stand_ins(PlannedStmt *statement);

#endif /* SEGID_PLANS_H */
