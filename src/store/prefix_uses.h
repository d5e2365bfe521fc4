/*
 * prefix_uses.h
 *		The views, defaults and other stored expressions that name a prefix.
 */
#ifndef SEGID_PREFIX_USES_H
#define SEGID_PREFIX_USES_H

extern void segid_prefix_check_unused(const char *prefix);

#endif /* SEGID_PREFIX_USES_H */
