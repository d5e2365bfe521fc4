/*
 * settings.c
 *		segid's configuration parameters, and this host's name.
 *
 * Two of the settings are "protections", which keep a restored database from repeating IDs.
 * segid.fence_directory keeps a copy of each tag's mark (its highest claimed ID) outside the
 * database, and segid.hold_after stops a tag after a restore. Other files read those two only
 * through functions, which fail if this connection has lost the configured value. See
 * segid_settings_init.
 */
#include "postgres.h"

#include <unistd.h>

#include "utils/guc.h"
#include "utils/plancache.h"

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
bool segid_serve_sequences = false;
int segid_max_memory_kb = DEFAULT_MAX_MEMORY_KB;
int segid_node = SEGID_NO_NODE;
int segid_clock_tolerance_ms = DEFAULT_CLOCK_TOLERANCE_MS;

static char *fence_directory = NULL;
static int hold_after = SEGID_LINEAGE_NEVER;
static int leap_after = SEGID_LINEAGE_RECOVERY;
static char *node_setting = NULL;
static char *health_ignore = NULL; /* only SQL reads it */

/* The settings that keep a restore from repeating IDs. */
static const char *const protections[] = {"segid.fence_directory", "segid.hold_after"};

/* The name of one of them whose configured value this connection has lost, or NULL. */
static const char *lost_protection = NULL;

static const struct config_enum_entry event_options[] = {
	{"never", SEGID_LINEAGE_NEVER, false},
	{"restore", SEGID_LINEAGE_RESTORE, false},
	{"recovery", SEGID_LINEAGE_RECOVERY, false},
	{NULL, 0, false},
};

/*
 * Copies the host's name, or an empty string on failure, into SEGID_HOST_NAME_SIZE bytes at "name".
 */
void
segid_host_name(char *name)
{
	if (gethostname(name, SEGID_HOST_NAME_SIZE) != 0)
		name[0] = '\0';
	name[SEGID_HOST_NAME_SIZE - 1] = '\0';
}

/* Returns the node number in a text, or SEGID_NO_NODE unless the whole text is a valid one. */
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

/*
 * Returns the number that ends the first part of the host's name, such as 2 for "db-2.db.svc", or
 * SEGID_NO_NODE. Kubernetes names the pods of a StatefulSet in this way.
 */
static int
node_number_from_host_name(void)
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
	GUC_check_errdetail("The value must be a number from 0 to %d, or \"hostname\".",
						SEGID_MAX_NODES - 1);
	return false;
}

static void
assign_node(const char *value, void *extra)
{
	if (pg_strcasecmp(value, "hostname") == 0)
		segid_node = node_number_from_host_name();
	else
		segid_node = parse_node_number(value);

	/* Cached definitions include the node number. */
	segid_invalidate_caches();
}

