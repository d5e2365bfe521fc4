/*
 * nextval.c
 *		The functions that draw from a sequence, and those behind the view segid.sequences.
 *
 * segid_nextval is called by name, and segid.served_nextval stands in for nextval under
 * segid.serve_sequences. The fast path here only steps through a slice, which is a run of values
 * that this backend has taken; backend/sequence.c does everything else.
 */
#include "postgres.h"

#include "access/relation.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "api/copy.h"
#include "api/plans.h"
#include "api/row.h"
#include "backend/sequence.h"
#include "backend/sequence_position.h"
#include "store/sequence_uses.h"
#include "store/stand_ins.h"

PG_FUNCTION_INFO_V1(segid_nextval);
PG_FUNCTION_INFO_V1(segid_nextval_batched);
PG_FUNCTION_INFO_V1(segid_served_nextval);
PG_FUNCTION_INFO_V1(segid_checked_lastval);
PG_FUNCTION_INFO_V1(segid_currval);
PG_FUNCTION_INFO_V1(segid_sequences_are_served);
PG_FUNCTION_INFO_V1(segid_advance_sequence);
PG_FUNCTION_INFO_V1(segid_sequence_uses);
PG_FUNCTION_INFO_V1(segid_tables_of_sequence);
PG_FUNCTION_INFO_V1(segid_sequence_state);

/*
 * Returns the sequence that a call names if the call site last drew from it too, and otherwise
 * NULL. For a column default that is always so after the first row.
 */
static inline SegidSequence *
remembered_sequence(FunctionCallInfo fcinfo)
{
	SegidSequence *sequence = fcinfo->flinfo->fn_extra;

	return likely(sequence != NULL && sequence->oid == PG_GETARG_OID(0)) ? sequence : NULL;
}

/* A call site's first draw. It is not inlined, so the fast path saves no registers for it. */
static pg_noinline Datum
draw_first(FunctionCallInfo fcinfo, SegidCaller caller)
{
	SegidSequence *sequence = segid_sequence_get(PG_GETARG_OID(0));

	fcinfo->flinfo->fn_extra = sequence;
	PG_RETURN_INT64(segid_sequence_draw(sequence, caller));
}

static inline Datum
draw(FunctionCallInfo fcinfo, SegidCaller caller)
{
	SegidSequence *sequence = remembered_sequence(fcinfo);

	if (unlikely(sequence == NULL))
		return draw_first(fcinfo, caller);
	if (likely(segid_sequence_ready(sequence, caller)))
		PG_RETURN_INT64(segid_sequence_step(sequence));
	PG_RETURN_INT64(segid_sequence_draw(sequence, caller));
}

/*
 * The form with a second argument is the default of a former identity column. The argument records
 * which kind of identity that was; here only its presence matters.
 */
Datum
segid_nextval(PG_FUNCTION_ARGS)
{
	return draw(fcinfo, PG_NARGS() > 1 ? SEGID_ATTACHED_IDENTITY : SEGID_ATTACHED);
}

/*
 * The STABLE twin that copy.c puts in place of either form of segid_nextval, so that COPY can batch
 * rows. The second argument is the OID of the form that it replaces. The right to execute that form
 * is checked at the call site's first draw.
 */
Datum
segid_nextval_batched(PG_FUNCTION_ARGS)
{
	static Oid form = InvalidOid;
	static SegidCaller caller = SEGID_ATTACHED;

	if (unlikely(fcinfo->flinfo->fn_extra == NULL))
		segid_check_replaced_function(fcinfo);
	if (unlikely(form != PG_GETARG_OID(1)))
	{
		caller = get_func_nargs(PG_GETARG_OID(1)) > 1 ? SEGID_ATTACHED_IDENTITY : SEGID_ATTACHED;
		form = PG_GETARG_OID(1);
	}
	return draw(fcinfo, caller);
}

/* Stands in for nextval, or for the draw of an identity column; see plans.c. */
Datum
segid_served_nextval(PG_FUNCTION_ARGS)
{
	bool is_identity = segid_stands_for_identity(fcinfo->flinfo->fn_expr);

	return draw(fcinfo, is_identity ? SEGID_IDENTITY : SEGID_NEXTVAL);
}

