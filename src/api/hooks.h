/*
 * hooks.h
 *		The server's hooks that segid uses.
 */
#ifndef SEGID_HOOKS_H
#define SEGID_HOOKS_H

extern void segid_hooks_init(void);
extern void segid_hooks_note_twin(Oid twin);

#endif /* SEGID_HOOKS_H */
