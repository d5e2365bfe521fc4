/*
 * nextval.c
 *		The functions that draw from a sequence, and those behind the view segid.sequences.
 *
 * segid_nextval serves an ordinary sequence from a buffer in shared memory. A backend takes a slice
 * of that buffer, which is a run of values for its own use. The fast path here only steps through
 * the slice; backend/sequence.c does everything else.
 */
#include "postgres.h"

#include "access/relation.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "api/copy.h"
#include "api/row.h"
#include "backend/sequence.h"
#include "store/sequence_uses.h"

PG_FUNCTION_INFO_V1(segid_nextval);
PG_FUNCTION_INFO_V1(segid_nextval_batched);
PG_FUNCTION_INFO_V1(segid_currval);
PG_FUNCTION_INFO_V1(segid_sequence_uses);
PG_FUNCTION_INFO_V1(segid_tables_of_sequence);
PG_FUNCTION_INFO_V1(segid_sequence_state);

/*
 * Returns the sequence if its slice can give the next value at once, and otherwise NULL. Each call
 * site remembers in fn_extra the sequence that it last drew from. For a column default that is
 * always the right one, so there is no lookup.
 */
static inline SegidSequence *
ready_sequence(FunctionCallInfo fcinfo)
{
	SegidSequence *sequence = fcinfo->flinfo->fn_extra;

	return likely(sequence != NULL && sequence->oid == PG_GETARG_OID(0) &&
				  segid_sequence_ready(sequence))
			   ? sequence
			   : NULL;
}

/*
 * Draws when the fast path cannot. It is not inlined, so the fast path saves no registers for it.
 */
static pg_noinline Datum
draw_slowly(FunctionCallInfo fcinfo, bool for_identity)
{
	SegidSequence *sequence = segid_sequence_get(PG_GETARG_OID(0));

	fcinfo->flinfo->fn_extra = sequence;
	PG_RETURN_INT64(segid_sequence_draw(sequence, for_identity));
}

/*
 * The form with a second argument is the default of a former identity column. The argument records
 * which kind of identity that was; here only its presence matters.
 */
Datum
segid_nextval(PG_FUNCTION_ARGS)
{
	SegidSequence *sequence = ready_sequence(fcinfo);

	if (sequence != NULL)
		PG_RETURN_INT64(segid_slice_step(&sequence->slice));
	return draw_slowly(fcinfo, PG_NARGS() > 1);
}

/*
 * The STABLE twin that copy.c puts in place of either form of segid_nextval, so that COPY can batch
 * rows. The second argument is the OID of the form that it replaces. The right to execute that form
 * is checked at the call site's first draw.
 */
Datum
segid_nextval_batched(PG_FUNCTION_ARGS)
{
	SegidSequence *sequence = ready_sequence(fcinfo);

	if (sequence != NULL)
		PG_RETURN_INT64(segid_slice_step(&sequence->slice));
	if (fcinfo->flinfo->fn_extra == NULL)
		segid_check_replaced_function(fcinfo);
	return draw_slowly(fcinfo, get_func_nargs(PG_GETARG_OID(1)) > 1);
}

/* Returns the value that this connection last drew from the sequence with segid_nextval. */
Datum
segid_currval(PG_FUNCTION_ARGS)
{
	SegidSequence *sequence = segid_sequence_get(PG_GETARG_OID(0));
	int64 value;

	if (!segid_sequence_may_use(sequence, ACL_SELECT | ACL_USAGE))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, get_rel_name(sequence->oid));
	if (!segid_slice_last_drawn(&sequence->slice, &value))
		ereport(ERROR,
				errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this connection has not drawn from sequence \"%s\" with segid_nextval yet",
					   get_rel_name(sequence->oid)),
				errhint("Behind a connection pooler, use INSERT ... RETURNING instead."));
	PG_RETURN_INT64(value);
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
	segid_page_lock(&page, rel);
	view = segid_sequence_view(&page);
	segid_page_unlock(&page);
	relation_close(rel, AccessShareLock);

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
	segid_row_add(&row, BoolGetDatum(view.contended));
	return segid_row_result(fcinfo, &row);
}
