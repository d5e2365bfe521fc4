/*
 * copy.h
 *		Keeping COPY's row batching for defaults that draw through segid.
 */
#ifndef SEGID_COPY_H
#define SEGID_COPY_H

#include "fmgr.h"

extern void segid_check_replaced_function(FunctionCallInfo fcinfo);

#endif /* SEGID_COPY_H */
