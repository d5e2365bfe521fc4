/*
 * Prints the step simulator's results as Markdown: every scenario under every
 * rule, marking where Leaf's rule wins.
 */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#include "step_sim.h"

#define SEEDS 100

/* A lead under this ratio, or too small to print, is a tie. */
#define WIN_RATIO 1.1
#define WIN_MARGIN 0.05

typedef enum Measure
{
	STALLS,
	STALL_MS,
	CLAIMS,
	LOST,
	CHANGES,
	MEASURES
} Measure;

static const char *const measure_names[MEASURES] = {"Stalls", "Time stalled (ms)", "Claims",
													"IDs lost in a crash", "Step changes"};

static double means[SIM_SCENARIOS][SIM_RULES][MEASURES];

static void
measure(const SimScenario *scenario, SimRule rule, double *mean)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++)
	{
		SimSettings settings = segid_sim_settings(rule, seed);
		SimResult result = segid_sim_run(scenario, &settings);

		mean[STALLS] += (double) result.stalls;
		mean[STALL_MS] += result.stall_seconds * 1000;
		mean[CLAIMS] += (double) result.claims;
		mean[LOST] += result.lost;
		mean[CHANGES] += (double) result.changes;
	}
	for (int i = 0; i < MEASURES; i++)
		mean[i] /= SEEDS;
}

/* One decimal below 10, and at most three significant digits above. */
static void
print_figure(double value)
{
	double unit;
	long long whole;
	long long group = 1;

	if (value < 10)
	{
		printf("%g", round(value * 10) / 10);
		return;
	}

	unit = pow(10, fmax(floor(log10(value)) - 2, 0));
	whole = llround(round(value / unit) * unit);
	while (whole / group >= 1000)
		group *= 1000;
	printf("%lld", whole / group);
	for (group /= 1000; group > 0; group /= 1000)
		printf(",%03lld", whole / group % 1000);
}

static bool
leaf_wins(int scenario, int column)
{
	return means[scenario][SIM_LEAF][column] * WIN_RATIO + WIN_MARGIN <
		   means[scenario][SIM_SEGID][column];
}

static void
print_row(int scenario, int rule)
{
	printf("| %s | %s |", rule == 0 ? segid_sim_scenarios[scenario].name : "",
		   segid_sim_rule_names[rule]);
	for (int i = 0; i < MEASURES; i++)
	{
		const char *emphasis = rule == SIM_LEAF && leaf_wins(scenario, i) ? "**" : "";

		printf(" %s", emphasis);
		print_figure(means[scenario][rule][i]);
		printf("%s |", emphasis);
	}
	printf("\n");
}

int
main(void)
{
	printf("| Scenario | Rule |");
	for (int i = 0; i < MEASURES; i++)
		printf(" %s |", measure_names[i]);
	printf("\n|---|---|");
	for (int i = 0; i < MEASURES; i++)
		printf("--:|");
	printf("\n");

	for (int scenario = 0; scenario < SIM_SCENARIOS; scenario++)
		for (int rule = 0; rule < SIM_RULES; rule++)
		{
			measure(&segid_sim_scenarios[scenario], (SimRule) rule, means[scenario][rule]);
			print_row(scenario, rule);
		}

	printf(
		"\nMeans of %d seeds; lower is better. Bold marks where Leaf's rule wins: segid's figure is\n"
		"over %.0f%% higher.\n",
		SEEDS, (WIN_RATIO - 1) * 100);
	return fflush(stdout) != 0;
}
