/*
 * wait.h
 *		What tags and counters share when they wait for the worker: the pace and the wait event.
 */
#ifndef SEGID_WAIT_H
#define SEGID_WAIT_H

extern uint32 segid_wait_event(void);
extern long segid_wait_poll_ms(double waited_seconds);

#endif /* SEGID_WAIT_H */
