/*
 * Prints an SVG of the step that each rule chooses against the simulated load.
 */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

#include "step_sim.h"

#define SEED 1

#define WIDTH 900
#define HEIGHT 640
#define PANEL_WIDTH 370
#define PANEL_HEIGHT 210
#define PANEL_LEFT 60
#define PANEL_TOP 80
#define COLUMN_PITCH 440
#define ROW_PITCH 290
#define LEGEND_PITCH 150
#define LOAD_POINTS 740

/* The step axis is logarithmic, from a little below 10^3 to a little above 10^7. */
#define LOWEST_DECADE 3
#define DECADES 5
#define AXIS_MARGIN 0.3

#define LOAD_STYLE "stroke='#c4c9d0' stroke-width='6'"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

typedef struct Panel
{
	SimScenarioId scenario;
	const char *title;
	const char *unit;
	double unit_seconds;
	int units; /* length of the time axis */
	int tick;
} Panel;

/* A staircase being drawn. */
typedef struct Trace
{
	const Panel *panel;
	int64_t step;
	bool begun;
} Trace;

static const Panel panels[] = {
	{SIM_DAILY, "Daily cycle, 200 to 20,000 IDs a second", "hours", SIM_HOUR, 24, 6},
	{SIM_SPIKING, "1,000 a second, 100x for 10 minutes", "hours", SIM_HOUR, 12, 3},
	{SIM_WOBBLING, "20,000 a second, wobbling 30%", "minutes", SIM_MINUTE, 60, 15},
	{SIM_COLD_START, "Cold start at 30 million a second (load off the scale)", "milliseconds",
	 0.001, 60, 15},
};

static const char *const decade_names[DECADES] = {"1k", "10k", "100k", "1M", "10M"};

static const char *const rule_styles[SIM_RULES] = {
	[SIM_SEGID] = "stroke='#0b62c4' stroke-width='2.2'",
	[SIM_LEAF] = "stroke='#d9730d' stroke-width='1.8' stroke-dasharray='7 3'",
	[SIM_FIXED] = "stroke='#444' stroke-width='1.2' stroke-dasharray='2 3'",
};

static double
x_of(const Panel *panel, double time)
{
	return time / (panel->unit_seconds * panel->units) * PANEL_WIDTH;
}

static double
y_of(double step)
{
	return PANEL_HEIGHT *
		   (1 - (log10(step) - LOWEST_DECADE + AXIS_MARGIN) / (DECADES - 1 + 2 * AXIS_MARGIN));
}

static void
print_axes(const Panel *panel)
{
	printf("<text y='-10' font-weight='bold'>%s</text>\n", panel->title);
	for (int i = 0; i < DECADES; i++)
	{
		double y = y_of(pow(10, LOWEST_DECADE + i));

		printf("<path d='M0 %.1fH%d' stroke='#e8e8e8'/>", y, PANEL_WIDTH);
		printf("<text x='-6' y='%.1f' text-anchor='end'>%s</text>\n", y + 4, decade_names[i]);
	}
	for (int at = 0; at <= panel->units; at += panel->tick)
		printf("<text x='%.1f' y='%d' text-anchor='middle'>%d</text>\n",
			   x_of(panel, at * panel->unit_seconds), PANEL_HEIGHT + 16, at);
	printf("<text x='%d' y='%d' text-anchor='middle'>%s</text>\n", PANEL_WIDTH / 2,
		   PANEL_HEIGHT + 34, panel->unit);
	printf(
		"<text transform='translate(-42 %d) rotate(-90)' text-anchor='middle'>step (IDs)</text>\n",
		PANEL_HEIGHT / 2);
	printf("<rect width='%d' height='%d' fill='none' stroke='#999'/>\n", PANEL_WIDTH, PANEL_HEIGHT);
}

/* The load is drawn as the step that would last exactly one duration. */
static void
print_load(const Panel *panel)
{
	double duration = segid_sim_settings(SIM_SEGID, SEED).duration;

	printf("<path fill='none' stroke-linejoin='round' clip-path='url(#panel)' " LOAD_STYLE " d='");
	for (int i = 0; i <= LOAD_POINTS; i++)
	{
		double time = panel->unit_seconds * panel->units * i / LOAD_POINTS;

		printf("%c%.1f %.1f", i == 0 ? 'M' : 'L', x_of(panel, time),
			   y_of(segid_sim_load(&segid_sim_scenarios[panel->scenario], time) * duration));
	}
	printf("'/>\n");
}

static void
trace_claim(void *context, double time, int64_t step)
{
	Trace *trace = context;
	double x = x_of(trace->panel, time);

	if (x < 0)
		trace->step = step;
	if (x < 0 || x > PANEL_WIDTH)
		return;

	if (!trace->begun)
		printf("M0 %.1f", y_of((double) (trace->step > 0 ? trace->step : step)));
	if (step != trace->step)
		printf("H%.1fV%.1f", x, y_of((double) step));
	trace->begun = true;
	trace->step = step;
}

static void
print_steps(const Panel *panel, SimRule rule)
{
	Trace trace = {.panel = panel};
	SimSettings settings = segid_sim_settings(rule, SEED);

	settings.on_claim = trace_claim;
	settings.context = &trace;
	printf("<path fill='none' %s d='", rule_styles[rule]);
	segid_sim_run(&segid_sim_scenarios[panel->scenario], &settings);
	printf("H%d'/>\n", PANEL_WIDTH);
}

static void
print_legend_entry(int place, const char *style, const char *name)
{
	int x = PANEL_LEFT + place * LEGEND_PITCH;

	printf("<path d='M%d 26h34' %s/><text x='%d' y='30'>%s</text>\n", x, style, x + 42, name);
}

int
main(void)
{
	printf(
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' font-family='sans-serif' font-size='12' fill='#222'>\n",
		WIDTH, HEIGHT, WIDTH, HEIGHT);
	printf("<title>Step against load</title>\n<rect width='100%%' height='100%%' fill='white'/>\n");
	printf("<clipPath id='panel'><rect width='%d' height='%d'/></clipPath>\n", PANEL_WIDTH,
		   PANEL_HEIGHT);

	for (int rule = 0; rule < SIM_RULES; rule++)
		print_legend_entry(rule, rule_styles[rule], segid_sim_rule_names[rule]);
	print_legend_entry(SIM_RULES, LOAD_STYLE, "load, as IDs per segment duration");

	for (size_t i = 0; i < LENGTH(panels); i++)
	{
		printf("<g transform='translate(%zu %zu)'>\n", PANEL_LEFT + i % 2 * COLUMN_PITCH,
			   PANEL_TOP + i / 2 * ROW_PITCH);
		print_axes(&panels[i]);
		print_load(&panels[i]);
		for (int rule = SIM_RULES - 1; rule >= 0; rule--)
			print_steps(&panels[i], (SimRule) rule);
		printf("</g>\n");
	}
	printf("</svg>\n");
	return fflush(stdout) != 0;
}
