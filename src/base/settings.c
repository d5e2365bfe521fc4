/*
 * settings.c
 *		The settings, and this host's name.
 */
#include "postgres.h"

#include <unistd.h>

#include "utils/guc.h"

#include "base/invalidation.h"
#include "base/settings.h"

#define DEFAULT_CLAIM_TIMEOUT_MS 10000
#define DEFAULT_SEGMENT_DURATION_MS 60000
#define DEFAULT_PREFETCH_AT 0.1
#define DEFAULT_MAX_WORKERS 4
#define DEFAULT_CLOCK_TOLERANCE_MS 5
#define MAX_CLOCK_TOLERANCE_MS 60000
#define DEFAULT_MAX_MEMORY_KB (48 * 1024)
#define MIN_MAX_MEMORY_KB (2 * 1024)

int segid_claim_timeout_ms = DEFAULT_CLAIM_TIMEOUT_MS;
int segid_segment_duration_ms = DEFAULT_SEGMENT_DURATION_MS;
double segid_prefetch_at = DEFAULT_PREFETCH_AT;
int segid_max_workers = DEFAULT_MAX_WORKERS;
bool segid_log_claims = false;
int segid_max_memory_kb = DEFAULT_MAX_MEMORY_KB;
int segid_node = SEGID_NO_NODE;
int segid_clock_tolerance_ms = DEFAULT_CLOCK_TOLERANCE_MS;

static char *fence_directory = NULL;
static int hold_after = SEGID_HOLD_NEVER;
static char *node_setting = NULL;
static char *health_ignore = NULL; /* only SQL reads it */

/* The settings that keep a restore from repeating IDs, and one whose value this connection has lost. */
static const char *const protections[] = {"segid.fence_directory", "segid.hold_after"};
static const char *lost_protection = NULL;

static const struct config_enum_entry hold_after_options[] = {
	{"never", SEGID_HOLD_NEVER, false},
	{"restore", SEGID_LINEAGE_RESTORE, false},
	{"recovery", SEGID_LINEAGE_RECOVERY, false},
	{NULL, 0, false},
};

/* Empty if it cannot be had. "name" has room for SEGID_HOST_NAME_SIZE bytes. */
void
segid_host_name(char *name)
{
	if (gethostname(name, SEGID_HOST_NAME_SIZE) != 0)
		name[0] = '\0';
	name[SEGID_HOST_NAME_SIZE - 1] = '\0';
}

/* SEGID_NO_NODE unless the whole text is a valid node number. */
static int
parse_node_number(const char *digits)
{
	char *end;
	long number;

	if (!isdigit((unsigned char) digits[0]))
		return SEGID_NO_NODE;
	number = strtol(digits, &end, 10);
	return *end == '\0' && number < SEGID_MAX_NODES ? (int) number : SEGID_NO_NODE;
}

/* The number that ends the first label of the host's name, as in "db-2.db.svc". */
static int
host_ordinal(void)
{
	char host[SEGID_HOST_NAME_SIZE];
	size_t start;

	segid_host_name(host);
	start = strcspn(host, ".");
	host[start] = '\0';
	while (start > 0 && isdigit((unsigned char) host[start - 1]))
		start--;
	return parse_node_number(host + start);
}

static bool
check_node(char **value, void **extra, GucSource source)
{
	if (**value == '\0' || pg_strcasecmp(*value, "hostname") == 0 ||
		parse_node_number(*value) != SEGID_NO_NODE)
		return true;
	GUC_check_errdetail("The value must be a number from 0 to %d, or \"hostname\".", SEGID_MAX_NODES - 1);
	return false;
}

static void
assign_node(const char *value, void *extra)
{
	segid_node = pg_strcasecmp(value, "hostname") == 0 ? host_ordinal() : parse_node_number(value);
	segid_catalog_changed();
}

static bool
check_fence_directory(char **value, void **extra, GucSource source)
{
	/* A relative path would be in the data directory, and be restored with it. */
	if (**value == '\0' || is_absolute_path(*value))
		return true;
	GUC_check_errdetail("The value must be an absolute path.");
	return false;
}

/* Codes are lower-case words, so anything else is a slip that would silence nothing. */
static bool
check_health_ignore(char **value, void **extra, GucSource source)
{
	for (const char *at = *value; *at != '\0'; at++)
		if (!isalnum((unsigned char) *at) && strchr("_, \t", *at) == NULL)
		{
			GUC_check_errdetail("The value must be codes from segid.health, with commas between them.");
			return false;
		}
	return true;
}

