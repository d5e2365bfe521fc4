/*
 * buffer_sim.c
 *		A seeded simulation of one tag's buffer under load, which drives the step controller.
 *
 * The buffer has a current and a next segment, and at most one claim in flight. Callers wait when
 * both segments are empty.
 */
#include "buffer_sim.h"

#include <math.h>
#include <stdbool.h>

#include "algo/step.h"

#define TWO_PI 6.283185307179586

#define WOBBLE 0.3
#define PEAK_RATIO 100.0
#define NOISE 0.1 /* each second's rate strays this far either way */
#define WARM_UP SIM_HOUR
#define MAX_SLICE 8192

/* A claim takes 0.5 to 1.5 ms, and one in a hundred takes ten times that. */
#define CLAIM_SECONDS 0.001
#define SLOW_CLAIM_SHARE 0.01
#define SLOW_CLAIM_RATIO 10.0
#define RECENT_CLAIMS 100

typedef struct Sim
{
	const SimScenario *scenario;
	const SimSettings *settings;
	uint64_t load_random;
	uint64_t claim_random;
	double now;		/* 0 when measuring starts */
	double started; /* when the warm-up did */

	int64_t size; /* the current segment */
	int64_t left;
	int64_t next; /* size of the next, in flight or ready; 0 if none */
	double next_ready_at;
	int64_t consumed;

	int64_t step;
	int64_t claims; /* warm-up included */
	double claim_seconds[RECENT_CLAIMS];
	double claim_p99;
	SegidStepState controller;

	SimResult result;
	int direction; /* of the last change of step */
} Sim;

SimSettings
segid_sim_settings(uint64_t seed)
{
	return (SimSettings){.seed = seed,
						 .min_step = 1000,
						 .max_step = 10000000,
						 .duration = 60,
						 .prefetch_at = 0.1};
}

/* SplitMix64, because rand() differs between C libraries. */
double
segid_sim_random(uint64_t *state)
{
	uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);

	bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
	bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
	return (double) ((bits ^ (bits >> 31)) >> 11) * 0x1p-53;
}

static bool
during_event(const SimScenario *scenario, double time)
{
	return time >= scenario->event_start && time < scenario->event_start + scenario->event_seconds;
}

double
segid_sim_load(const SimScenario *scenario, double time)
{
	switch (scenario->shape)
	{
		case SIM_WOBBLE:
			return scenario->rate * (1 + WOBBLE * sin(TWO_PI * time / scenario->period));
		case SIM_JUMPS:
			return scenario->rate * (1 + copysign(WOBBLE, sin(TWO_PI * time / scenario->period)));
		case SIM_CYCLE:
			return scenario->rate /
				   pow(PEAK_RATIO, (1 + cos(TWO_PI * time / scenario->period)) / 2);
		case SIM_SPIKE:
			return scenario->rate * (during_event(scenario, time) ? PEAK_RATIO : 1);
		default:
			return scenario->rate;
	}
}

static int64_t
choose_step(Sim *sim)
{
	const SimSettings *settings = sim->settings;
	SegidStepLimits limits = {settings->min_step, settings->max_step, INT64_MAX - sim->consumed,
							  settings->duration};

	return segid_step_choose(&sim->controller, &limits, sim->now - sim->started, sim->consumed);
}

/* Whether a draw that leaves "left" IDs in the current segment would ask for the next one. */
static bool
wants_next(const Sim *sim, int64_t left)
{
	double prefetch_at = sim->settings->prefetch_at;

	return sim->next == 0 &&
		   segid_step_wants_next(&sim->controller, sim->size, left, prefetch_at, sim->claim_p99);
}

/* Adds a claim of "step" IDs to the result. */
static void
count_claim(Sim *sim, int64_t step)
{
	SimResult *result = &sim->result;

	result->claimed += step;
	if (result->lowest_step == 0 || step < result->lowest_step)
		result->lowest_step = step;
	if (step > result->highest_step)
		result->highest_step = step;

	if (sim->step != 0 && step != sim->step)
	{
		int direction = step > sim->step ? 1 : -1;

		result->changes++;
		result->reversals += direction == -sim->direction;
		sim->direction = direction;
	}
}

