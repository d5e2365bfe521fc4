/*
 * buffer_sim.h
 *		A seeded simulation of one tag's buffer under load, which drives the step controller.
 */
#ifndef SEGID_BUFFER_SIM_H
#define SEGID_BUFFER_SIM_H

#include <stdint.h>

#define SIM_MINUTE 60.0
#define SIM_HOUR 3600.0
#define SIM_DAY 86400.0

typedef enum SimShape
{
	SIM_FLAT,
	SIM_WOBBLE, /* a sine of 30% either way */
	SIM_JUMPS,	/* 30% above the rate for half a period, then 30% below */
	SIM_CYCLE,	/* from the rate down to a hundredth of it, and back */
	SIM_SPIKE,	/* 100 times the rate during the event */
	SIM_OUTAGE, /* flat, and no claim completes during the event */
	SIM_BULK	/* one command draws bulk_ids from a cold tag, then nothing */
} SimShape;

typedef struct SimScenario
{
	SimShape shape;
	double rate;	/* IDs a second */
	double seconds; /* measured time; all but SIM_BULK warm up first */
	double period;
	double event_start;
	double event_seconds;
	int64_t bulk_ids;
} SimScenario;

typedef struct SimSettings
{
	uint64_t seed;
	int64_t min_step;
	int64_t max_step;
	double duration;
	double prefetch_at;
} SimSettings;

/* What happened in the measured time. */
typedef struct SimResult
{
	int64_t stalls;	   /* times the buffer was found empty */
	int64_t claimed;   /* IDs in all claims */
	int64_t changes;   /* of the step */
	int64_t reversals; /* changes against the direction of the one before */
	int64_t lowest_step;
	int64_t highest_step;
	int64_t last_step;
} SimResult;

/* The extension's defaults. */
extern SimSettings segid_sim_settings(uint64_t seed);

/* IDs a second asked for at a time, before noise. */
extern double segid_sim_load(const SimScenario *scenario, double time);

extern SimResult segid_sim_run(const SimScenario *scenario, const SimSettings *settings);

/* Uniform in [0, 1); any value seeds the state. */
extern double segid_sim_random(uint64_t *state);

#endif /* SEGID_BUFFER_SIM_H */
