/*
 * area.h
 *		Finding shared memory, and reserving it at start-up.
 */
#ifndef SEGID_AREA_H
#define SEGID_AREA_H

#define SEGID_RESTART_DETAIL \
	"Two releases of the segid library are loaded, and they cannot share memory."
#define SEGID_RESTART_HINT "Restart the server."

extern void segid_area_preload(void);
extern void segid_area_check(void);
extern void segid_report_other_release(void);

#endif /* SEGID_AREA_H */
