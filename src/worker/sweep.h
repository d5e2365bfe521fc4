/*
 * sweep.h
 *		Reclaiming the entries of dropped tags, extensions and databases.
 */
#ifndef SEGID_SWEEP_H
#define SEGID_SWEEP_H

extern bool segid_sweep_is_due(void);
extern void segid_sweep_some(void);
extern void segid_sweep_database(void);

#endif /* SEGID_SWEEP_H */
