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
 * Returns a copy of the text with stars for the digits of each bytea value. The rest stays, so that
 * nobody can keep a statement out of the log by naming the table in it.
 */
static char *
without_bytes(const char *text)
{
	char *copy = text != NULL ? pstrdup(text) : NULL;
	char *place = copy;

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
	report->message = without_bytes(report->message);
	report->detail = without_bytes(report->detail);
	report->context = without_bytes(report->context);
	report->internalquery = without_bytes(report->internalquery);
	if (report->hide_stmt || !mentions(debug_query_string, "\\x"))
		return;
	report->hide_stmt = true;
	if (report->elevel >= log_min_error_statement)
		report->context = psprintf("%s%sstatement: %s", report->context ? report->context : "",
								   report->context ? "\n" : "", without_bytes(debug_query_string));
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
 * The predicate of an index on segid.prefix_keys, which stays empty. Whatever writes a table first
 * evaluates its indexes' predicates, even with triggers off. That loads this library, and so
 * installs the hook, in a process that has not used segid before.
 */
Datum
segid_load_library(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(false);
}
