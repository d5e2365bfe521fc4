/*
 * secrets.h
 *		The guards on the two tables of secrets: counters' counts and prefixes' keys.
 */
#ifndef SEGID_SECRETS_H
#define SEGID_SECRETS_H

extern void segid_secrets_init(void);

#endif /* SEGID_SECRETS_H */
