/*
 * key_hiding.c
 *		Keeping prefixes' keys out of the server's own messages.
 *
 * The server quotes the line that COPY is loading, the rows of a replication conflict, and the
 * statement that failed. In a restore or a subscription, those have keys that nobody typed. Some of
 * the messages come before any trigger has run, so a hook edits them on their way to the log.
 *
 * A message may be translated, down to its quotation marks, so the hook looks only for names.
 */
#include "postgres.h"

#include "commands/copy.h"
#include "replication/logicalworker.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"

#include "api/key_hiding.h"

#define KEYS_TABLE "prefix_keys"
#define MAX_ESCAPED_KEY 128
#define COPY_CONTEXT "COPY of prefixes or their keys"

PG_FUNCTION_INFO_V1(segid_load_library);

static emit_log_hook_type next_log_hook = NULL;

static void
report_copy_without_line(void *state)
{
	errcontext(COPY_CONTEXT);
}

/*
 * Stops the running COPY, if there is one, from quoting its lines. A subscription's first copy is
 * one too. Unlike the hook, this also covers what goes only to the client.
 */
void
segid_hide_copied_lines(void)
{
	for (ErrorContextCallback *entry = error_context_stack; entry != NULL; entry = entry->previous)
		if (entry->callback == CopyFromErrorCallback)
			entry->callback = report_copy_without_line;
}

static bool
mentions(const char *text, const char *word)
{
	return text != NULL && strstr(text, word) != NULL;
}

static bool
may_have_key(const char *text)
{
	return mentions(text, KEYS_TABLE) || mentions(text, "segid_create_prefix");
}

/*
 * Masks the keys in a dump's INSERT that are not in hexadecimal, as with bytea_output = escape.
 * Each is the string that follows another in its row, and has up to four characters for a byte.
 */
static void
mask_escaped_keys(char *text)
{
	const char *const between = "', '";
	char *place = strstr(text, "INSERT INTO segid." KEYS_TABLE " ");

	while (place != NULL && (place = strstr(place, between)) != NULL)
	{
		const char *limit;

		place += strlen(between);
		if (strncmp(place, "\\x", 2) == 0)
			continue;
		limit = place + strnlen(place, MAX_ESCAPED_KEY);
		while (place < limit && (place[0] != '\'' || place[1] == '\''))
		{
			size_t width = place[0] == '\'' ? 2 : 1;

			memset(place, '*', width);
			place += width;
		}
	}
}

/*
 * Returns a copy of the text with stars for the digits of each bytea value. The rest stays, so that
 * nobody can keep a statement out of the log by naming the table in it.
 */
static char *
without_bytes(const char *text)
{
	char *copy = text != NULL ? pstrdup(text) : NULL;
	char *place = copy;

	if (copy != NULL)
		mask_escaped_keys(copy);
	while (place != NULL && (place = strstr(place, "\\x")) != NULL)
	{
		size_t digits;

		place += strlen("\\x");
		digits = strspn(place, "0123456789abcdefABCDEF");
		memset(place, '*', digits);
	}
	return copy;
}

/* Masks a statement's keys. The server would print its text as it is, so it goes in the context. */
static void
hide_spelled_keys(ErrorData *report)
{
	const char *statement;

	report->message = without_bytes(report->message);
	report->detail = without_bytes(report->detail);
	report->context = without_bytes(report->context);
	report->internalquery = without_bytes(report->internalquery);
	statement = without_bytes(debug_query_string);
	if (report->hide_stmt || statement == NULL || strcmp(statement, debug_query_string) == 0)
		return;
	report->hide_stmt = true;
	if (report->elevel >= log_min_error_statement)
		report->context = psprintf("%s%sstatement: %s", report->context ? report->context : "",
								   report->context ? "\n" : "", statement);
}

static void
hide_keys(ErrorData *report)
{
	if (mentions(report->context, KEYS_TABLE) && mentions(report->context, "COPY"))
		report->context = pstrdup(COPY_CONTEXT);
	if (IsLogicalWorker() && report->detail != NULL && mentions(report->message, KEYS_TABLE))
		report->detail = pstrdup("The rows are not shown, since they have keys.");
	if (may_have_key(debug_query_string) || may_have_key(report->message))
		hide_spelled_keys(report);
	if (next_log_hook != NULL)
		next_log_hook(report);
}

void
segid_key_hiding_init(void)
{
	next_log_hook = emit_log_hook;
	emit_log_hook = hide_keys;
}

/*
 * Does nothing, but a call loads this library, and so installs the hook, in a process that has not
 * used segid before. Three objects call it as early as the server allows:
 *
 * - An empty index on segid.prefix_keys. Whatever writes a table first evaluates its indexes'
 *   predicates, even with triggers off.
 * - A rule on that table. The planner evaluates its condition before an INSERT can be refused for
 *   a missing right or a read-only transaction.
 * - An event trigger on the first commands of a dump. After an error in a transaction the server
 *   logs each later statement, and runs nothing of it.
 */
Datum
segid_load_library(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(false);
}
