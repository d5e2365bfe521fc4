/*
 * numbered_rule.h
 *		Who may have a row numbered, and which numbers a row may bring or change.
 */
#ifndef SEGID_NUMBERED_RULE_H
#define SEGID_NUMBERED_RULE_H

#include "api/numbered_value.h"

extern void segid_rule_check_writer(Relation rel, const SegidNumbering *numbering,
									SegidCounter *counter);
extern bool segid_rule_is_refused(Relation rel, const SegidNumbering *numbering,
								  SegidCounter *counter, TupleTableSlot *row, bool is_update);
extern bool segid_rule_is_restored(const SegidNumbering *numbering, const SegidFlight *flight);
extern bool segid_rule_take_value(Relation rel, const SegidNumbering *numbering,
								  const SegidNumberedRow *row, const SegidNumberedRow *old);

#endif /* SEGID_NUMBERED_RULE_H */