/* Chooses how long a claim takes. The slowest of the last hundred is the 99th percentile. */
static double
time_claim(Sim *sim)
{
	double seconds = CLAIM_SECONDS * (0.5 + segid_sim_random(&sim->claim_random));

	if (segid_sim_random(&sim->claim_random) < SLOW_CLAIM_SHARE)
		seconds *= SLOW_CLAIM_RATIO;

	sim->claim_seconds[sim->claims % RECENT_CLAIMS] = seconds;
	sim->claim_p99 = 0;
	for (int i = 0; i < RECENT_CLAIMS; i++)
		if (sim->claim_seconds[i] > sim->claim_p99)
			sim->claim_p99 = sim->claim_seconds[i];
	return seconds;
}

static void
request_claim(Sim *sim)
{
	const SimScenario *scenario = sim->scenario;
	int64_t step = choose_step(sim);
	double seconds = time_claim(sim);

	sim->next = step;
	sim->next_ready_at = sim->now + seconds;
	if (scenario->shape == SIM_OUTAGE && during_event(scenario, sim->next_ready_at))
		sim->next_ready_at = scenario->event_start + scenario->event_seconds + seconds;

	count_claim(sim, step);
	sim->step = step;
	sim->claims++;
}

/* How many of "wanted" IDs the current segment has, after any wait for one. */
static int64_t
available(Sim *sim, int64_t wanted)
{
	if (sim->left == 0)
	{
		if (sim->next == 0)
			request_claim(sim);
		if (sim->next_ready_at > sim->now)
		{
			sim->result.stalls++;
			sim->now = sim->next_ready_at;
		}
		sim->size = sim->left = sim->next;
		sim->next = 0;
	}
	return wanted < sim->left ? wanted : sim->left;
}

/* How many of "count" single draws are made before the next segment is asked for, at most all. */
static int64_t
draws_until_request(const Sim *sim, int64_t count)
{
	int64_t low = 1;

	if (!wants_next(sim, sim->left - count))
		return count;
	while (low < count)
	{
		int64_t middle = low + (count - low) / 2;

		if (wants_next(sim, sim->left - middle))
			count = middle;
		else
			low = middle + 1;
	}
	return count;
}

/* Draws IDs one by one at an even pace. For speed, all up to the next claim are taken at once. */
static void
draw_singly(Sim *sim, int64_t ids, double rate)
{
	while (ids > 0)
	{
		int64_t count = draws_until_request(sim, available(sim, ids));

		ids -= count;
		sim->left -= count;
		sim->consumed += count;
		sim->now += (double) count / rate;
		if (wants_next(sim, sim->left))
			request_claim(sim);
	}
}

/* Draws the scenario's load, with noise, about a second at a time. */
static void
run_traffic(Sim *sim, double until)
{
	while (sim->now < until)
	{
		double noise = 1 + NOISE * (2 * segid_sim_random(&sim->load_random) - 1);
		double rate = segid_sim_load(sim->scenario, sim->now) * noise;

		draw_singly(sim, (int64_t) ceil(rate), rate);
	}
}

/*
 * Draws as one command does: in slices, each asking for twice what the one before got. The unused
 * end of the last slice goes back to the buffer.
 */
static void
run_bulk(Sim *sim)
{
	int64_t ids = sim->scenario->bulk_ids;
	int64_t slice = 1;

	while (ids > 0)
	{
		int64_t carved = available(sim, slice);
		int64_t used = carved < ids ? carved : ids;

		sim->left -= carved;
		sim->consumed += carved;
		if (wants_next(sim, sim->left))
			request_claim(sim);

		sim->left += carved - used;
		sim->consumed -= carved - used;
		sim->now += (double) used / sim->scenario->rate;
		ids -= used;
		slice = carved * 2 < MAX_SLICE ? carved * 2 : MAX_SLICE;
	}
}

/*
 * Lets the step settle before measuring starts. The warm-up varies in length, so that a spike or
 * an outage can meet the buffer at any point of a segment.
 */
static void
warm_up(Sim *sim)
{
	sim->now = sim->started = -WARM_UP * (1 + segid_sim_random(&sim->load_random));
	run_traffic(sim, 0);
	sim->result = (SimResult){.lowest_step = sim->step, .highest_step = sim->step};
	sim->direction = 0;
}

SimResult
segid_sim_run(const SimScenario *scenario, const SimSettings *settings)
{
	Sim sim = {.scenario = scenario,
			   .settings = settings,
			   .load_random = settings->seed,
			   .claim_random = ~settings->seed};

	if (scenario->shape == SIM_BULK)
		run_bulk(&sim);
	else
	{
		warm_up(&sim);
		run_traffic(&sim, scenario->seconds);
	}

	sim.result.last_step = sim.step;
	return sim.result;
}
