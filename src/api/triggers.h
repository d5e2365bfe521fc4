/*
 * triggers.h
 *		What the guards on the catalog tables share.
 */
#ifndef SEGID_TRIGGERS_H
#define SEGID_TRIGGERS_H

#include "commands/trigger.h"
#include "fmgr.h"

/* A SegidTable's bit in the set that segid_trigger_on takes. */
#define SEGID_ON(table) (1U << (table))

extern TriggerData *segid_trigger_on(FunctionCallInfo fcinfo, uint32 tables);

#endif /* SEGID_TRIGGERS_H */
