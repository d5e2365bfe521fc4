/*
 * A seeded simulation of one tag's buffer under load: a current and a next
 * segment, one claim in flight, and callers that wait when both are empty.
 */
#include "step_sim.h"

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

#define LEAF_PERIOD (15 * SIM_MINUTE)
#define LEAF_MAX_STEP 1000000
#define LEAF_PLAIN_CLAIMS 2

typedef struct Sim
{
	const SimScenario *scenario;
	const SimSettings *settings;
	uint64_t load_random; /* apart from claim_random, so all rules see the same noise */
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
	double claimed_at;
	double claim_seconds[RECENT_CLAIMS];
	double claim_p99;
	SegidStepState controller;

	SimResult result;
	int direction;		 /* of the last change of step */
	double lost_seconds; /* unused IDs, integrated over time */
} Sim;

const char *const segid_sim_rule_names[SIM_RULES] = {"segid", "Leaf", "fixed"};

const SimScenario segid_sim_scenarios[SIM_SCENARIOS] = {
	[SIM_STEADY] = {"Steady 20,000/s, 2 h", SIM_FLAT, .rate = 20000, .seconds = 2 * SIM_HOUR},
	[SIM_STEADY_SLOW] = {"Steady 200/s, 2 h", SIM_FLAT, .rate = 200, .seconds = 2 * SIM_HOUR},
	[SIM_WOBBLING] = {"20,000/s wobbling 30%, 2 h", SIM_WOBBLE, .rate = 20000,
					  .seconds = 2 * SIM_HOUR, .period = 10 * SIM_MINUTE},
	[SIM_DAILY] = {"Daily cycle, 200 to 20,000/s", SIM_CYCLE, .rate = 20000, .seconds = SIM_DAY,
				   .period = SIM_DAY},
	[SIM_SPIKING] = {"1,000/s, 100x for 10 min, 12 h", SIM_SPIKE, .rate = 1000,
					 .seconds = 12 * SIM_HOUR, .event_start = SIM_HOUR,
					 .event_seconds = 10 * SIM_MINUTE},
	[SIM_COLD_START] = {"Cold start, 30 million/s, 1 s", SIM_BULK, .rate = 30e6,
						.bulk_ids = 30000000},
	[SIM_COLD_START_SLOW] = {"Cold start, 1 million/s, 1 s", SIM_BULK, .rate = 1e6,
							 .bulk_ids = 1000000},
	[SIM_BURST] = {"One burst of 10,000 IDs", SIM_BULK, .rate = 30e6, .seconds = SIM_HOUR,
				   .bulk_ids = 10000},
	[SIM_SHORT_OUTAGE] = {"30 s outage at 20,000/s", SIM_OUTAGE, .rate = 20000, .seconds = SIM_HOUR,
						  .event_start = 10 * SIM_MINUTE, .event_seconds = 30},
	[SIM_LONG_OUTAGE] = {"5 min outage at 200/s", SIM_OUTAGE, .rate = 200, .seconds = SIM_HOUR,
						 .event_start = 10 * SIM_MINUTE, .event_seconds = 5 * SIM_MINUTE},
};

SimSettings
segid_sim_settings(SimRule rule, uint64_t seed)
{
	return (SimSettings){.rule = rule,
						 .seed = seed,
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
leaf_step(const Sim *sim)
{
	double since = sim->now - sim->claimed_at;

	if (sim->claims < LEAF_PLAIN_CLAIMS)
		return sim->settings->min_step;
	if (since < LEAF_PERIOD)
		return sim->step * 2 > LEAF_MAX_STEP ? sim->step : sim->step * 2;
	if (since < 2 * LEAF_PERIOD || sim->step / 2 < sim->settings->min_step)
		return sim->step;
	return sim->step / 2;
}

static int64_t
choose_step(Sim *sim)
{
	const SimSettings *settings = sim->settings;
	SegidStepLimits limits = {settings->min_step, settings->max_step, INT64_MAX - sim->consumed,
							  settings->duration};

	if (settings->rule == SIM_SEGID)
		return segid_step_choose(&sim->controller, &limits, sim->now - sim->started, sim->consumed);
	return settings->rule == SIM_LEAF ? leaf_step(sim) : SIM_FIXED_STEP;
}

static bool
wants_next(const Sim *sim, int64_t left)
{
	if (sim->next > 0)
		return false;
	if (sim->settings->rule == SIM_SEGID)
		return segid_step_wants_next(&sim->controller, sim->size, left, sim->settings->prefetch_at,
									 sim->claim_p99);
	return (double) (sim->size - left) >= sim->settings->prefetch_at * (double) sim->size;
}

static void
count_claim(Sim *sim, int64_t step)
{
	SimResult *result = &sim->result;

	result->claims++;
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

/* Of a hundred claims, the slowest is the 99th percentile. */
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
	sim->claimed_at = sim->now;
	if (sim->settings->on_claim)
		sim->settings->on_claim(sim->settings->context, sim->now, step);
}

/* Lets time pass, in which "drawn" IDs that were already carved are used evenly. */
static void
pass_time(Sim *sim, double seconds, int64_t drawn)
{
	double end = sim->now + seconds;
	double next_held = fmax(end - fmax(sim->next_ready_at, sim->now), 0);

	sim->lost_seconds +=
		((double) sim->left + (double) drawn / 2) * seconds + (double) sim->next * next_held;
	sim->now = end;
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
			sim->result.stall_seconds += sim->next_ready_at - sim->now;
			sim->now = sim->next_ready_at;
		}
		sim->size = sim->left = sim->next;
		sim->next = 0;
	}
	return wanted < sim->left ? wanted : sim->left;
}

/* The first of "count" single draws to ask for the next segment, or the last. */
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

/* Single draws, evenly spaced; those between two events are taken at once. */
static void
draw_singly(Sim *sim, int64_t ids, double rate)
{
	while (ids > 0)
	{
		int64_t count = draws_until_request(sim, available(sim, ids));

		ids -= count;
		sim->left -= count;
		sim->consumed += count;
		pass_time(sim, (double) count / rate, count);
		if (wants_next(sim, sim->left))
			request_claim(sim);
	}
}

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

/* One command: each slice asks for twice what the one before got; the unused tail goes back. */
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
		pass_time(sim, (double) used / sim->scenario->rate, used);
		ids -= used;
		slice = carved * 2 < MAX_SLICE ? carved * 2 : MAX_SLICE;
	}
	pass_time(sim, sim->scenario->seconds, 0);
}

/* Its length varies, so that an event meets the buffer at any point of a segment. */
static void
warm_up(Sim *sim)
{
	sim->now = sim->started = -WARM_UP * (1 + segid_sim_random(&sim->load_random));
	run_traffic(sim, 0);
	sim->result = (SimResult){.lowest_step = sim->step, .highest_step = sim->step};
	sim->direction = 0;
	sim->lost_seconds = 0;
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

	sim.result.lost = sim.lost_seconds / sim.now;
	sim.result.last_step = sim.step;
	return sim.result;
}
