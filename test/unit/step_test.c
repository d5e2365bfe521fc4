/*
 * step_test.c
 *		The step controller meets its targets under simulated load, and keeps to its limits.
 */
#include <float.h>
#include <math.h>

#include "algo/step.h"
#include "buffer_sim.h"
#include "tap.h"

#define SEEDS 25
#define BULK_SEEDS 200
#define RANDOM_CALLS 500000
#define MAX_STATE_BYTES 64
#define LARGEST_STEP 1000000000

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

static const SegidStepLimits default_limits = {1000, 10000000, INT64_MAX, 60};

static const SimScenario steady = {.shape = SIM_FLAT, .rate = 20000, .seconds = 2 * SIM_HOUR};
static const SimScenario daily = {
	.shape = SIM_CYCLE, .rate = 20000, .seconds = SIM_DAY, .period = SIM_DAY};
static const SimScenario spike = {.shape = SIM_SPIKE,
								  .rate = 1000,
								  .seconds = 12 * SIM_HOUR,
								  .event_start = SIM_HOUR,
								  .event_seconds = 10 * SIM_MINUTE};
static const SimScenario short_outage = {.shape = SIM_OUTAGE,
										 .rate = 20000,
										 .seconds = SIM_HOUR,
										 .event_start = 10 * SIM_MINUTE,
										 .event_seconds = 30};
static const SimScenario long_outage = {.shape = SIM_OUTAGE,
										.rate = 200,
										.seconds = SIM_HOUR,
										.event_start = 10 * SIM_MINUTE,
										.event_seconds = 5 * SIM_MINUTE};

static void
check_range(double value, double low, double high, const char *name)
{
	ok(value >= low && value <= high, "%s (%g, allowed %g to %g)", name, value, low, high);
}

static SimResult
run(const SimScenario *scenario, uint64_t seed)
{
	SimSettings settings = segid_sim_settings(seed);

	return segid_sim_run(scenario, &settings);
}

/* The factor by which a step misses its ideal, either way. */
static double
miss(int64_t step, double ideal)
{
	return fmax((double) step / ideal, ideal / (double) step);
}

/* A tag with the default limits that has claimed at time 0 and at "seconds". */
static SegidStepState
after_sample(int64_t ids, double seconds)
{
	SegidStepState state = {0};

	segid_step_choose(&state, &default_limits, 0, 0);
	segid_step_choose(&state, &default_limits, seconds, ids);
	return state;
}

/* How often the scenario finds the buffer empty, on average over many seeds. */
static double
mean_stalls(const SimScenario *scenario)
{
	int64_t stalls = 0;

	for (uint64_t seed = 0; seed < BULK_SEEDS; seed++)
		stalls += run(scenario, seed).stalls;
	return (double) stalls / BULK_SEEDS;
}

static void
test_cold_start(void)
{
	static const SimScenario fast = {.shape = SIM_BULK, .rate = 30e6, .bulk_ids = 30000000};
	static const SimScenario slow = {.shape = SIM_BULK, .rate = 1e6, .bulk_ids = 1000000};

	check_range(mean_stalls(&fast), 1, 5.5, "a fast load on a cold tag waits for about 5 claims");
	check_range(mean_stalls(&slow), 1, 2.5, "and a slower one for about 2");
}

static void
test_steady(void)
{
	static const double rates[] = {20, 200, 3000, 20000, 150000};
	static const double durations[] = {5, 60, 300};
	double worst = 0;
	int64_t unsettled = 0;

	for (size_t i = 0; i < LENGTH(rates) * LENGTH(durations) * SEEDS; i++)
	{
		SimScenario scenario = {.shape = SIM_FLAT,
								.rate = rates[i % LENGTH(rates)],
								.seconds = SIM_HOUR};
		SimSettings settings = segid_sim_settings(i);
		SimResult result;
		double ideal;

		settings.min_step = 100;
		settings.max_step = LARGEST_STEP;
		settings.duration = durations[i % LENGTH(durations)];
		ideal = scenario.rate * settings.duration;
		result = segid_sim_run(&scenario, &settings);
		worst = fmax(worst, miss(result.lowest_step, ideal));
		worst = fmax(worst, miss(result.highest_step, ideal));
		unsettled += result.stalls + result.reversals;
	}
	check_range(worst, 1, 2, "a steady rate settles within 2x of rate times duration");
	ok(unsettled == 0, "and then neither stalls nor flaps");

	worst = 0;
	for (uint64_t seed = 0; seed < SEEDS; seed++)
		worst = fmax(worst, miss(run(&steady, seed).last_step, 1200000));
	check_range(worst, 1, 1.2, "20,000 a second gives about 1.2 million");
}

