/*
 * outlook.h
 *		Telling users what a restore would do to a tag, or is about to.
 */
#ifndef SEGID_OUTLOOK_H
#define SEGID_OUTLOOK_H

extern void segid_notice_stop(const char *tag);

#endif /* SEGID_OUTLOOK_H */