static void
define_settings(void)
{
	DefineCustomIntVariable("segid.claim_timeout",
							"Longest wait for a segment.",
							NULL, &segid_claim_timeout_ms, DEFAULT_CLAIM_TIMEOUT_MS, 1, INT_MAX,
							PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("segid.segment_duration",
							"How long a segment should last.",
							"This is also how long an outage the buffered IDs cover.",
							&segid_segment_duration_ms, DEFAULT_SEGMENT_DURATION_MS, 1, INT_MAX,
							PGC_SUSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomRealVariable("segid.prefetch_at",
							 "Share of the current segment used when the next is requested.",
							 NULL, &segid_prefetch_at, DEFAULT_PREFETCH_AT, 0.0, 1.0,
							 PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable("segid.max_workers",
							"Background worker slots that segid uses at most.",
							"Each database that claims needs one; with more databases, they take turns.",
							&segid_max_workers, DEFAULT_MAX_WORKERS, 1, SEGID_MAX_WORKERS,
							PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("segid.log_claims",
							 "Logs each claim.",
							 NULL, &segid_log_claims, false,
							 PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomStringVariable("segid.fence_directory",
							   "Folder that keeps a copy of each mark outside the database.",
							   "Claims start above it, so that no restore can repeat an ID.",
							   &fence_directory, "",
							   PGC_SUSET, 0, check_fence_directory, NULL, NULL);
	DefineCustomEnumVariable("segid.hold_after",
							 "Stops a restored tag until segid_resume is called.",
							 "\"restore\" holds tags in a new cluster or a reloaded dump, \"recovery\" on a new timeline too.",
							 &hold_after, SEGID_HOLD_NEVER, hold_after_options,
							 PGC_SUSET, 0, NULL, NULL, NULL);
	DefineCustomStringVariable("segid.node",
							   "This server's number, for snowflake and striped tags.",
							   "\"hostname\" takes the number that ends the host's name.",
							   &node_setting, "",
							   PGC_SUSET, 0, check_node, assign_node, NULL);
	DefineCustomIntVariable("segid.clock_tolerance",
							"Backward clock step that a snowflake tag waits out.", NULL,
							&segid_clock_tolerance_ms, DEFAULT_CLOCK_TOLERANCE_MS, 0,
							MAX_CLOCK_TOLERANCE_MS, PGC_SUSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"segid.max_memory", "Shared memory that segid uses at most.",
		"Beyond it, cold statistics are evicted first, and then cold ranges of IDs.",
		&segid_max_memory_kb, DEFAULT_MAX_MEMORY_KB, MIN_MAX_MEMORY_KB, MAX_KILOBYTES, PGC_SIGHUP,
		GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomStringVariable("segid.health_ignore",
							   "Codes that segid.health and the metrics leave out.",
							   NULL, &health_ignore, "",
							   PGC_SUSET, 0, check_health_ignore, NULL, NULL);
	MarkGUCPrefixReserved("segid");
}

static bool
is_connection_option(const char *name)
{
	const struct config_generic *setting = find_option(name, false, true, ERROR);

	return setting != NULL && setting->reset_source == PGC_S_CLIENT;
}

/*
 * Before the library is loaded, any role may pass one of its settings as a connection option. That
 * displaces the configured value. Defining the setting refuses the option, but cannot bring the value back.
 */
void
segid_settings_init(void)
{
	bool was_option[lengthof(protections)];

	for (size_t i = 0; i < lengthof(protections); i++)
		was_option[i] = is_connection_option(protections[i]);
	define_settings();
	for (size_t i = 0; i < lengthof(protections); i++)
		if (was_option[i] && !is_connection_option(protections[i]))
			lost_protection = protections[i];
}

static void
check_protections(void)
{
	if (lost_protection != NULL)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("this connection's option \"%s\" was refused", lost_protection),
				errdetail("It has displaced the server's value, without which IDs could be repeated."),
				errhint("Connect without that option."));
}

/* Empty if there is no fence. */
const char *
segid_fence_directory(void)
{
	check_protections();
	return fence_directory;
}

/* Whether segid.hold_after stops a tag whose mark has moved that far. */
bool
segid_holds_after(SegidLineageChange change)
{
	check_protections();
	return (int) change >= hold_after;
}