static void
test_wobble(void)
{
	static const double periods[] = {10, 45, 130, 600, 1500, 3600};
	static const double rates[] = {50, 200, 2000, 20000, 100000};
	int64_t reversals = 0;
	int64_t most_changes = 0;

	for (size_t i = 0; i < LENGTH(periods) * LENGTH(rates) * SEEDS; i++)
	{
		SimScenario scenario = {
			.shape = i / (LENGTH(periods) * LENGTH(rates)) % 2 ? SIM_JUMPS : SIM_WOBBLE,
			.rate = rates[i % LENGTH(rates)],
			.period = periods[i % LENGTH(periods)],
			.seconds = 3 * SIM_HOUR};
		SimResult result = run(&scenario, i);

		reversals += result.reversals;
		if (result.changes > most_changes)
			most_changes = result.changes;
	}
	ok(reversals == 0, "a 30%% wobble never turns the step around");
	check_range((double) most_changes, 0, 1, "and changes it at most once in three hours");
}

static void
test_burst(void)
{
	static const int64_t min_steps[] = {1, 10, 1000, 2000, 100000};
	static const double prefetch_ats[] = {0, 0.1, 0.5, 1};
	double worst = 0;
	uint64_t random = 1;

	for (size_t i = 0; i < LENGTH(min_steps) * LENGTH(prefetch_ats) * BULK_SEEDS * 10; i++)
	{
		SimScenario scenario = {.shape = SIM_BULK};
		SimSettings settings = segid_sim_settings(i);
		int64_t skipped;
		int64_t allowed;

		scenario.bulk_ids = (int64_t) pow(1e6, segid_sim_random(&random));
		scenario.rate = 1e3 * pow(1e5, segid_sim_random(&random));
		settings.min_step = min_steps[i % LENGTH(min_steps)];
		settings.max_step = LARGEST_STEP;
		settings.prefetch_at = prefetch_ats[i % LENGTH(prefetch_ats)];
		skipped = segid_sim_run(&scenario, &settings).claimed - scenario.bulk_ids;
		allowed = 8 * scenario.bulk_ids + 2 * settings.min_step;
		worst = fmax(worst, (double) skipped / (double) allowed);
	}
	check_range(worst, 0.1, 1, "a restart after a burst of N IDs skips at most 8 N plus two steps");
	ok(after_sample(27, 1e-5).step == default_limits.min_step,
	   "a handful of quick IDs leaves the step alone");
}

static void
test_peaks(void)
{
	double duration = default_limits.duration;
	double at_peak = 0;
	double after_peak = 0;
	int64_t stalls = 0;
	int64_t extra_reversals = 0;

	for (uint64_t seed = 0; seed < SEEDS; seed++)
	{
		SimResult spiked = run(&spike, seed);
		SimResult day = run(&daily, seed);
		double spike_rate = segid_sim_load(&spike, spike.event_start);
		double night_rate = segid_sim_load(&daily, daily.seconds);

		at_peak = fmax(at_peak, miss(spiked.highest_step, spike_rate * duration));
		at_peak = fmax(at_peak, miss(day.highest_step, daily.rate * duration));
		after_peak = fmax(after_peak, miss(spiked.last_step, spike.rate * duration));
		after_peak = fmax(after_peak, miss(day.last_step, night_rate * duration));
		stalls += spiked.stalls + day.stalls;
		extra_reversals += spiked.reversals > 1 || day.reversals > 1;
	}
	check_range(at_peak, 1, 2, "the step follows a spike and a daily peak up");
	check_range(after_peak, 1, 2, "and comes back down");
	ok(stalls == 0 && extra_reversals == 0, "with no stall and a single turn");
}

