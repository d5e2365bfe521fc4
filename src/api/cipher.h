/*
 * cipher.h
 *		The errors that scrambled numbers and public IDs share.
 */
#ifndef SEGID_CIPHER_H
#define SEGID_CIPHER_H

#include "algo/ff1.h"

extern SegidFf1 *segid_cipher_create(void);
extern void segid_check_key_length(size_t length);
extern void segid_report_cipher_failure(void);

#endif /* SEGID_CIPHER_H */
