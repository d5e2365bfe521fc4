/*
 * arguments.h
 *		Reading and checking the arguments of SQL functions.
 */
#ifndef SEGID_ARGUMENTS_H
#define SEGID_ARGUMENTS_H

#include "commands/event_trigger.h"
#include "fmgr.h"

extern void segid_require_argument(FunctionCallInfo fcinfo, int number, const char *name);
extern char *segid_tag_argument(FunctionCallInfo fcinfo);
extern char *segid_text_argument(FunctionCallInfo fcinfo, int number, const char *name,
								 int shortest, int longest);
extern void segid_trim(const char **text, size_t *length);
extern void segid_check_new_name(const char *tag, const char *noun);
extern void segid_check_range(const char *name, int64 value, int64 low, int64 high);
extern char *segid_name_argument(FunctionCallInfo fcinfo, int number, const char *name);
extern char *segid_description_argument(FunctionCallInfo fcinfo, int number);
extern int segid_option_argument(FunctionCallInfo fcinfo, int number, const char *name,
								 const char *const *options, int otherwise);
extern const EventTriggerData *segid_event_argument(FunctionCallInfo fcinfo);

/* Reads an optional bigint. A null gives "otherwise". */
static inline int64
segid_int64_argument(FunctionCallInfo fcinfo, int number, int64 otherwise)
{
	return PG_ARGISNULL(number) ? otherwise : PG_GETARG_INT64(number);
}

/* Reads an optional boolean. A null counts as false. */
static inline bool
segid_flag_argument(FunctionCallInfo fcinfo, int number)
{
	return !PG_ARGISNULL(number) && PG_GETARG_BOOL(number);
}

#endif /* SEGID_ARGUMENTS_H */