/* The two recipes of "Sizing a step for an outage" in docs/performance.md. */
static void
test_outage(void)
{
	const SimScenario *outage = &long_outage;
	int64_t by_default = 0;
	int64_t by_step = 0;
	int64_t by_duration = 0;
	int64_t unsized = 0;

	for (uint64_t seed = 0; seed < BULK_SEEDS; seed++)
	{
		SimSettings settings = segid_sim_settings(seed);

		by_default += run(&short_outage, seed).stalls;
		unsized += run(outage, seed).stalls;

		settings.duration = 2 * outage->event_seconds;
		by_duration += segid_sim_run(outage, &settings).stalls;

		settings = segid_sim_settings(seed);
		settings.min_step = (int64_t) (1.2 * outage->rate * outage->event_seconds);
		by_step += segid_sim_run(outage, &settings).stalls;
	}
	ok(by_default == 0, "the defaults ride out 30 seconds without claims");
	ok(unsized == BULK_SEEDS, "but not five minutes");
	ok(by_duration == 0, "a duration of twice the outage rides it out");
	ok(by_step == 0, "so does a step of 1.2 times the IDs it takes");
}

static void
test_shrinking(void)
{
	SegidStepState grown = after_sample(1000, 0.001);
	SegidStepState state = grown;

	ok(segid_step_choose(&state, &default_limits, 100, 2000) == grown.step,
	   "the step holds during the cool-down");
	ok(segid_step_choose(&state, &default_limits, 200, 3000) == grown.step / 2,
	   "and falls after it");

	state = grown;
	ok(segid_step_choose(&state, &default_limits, SIM_DAY, 1000) == grown.step / 2,
	   "an idle day only halves the step");

	state = grown;
	segid_step_choose(&state, &default_limits, 180, 1000 + grown.step);
	check_range((double) state.step / (double) grown.step, 0.57, 0.58,
				"a step three times its ideal falls halfway, by ratio");
}

static void
test_small_steps(void)
{
	SegidStepLimits limits = {1, 1000000, INT64_MAX, 60};
	SegidStepState state = {0};

	for (int64_t id = 0; id <= 40; id++)
		segid_step_choose(&state, &limits, (double) id / 1000, id);
	ok(state.step == 128, "a step of 1 grows once its claims add up to a sample");
}

static void
test_limits(void)
{
	SegidStepState busy = after_sample(3000000, 1);
	SegidStepState state = {0};

	ok(sizeof(SegidStepState) <= MAX_STATE_BYTES, "the state fits in 64 bytes");
	ok(segid_step_choose(&state, &default_limits, 1e6, 1000000000) == 1000,
	   "a cold tag claims min_step");
	ok(busy.step == default_limits.max_step, "a busy tag reaches max_step");
	ok(segid_step_choose(&busy, &(SegidStepLimits){1000, 10000000, 700000, 60}, 2, 6000000) == 7000,
	   "it takes 1%% of the room left");
	ok(segid_step_choose(&busy, &(SegidStepLimits){1000, 10000000, 5, 60}, 3, 9000000) == 1000,
	   "but no less than min_step");
	ok(segid_step_choose(&busy, &(SegidStepLimits){5000, 5000, INT64_MAX, 60}, 3, 9000000) == 5000,
	   "equal limits fix the step at once");

	segid_step_choose(&state, &default_limits, 1e6 + 1, 1000000000 - 500);
	ok(state.step == 1000 && state.rate == 0, "a dip in the total is not taken for demand");

	state = (SegidStepState){0};
	segid_step_choose(&state, &default_limits, 0, INT64_MAX - 100);
	segid_step_choose(&state, &default_limits, 2, INT64_MAX);
	ok(state.rate == 50, "a total near 2^63 is counted exactly");
}

/* From 1 to "highest", with every magnitude equally likely, and often "highest" itself. */
static int64_t
random_integer(uint64_t *random, int64_t highest)
{
	double value = pow((double) highest * 4, segid_sim_random(random));

	return value >= (double) highest ? highest : (int64_t) value;
}

