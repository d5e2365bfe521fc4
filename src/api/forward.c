/*
 * forward.c
 *		The way into the module segid_more.
 *
 * To load a library costs a new connection a look-up for each name that the library uses, needed or not.
 * So this one has only what a draw needs. Each other function stands here by name, and loads the module.
 */
#include "postgres.h"

#include "fmgr.h"

#include "api/forward.h"

const char segid_build = 0;

static void
explain_failure(void *argument)
{
	errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE);
	errhint("All of segid's files must be of one release. If it was upgraded while the server was running, connect again.");
}

static pg_noinline pg_funcptr_t
find(const char *name)
{
	static void *module = NULL;
	ErrorContextCallback context = {.previous = error_context_stack, .callback = explain_failure};
	pg_funcptr_t function;

	/* A look-up by path needs the file even when it is loaded, and a package may have removed it since. */
	if (module != NULL && (function = (pg_funcptr_t) lookup_external_function(module, name)) != NULL)
		return function;

	error_context_stack = &context;
	function = (pg_funcptr_t) load_external_function("$libdir/segid_more", name, true, &module);
	error_context_stack = context.previous;
	return function;
}

void
segid_more_load(void)
{
	(void) find("segid_serve_database");
}

extern PGDLLEXPORT void segid_serve_database(Datum argument);

void
segid_serve_database(Datum argument)
{
	((void (*)(Datum)) find("segid_serve_database"))(argument);
}

#define FORWARD(name) \
	PG_FUNCTION_INFO_V1(name); \
	Datum name(PG_FUNCTION_ARGS) \
	{ \
		static PGFunction function = NULL; \
\
		if (unlikely(function == NULL)) \
			function = (PGFunction) find(#name); \
		return function(fcinfo); \
	}

FORWARD(segid_drop)
FORWARD(segid_grant)
FORWARD(segid_revoke)
FORWARD(segid_advance)
FORWARD(segid_resume_from_fence)
FORWARD(segid_freeze)
FORWARD(segid_thaw)
FORWARD(segid_forget)
FORWARD(segid_citus_spread)
FORWARD(segid_convert_default)
FORWARD(segid_convert_identity)
FORWARD(segid_create_counter)
FORWARD(segid_number)
FORWARD(segid_label)
FORWARD(segid_advance_counter)
FORWARD(segid_start_above)
FORWARD(segid_last_number)
FORWARD(segid_create)
FORWARD(segid_create_snowflake)
FORWARD(segid_alter)
FORWARD(segid_decode)
FORWARD(segid_tags_in)
FORWARD(segid_list_columns)
FORWARD(segid_largest_id)
FORWARD(segid_serial_name)
FORWARD(segid_format)
FORWARD(segid_horizon_of_name)
FORWARD(segid_horizon_of_sequence)
FORWARD(segid_horizon_state)
FORWARD(segid_pin_mark)
FORWARD(segid_raise_pinned_mark)
FORWARD(segid_buffers)
FORWARD(segid_buffer_of)
FORWARD(segid_slices)
FORWARD(segid_slices_of)
FORWARD(segid_recent_claims)
FORWARD(segid_memory)
FORWARD(segid_shortages)
FORWARD(segid_mark_lineage)
FORWARD(segid_subscribed)
FORWARD(segid_node_number)
FORWARD(segid_check_library)
FORWARD(segid_number_row)
FORWARD(segid_number_row_at_commit)
FORWARD(segid_column_numbers)
FORWARD(segid_administers)
FORWARD(segid_may_draw)
FORWARD(segid_require_tag)
FORWARD(segid_may_become)
FORWARD(segid_state)
FORWARD(segid_obstacle_codes)
FORWARD(segid_blocking_pid)
FORWARD(segid_fence_is_intact)
FORWARD(segid_fence_is_misplaced)
FORWARD(segid_fence_is_lost)
FORWARD(segid_shape_conflicts)
FORWARD(segid_node_rival)
FORWARD(segid_has_private_ids)
FORWARD(segid_create_prefix)
FORWARD(segid_public)
FORWARD(segid_parse)
FORWARD(segid_scramble)
FORWARD(segid_unscramble)
FORWARD(segid_keep_secret)
FORWARD(segid_guard_number)
FORWARD(segid_guard_key)
FORWARD(segid_highest_id)
FORWARD(segid_has_values)
FORWARD(segid_bounded_read)
FORWARD(segid_read_as_text)
FORWARD(segid_guard_mark)
FORWARD(segid_guard_truncate)
FORWARD(segid_mark_written)
FORWARD(segid_skip_repeated)
FORWARD(segid_definition_written)
FORWARD(segid_node_written)
