/*
 * restore.h
 *		Telling that a session is loading a dump.
 */
#ifndef SEGID_RESTORE_H
#define SEGID_RESTORE_H

extern bool segid_session_is_restoring(void);

#endif /* SEGID_RESTORE_H */