/* Limits, clock and total all jump about, forward and back. */
static void
test_wild_input(void)
{
	static const double durations[] = {0, 1e-9, 0.001, 1, 60, SIM_DAY, DBL_MAX};
	SegidStepState state = {0};
	uint64_t random = 1;
	int64_t bad_steps = 0;
	int64_t bad_rates = 0;
	double now = 0;

	for (size_t i = 0; i < RANDOM_CALLS; i++)
	{
		SegidStepLimits limits = {.duration = durations[i % LENGTH(durations)]};
		int64_t consumed = random_integer(&random, INT64_MAX) * (i % 11 == 0 ? -1 : 1);
		int64_t step;
		double rate;

		limits.min_step = random_integer(&random, LARGEST_STEP);
		limits.max_step = random_integer(&random, LARGEST_STEP);
		limits.room = random_integer(&random, INT64_MAX) - 1;
		if (i % 3 != 0)
			now += pow(1e18, segid_sim_random(&random)) * (i % 13 == 0 ? -1e-9 : 1e-9);
		if (i % 50 == 0)
		{
			state = (SegidStepState){0};
			now = 0;
		}

		rate = segid_step_rate(&state, now, consumed);
		step = segid_step_choose(&state, &limits, now, consumed);
		bad_rates += !isfinite(rate) || rate < 0;
		bad_steps += step != state.step || step < limits.min_step;
		if (step > limits.min_step)
			bad_steps += step > limits.max_step || step > limits.room / 100;
	}
	ok(bad_steps == 0, "no input takes the step outside its limits");
	ok(bad_rates == 0, "no input makes the rate negative or infinite");
}

static void
test_rate(void)
{
	SegidStepState state = {0};

	ok(segid_step_rate(&state, 5, 0) == 0, "a cold tag has no rate");
	segid_step_choose(&state, &default_limits, 5, 0);
	check_range(segid_step_rate(&state, 5.0001, 3), 0, 3,
				"three quick IDs do not show as thousands a second");
	check_range(segid_step_rate(&state, 15, 50), 4.9, 5.1,
				"the rate is known before the second claim");

	state = after_sample(1200000, 60);
	check_range(segid_step_rate(&state, 60, 1200000), 19999, 20001,
				"the rate holds at the moment of a claim");
	check_range(segid_step_rate(&state, 90, 1800000), 19999, 20001, "and between claims");
	check_range(segid_step_rate(&state, SIM_HOUR, 1800000), 0, 600,
				"and falls when the tag goes idle");

	state = after_sample(1000000, SIM_DAY);
	check_range(segid_step_rate(&state, SIM_DAY + 60, 1600000), 4000, 10000,
				"a quiet day does not hide a busy minute");
}

static void
test_prefetch(void)
{
	SegidStepState cold = {0};
	SegidStepState fast = after_sample(1000000, 1);

	ok(!segid_step_wants_next(&cold, 1000, 901, 0.1, 0.001) &&
		   segid_step_wants_next(&cold, 1000, 900, 0.1, 0.001),
	   "the next segment is wanted once prefetch_at is used");
	ok(!segid_step_wants_next(&cold, 1000, 1, 1, 0) &&
		   segid_step_wants_next(&cold, 1000, 0, 1, 0) && segid_step_wants_next(&cold, 0, 0, 1, 0),
	   "and always when nothing is left");
	ok(!segid_step_wants_next(&fast, 100000, 21000, 0.9, 0.01) &&
		   segid_step_wants_next(&fast, 100000, 19000, 0.9, 0.01),
	   "and sooner when two slow claims would use up the rest");
	ok(!segid_step_wants_next(&fast, 100000, 19000, 0.9, 0),
	   "unless the claims' duration is unknown");
	ok(!segid_step_wants_next(&cold, INT64_MAX, INT64_MAX - 1, 0.1, 0),
	   "the largest segment does not overflow");
}

int
main(void)
{
	test_cold_start();
	test_steady();
	test_wobble();
	test_burst();
	test_peaks();
	test_outage();
	test_shrinking();
	test_small_steps();
	test_limits();
	test_wild_input();
	test_rate();
	test_prefetch();

	return done_testing();
}
