/*
 * key_hiding.h
 *		Keeping prefixes' keys out of the server's own messages.
 */
#ifndef SEGID_KEY_HIDING_H
#define SEGID_KEY_HIDING_H

extern void segid_key_hiding_init(void);
extern void segid_hide_copied_lines(void);

#endif /* SEGID_KEY_HIDING_H */