/* Stands in for lastval. */
Datum
segid_checked_lastval(PG_FUNCTION_ARGS)
{
	segid_lastval_check();
	return lastval(fcinfo);
}

/* Returns currval, also to a user who may only write the sequence's former identity column. */
Datum
segid_currval(PG_FUNCTION_ARGS)
{
	SegidSequence *sequence = segid_sequence_get(PG_GETARG_OID(0));

	if (!segid_may_use_identity(sequence->oid, ACL_SELECT | ACL_USAGE, &sequence->identity_right,
								segid_sequence_change_count()))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, get_rel_name(sequence->oid));
	PG_RETURN_INT64(segid_session_currval(sequence->oid));
}

Datum
segid_sequences_are_served(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(segid_serves_sequences());
}

Datum
segid_advance_sequence(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(segid_sequence_advance(PG_GETARG_OID(0), PG_GETARG_INT64(1)));
}

/* Lists the ways in which a table's columns draw from sequences. See SegidUse for the fields. */
Datum
segid_sequence_uses(PG_FUNCTION_ARGS)
{
	SegidNextvals nextvals = segid_nextvals();
	Oid table = PG_GETARG_OID(0);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, segid_table_uses(table, &nextvals))
	{
		const SegidUse *use = lfirst(cell);
		const char *column = get_attname(table, use->column, true);
		Oid root = segid_identity_root(table, use);
		SegidRow row = {0};

		if (column == NULL)
			continue;
		segid_row_add(&row, DirectFunctionCall1(namein, CStringGetDatum(column)));
		segid_row_add_if(&row, OidIsValid(use->sequence), ObjectIdGetDatum(use->sequence));
		segid_row_add(&row, BoolGetDatum(use->served));
		segid_row_add_text(&row, use->identity != '\0' ? segid_identity_name(use->identity) : NULL);
		segid_row_add_if(&row, OidIsValid(root), ObjectIdGetDatum(root));
		segid_row_add(&row, BoolGetDatum(use->direct));
		segid_row_emit(fcinfo, &row);
	}
	PG_RETURN_VOID();
}

/* Lists the tables that may draw from a sequence: its owner, and those whose defaults use it. */
Datum
segid_tables_of_sequence(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	foreach (cell, segid_sequence_tables(PG_GETARG_OID(0)))
	{
		SegidRow row = {0};

		segid_row_add(&row, ObjectIdGetDatum(lfirst_oid(cell)));
		segid_row_emit(fcinfo, &row);
	}
	PG_RETURN_VOID();
}

/*
 * Returns a sequence's position and statistics, or null if it is gone, locked or not the caller's
 * to see. The lock is released at once, so that one query can cover more sequences than fit in the
 * lock table.
 */
Datum
segid_sequence_state(PG_FUNCTION_ARGS)
{
	Relation rel = segid_sequence_peek(PG_GETARG_OID(0));
	SegidSequenceView view;
	SegidRow row = {0};
	SegidSequencePage page;

	if (rel == NULL)
		PG_RETURN_NULL();
	segid_page_pin(&page, rel);
	segid_page_lock(&page);
	view = segid_sequence_view(&page);
	segid_page_unlock(&page);
	segid_page_unpin(&page);
	relation_close(rel, SEGID_SEQUENCE_LOCK);

	segid_row_add(&row, Int64GetDatum(view.reached));
	segid_row_add(&row, Int64GetDatum(view.buffered));
	segid_row_add(&row, Float8GetDatum(view.rate));
	segid_row_add(&row, Int64GetDatum(view.issued));
	segid_row_add(&row, Int64GetDatum(view.wasted));
	segid_row_add(&row, Int64GetDatum(view.claims));
	segid_row_add(&row, Int64GetDatum(view.waits));
	segid_row_add(&row, Float8GetDatum(view.wait_seconds));
	segid_row_add(&row, Int64GetDatum(view.timeouts));
	segid_row_add(&row, Int64GetDatum(view.foreign_draws));
	segid_row_add(&row, BoolGetDatum(false)); /* "contended", which release 1.1 declared */
	return segid_row_result(fcinfo, &row);
}
