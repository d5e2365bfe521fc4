/*
 * lastval.c
 *		What this session drew from last, which decides what lastval may return.
 *
 * The server's lastval is currval of the sequence that nextval_internal was last called for. Two
 * things could make that an older value.
 *
 * A served draw skips nextval_internal. It may do so only if the draw before it was from the same
 * sequence. segid does not see the server's own draws, but its hooks see every expression that
 * could make one being set up. From then on no draw of the transaction skips the call.
 *
 * A tag is no sequence. So after a draw from a tag, lastval fails until a sequence has been drawn
 * from. If that draw is the server's own, it shows as a change in some sequence's currval.
 */
#include "postgres.h"

#include "utils/fmgroids.h"

#include "backend/lastval.h"
#include "shmem/horizon.h"
#include "store/sequence_session.h"

const void *segid_last_source = NULL;
const char segid_any_tag = 0;

/* segid_last_source points here if this was taken after the last draw, which was from a tag. */
static uint64 fingerprint = 0;

/*
 * segid_writer_round of the last transaction that could draw without segid. The one that loads the
 * library may have set up anything before.
 */
static uint64 native_round = SEGID_FIRST_ROUND;

/* The same for setval, which changes currval too, so that a change then proves no draw. */
static uint64 setval_round = 0;

/* Whether the running statement has set up a draw from a tag, or lastval, outside any plan. */
static bool unplanned_draw = false;
static bool unplanned_lastval = false;

static bool
tag_drew_last(void)
{
	if (segid_last_source == &fingerprint && segid_session_fingerprint() != fingerprint)
		segid_last_source = NULL;
	return segid_last_source == &fingerprint || segid_last_source == &segid_any_tag;
}

/* Called after nextval_internal has run for a sequence. Pass NULL if it must run next time too. */
void
segid_lastval_note_sequence(const void *sequence)
{
	segid_last_source = native_round == segid_writer_round ? NULL : sequence;
}

/* If a tag drew last and the server may draw next, prepares to notice that. */
void
segid_lastval_watch(void)
{
	if (segid_last_source == &segid_any_tag && native_round == segid_writer_round &&
		setval_round != segid_writer_round)
	{
		fingerprint = segid_session_fingerprint();
		segid_last_source = &fingerprint;
	}
}

/* Called when the rest of this transaction may draw from a sequence without segid. */
void
segid_lastval_expect_native_draws(void)
{
	native_round = segid_writer_round;
	if (segid_last_source == &segid_any_tag)
		segid_lastval_watch();
	else if (segid_last_source != &fingerprint)
		segid_last_source = NULL;
}

/* Called when the rest of this transaction may call setval. */
void
segid_lastval_expect_setval(void)
{
	setval_round = segid_writer_round;
	if (tag_drew_last())
		segid_lastval_note_tag();
}

static void
refuse_lastval(void)
{
	ereport(ERROR,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("lastval is not defined after a draw from a tag"),
			errhint("Use INSERT ... RETURNING, or segid_current for a tag and currval for a sequence."));
}

/* Raises an error if the server's lastval may be older than this session's last ID. */
void
segid_lastval_check(void)
{
	if (tag_drew_last())
		refuse_lastval();
}

void
segid_lastval_begin_statement(void)
{
	unplanned_draw = unplanned_lastval = false;
}

/*
 * Called when the server's own lastval is set up, as in the arguments of CALL or a default in COPY.
 * segid will not see it run, so it cannot tell whether a tag of the same statement drew last.
 */
void
segid_lastval_check_ahead(void)
{
	unplanned_lastval = true;
	if (unplanned_draw || tag_drew_last())
		refuse_lastval();
}

/* Called when a draw from a tag is set up in such a place. */
void
segid_lastval_expect_unplanned_draw(void)
{
	unplanned_draw = true;
	if (unplanned_lastval)
		refuse_lastval();
}