/* The setting decides what plans call, so the cached ones must be made again. */
static void
assign_serve_sequences(bool value, void *extra)
{
	if (value != segid_serve_sequences)
		ResetPlanCache();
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

/*
 * Allows only words, commas and spaces. Anything else, such as a quote or a semicolon, is a mistake
 * that would match no code of segid.health.
 */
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

/*
 * A user's function can load the library in the middle of a parallel plan. Without this flag the
 * server would then drop each configured value, and leave the session with the defaults.
 */
#define FLAGS GUC_ALLOW_IN_PARALLEL

static void
define_settings(void)
{
	DefineCustomIntVariable("segid.claim_timeout",
							"Longest wait for a segment.",
							NULL, &segid_claim_timeout_ms, DEFAULT_CLAIM_TIMEOUT_MS, 1, INT_MAX,
							PGC_USERSET, FLAGS | GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("segid.segment_duration",
							"How long a segment should last.",
							"This is also how long an outage the buffered IDs cover.",
							&segid_segment_duration_ms, DEFAULT_SEGMENT_DURATION_MS, 1, INT_MAX,
							PGC_SUSET, FLAGS | GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomRealVariable("segid.prefetch_at",
							 "Share of the current segment used when the next is requested.",
							 NULL, &segid_prefetch_at, DEFAULT_PREFETCH_AT, 0.0, 1.0,
							 PGC_SUSET, FLAGS, NULL, NULL, NULL);
	DefineCustomIntVariable("segid.max_workers",
							"Background worker slots that segid uses at most.",
							"Each database that claims needs one; with more databases, they take turns.",
							&segid_max_workers, DEFAULT_MAX_WORKERS, 1, SEGID_MAX_WORKERS,
							PGC_SIGHUP, FLAGS, NULL, NULL, NULL);
	DefineCustomBoolVariable("segid.serve_sequences",
							 "Serves every sequence of a database that has the extension.",
							 "The library must be preloaded.", &segid_serve_sequences, false,
							 PGC_SUSET, FLAGS, NULL, assign_serve_sequences, NULL);
	DefineCustomBoolVariable("segid.log_claims",
							 "Logs each claim.",
							 NULL, &segid_log_claims, false,
							 PGC_SUSET, FLAGS, NULL, NULL, NULL);
	DefineCustomStringVariable("segid.fence_directory",
							   "Folder that keeps a copy of each mark outside the database.",
							   "Claims start above it, so that no restore can repeat an ID.",
							   &fence_directory, "",
							   PGC_SUSET, FLAGS, check_fence_directory, NULL, NULL);
	DefineCustomEnumVariable("segid.hold_after",
							 "Stops a restored tag until segid_resume is called.",
							 "\"restore\" holds tags in a new cluster or a reloaded dump, \"recovery\" on a new timeline too.",
							 &hold_after, SEGID_LINEAGE_NEVER, event_options,
							 PGC_SUSET, FLAGS, NULL, NULL, NULL);
	DefineCustomEnumVariable("segid.leap_after",
							 "Makes a restored tag leap past every ID that it can have issued.",
							 "\"restore\" leaps in a new cluster or a reloaded dump, \"recovery\" on a new timeline too.",
							 &leap_after, SEGID_LINEAGE_RECOVERY, event_options,
							 PGC_SUSET, FLAGS, NULL, NULL, NULL);
	DefineCustomStringVariable("segid.node",
							   "This server's number, for snowflake and striped tags.",
							   "\"hostname\" takes the number that ends the host's name.",
							   &node_setting, "",
							   PGC_SUSET, FLAGS, check_node, assign_node, NULL);
	DefineCustomIntVariable("segid.clock_tolerance",
							"Backward clock step that a snowflake tag waits out.", NULL,
							&segid_clock_tolerance_ms, DEFAULT_CLOCK_TOLERANCE_MS, 0,
							MAX_CLOCK_TOLERANCE_MS, PGC_SUSET,
							FLAGS | GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("segid.max_memory",
							"Shared memory that segid uses at most.",
							"Beyond it, cold statistics are evicted first, and then cold ranges of IDs.",
							&segid_max_memory_kb, DEFAULT_MAX_MEMORY_KB, MIN_MAX_MEMORY_KB,
							MAX_KILOBYTES, PGC_SIGHUP, FLAGS | GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomStringVariable("segid.health_ignore",
							   "Codes that segid.health and the metrics leave out.",
							   NULL, &health_ignore, "",
							   PGC_SUSET, FLAGS, check_health_ignore, NULL, NULL);
	MarkGUCPrefixReserved("segid");
}

/* Returns true if a setting's value came from the client's connection options. */
static bool
is_connection_option(const char *name)
{
	const struct config_generic *setting = find_option(name, false, true, ERROR);

	return setting != NULL && setting->reset_source == PGC_S_CLIENT;
}

/*
 * Defines the settings, and notices whether this connection has lost a protection.
 *
 * Until the library is loaded, the server takes segid's settings for placeholders that any role may
 * set. A connection option then replaces the value from the configuration. Defining the setting
 * rejects an option that the role had no right to give, but falls back to the built-in default,
 * which is no protection at all. So look for a protection that was a connection option before it
 * was defined, and is not one afterwards.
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

/* Returns segid.fence_directory, which is empty if there is no fence. */
const char *
segid_fence_directory(void)
{
	check_protections();
	return fence_directory;
}

/* Returns true if segid.hold_after says to stop a tag after this kind of change. */
bool
segid_holds_after(SegidLineageChange change)
{
	check_protections();
	return (int) change >= hold_after;
}

/*
 * Returns true if segid.leap_after says to leap after this kind of change. It is not listed as a
 * protection, since a connection that loses its value falls back to the safest one.
 */
bool
segid_leaps_after(SegidLineageChange change)
{
	return (int) change >= leap_after;
}
