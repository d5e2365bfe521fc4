/*
 * horizon_source.c
 *		Working out the horizon of a tag or a sequence, or why it has none.
 *
 * Shared memory knows the writers and the loose IDs, and the catalogs know the guards. This file
 * brings the two together for one snapshot. When no safe value can be worked out, the answer is a
 * value below every ID. That poll reads nothing, and a later one catches up.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/pg_sequence.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "backend/horizon_rights.h"
#include "backend/horizon_source.h"
#include "backend/links.h"
#include "backend/private_tag.h"
#include "backend/sequence.h"
#include "backend/sequence_position.h"
#include "backend/set_back.h"
#include "backend/tag_cache.h"
#include "shmem/activity.h"
#include "shmem/moves.h"
#include "store/citus.h"
#include "store/coverage.h"
#include "store/stand_ins.h"

/* Closing one doubt may uncover the next, so a poll tries this many times. */
#define DOUBT_ROUNDS 3

/* A sequence that is being read. */
typedef struct OpenSequence
{
	Relation rel;
	bool was_locked; /* this transaction had locked it before, perhaps in nextval */
	FormData_pg_sequence options;
} OpenSequence;

static const char *const loose_reasons[] = {
	[SEGID_LOOSE_UNSTORED] =
		"A transaction drew an ID and committed without writing, so a later one may store it.",
	[SEGID_LOOSE_RESERVED] = "segid_reserve has issued IDs, which may be stored at any time.",
	[SEGID_LOOSE_UNSERVED] = "A call of nextval that segid did not serve has drawn from it.",
	[SEGID_LOOSE_POOLED] =
		"With an INCREMENT or a CACHE above 1, a client may keep values and store them at any time.",
	[SEGID_LOOSE_REPEATED] = "It has been set back below a horizon that a consumer has had.",
};

/* The number by which shared memory knows a source. */
uint64
segid_source_number(SegidSource source)
{
	SegidName name =
		source.tag != NULL ? segid_tag_name(source.tag) : segid_sequence_name(source.sequence);

	return segid_source_of(&name);
}

const char *
segid_source_name(SegidSource source)
{
	const char *name = source.tag != NULL ? source.tag : get_rel_name(source.sequence);

	return name != NULL ? name : psprintf("%u", source.sequence);
}

static void
refuse(SegidReading *reading, const char *reason, const char *hint)
{
	reading->refusal = reason;
	reading->hint = hint;
}

static char *
place_name(SegidPlace place)
{
	const char *table = get_rel_name(place.table);
	const char *column = get_attname(place.table, place.column, true);

	return psprintf("%s.%s", table != NULL ? table : "?", column != NULL ? column : "?");
}

/*
 * Describes a poll of a source. A guard vouches only for rows that were stored after it was made,
 * so a snapshot that is older than a guard is given no horizon.
 */
static SegidPoll
poll_of(SegidSource source, const SegidCoverage *coverage, Snapshot snapshot, bool polling)
{
	SegidPoll poll = {.source = segid_source_number(source),
					  .snapshot = snapshot,
					  .polling = polling,
					  .guarded = segid_is_guarded(coverage),
					  .too_early = coverage->plan_is_stale,
					  .refuses_loose = OidIsValid(segid_guard_function()),
					  .loose = coverage->reserved ? SEGID_LOOSE_RESERVED : SEGID_NOT_LOOSE};
	ListCell *cell;

	foreach (cell, poll.guarded ? coverage->guards : NIL)
	{
		const SegidGuard *guard = lfirst(cell);

		poll.grace_seconds = Max(poll.grace_seconds, guard->grace_seconds);
		poll.too_early |= snapshot != NULL && !segid_snapshot_sees_end(snapshot, guard->made_by);
	}
	return poll;
}

/* Sets the refusal if rows can get past a guard, and returns whether they can. */
static bool
refuse_if_bypassed(SegidReading *reading, SegidPlace place)
{
	const char *reason = "one of its triggers is disabled or missing";
	const char *hint = "Call segid_guard on that column, or on that of the partition's table.";
	SegidBypass bypass;

	if (!OidIsValid(place.table))
		return false;
	bypass = segid_table_bypass(place.table);
	if (bypass == SEGID_BYPASS_FOREIGN)
	{
		reason = "it is in a foreign table";
		hint = "Take that table out of its parent, with DETACH PARTITION or NO INHERIT.";
	}
	else if (bypass == SEGID_BYPASS_SUBSCRIPTION)
	{
		reason = "a subscription writes the table";
		hint = "Read the table by its horizon on the publisher.";
	}
	refuse(reading,
		   psprintf("Rows can get past the guard of column %s: %s.", place_name(place), reason),
		   hint);
	return true;
}

/* Turns a loose ID into the refusal, unless every column is guarded. */
static void
refuse_if_loose(SegidReading *reading, const SegidPoll *poll, SegidPlace unguarded)
{
	reading->guarded = poll->guarded;
	if (!segid_horizon_is_refused(poll, &reading->horizon))
		return;
	if (reading->horizon.loose == SEGID_LOOSE_REPEATED)
	{
		refuse(reading, loose_reasons[SEGID_LOOSE_REPEATED],
			   "Set its consumers back too, and then call segid_guard on each of its columns.");
		return;
	}
	reading->guard_would_mend = true;
	refuse(reading, loose_reasons[reading->horizon.loose],
		   OidIsValid(unguarded.table)
			   ? psprintf("Call segid_guard on column %s, and on any other that stores these IDs.",
						  place_name(unguarded))
			   : "Call segid_guard on each column that stores these IDs.");
}

/*
 * Works out a tag's horizon, from its buffer in shared memory if it has one, and otherwise from its
 * mark, the highest ID claimed.
 */
static void
read_tag(SegidSource source, Snapshot snapshot, bool polling, SegidReading *reading)
{
	bool hidden = segid_tag_is_hidden(source.tag);
	SegidCoverage coverage = segid_coverage_for_poll(source, segid_source_number(source));
	SegidPoll poll = poll_of(source, &coverage, snapshot, polling && !hidden);
	SegidName name = segid_tag_name(source.tag);
	SegidHorizon *horizon = &reading->horizon;
	SegidMark mark = {0};

	reading->hidden = hidden;
	if (refuse_if_bypassed(reading, coverage.bypassed))
		return;

	/*
	 * A tag whose mark this transaction inserted is private. No row with one of its IDs has
	 * committed, so its horizon is left unknown.
	 */
	horizon->unknown = true;
	if (segid_private_entry(source.tag) == NULL && !segid_draw_horizon(&name, NULL, &poll, horizon))
	{
		/* Do not trust a mark that this transaction may have raised, since it may roll back. */
		if (segid_mark_locked_by_me(source.tag) || !segid_mark_read(source.tag, &mark))
			mark.max_id = 0;
		(void) segid_draw_horizon(&name, &mark.max_id, &poll, horizon);
	}
	horizon->value = horizon->unknown ? 0 : Max(horizon->value, 0);
	refuse_if_loose(reading, &poll, coverage.unguarded);
}

/* Reads the options of a sequence that the caller has locked and opened. */
static void
read_options(OpenSequence *sequence)
{
	Oid oid = RelationGetRelid(sequence->rel);
	HeapTuple row = SearchSysCache1(SEQRELID, ObjectIdGetDatum(oid));

	if (!HeapTupleIsValid(row) || RELATION_IS_OTHER_TEMP(sequence->rel))
		ereport(ERROR,
				errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a sequence", RelationGetRelationName(sequence->rel)),
				errhint("Name a tag or a sequence. pg_get_serial_sequence finds a column's."));
	memcpy(&sequence->options, GETSTRUCT(row), offsetof(FormData_pg_sequence, seqcycle) + 1);
	ReleaseSysCache(row);
}

/* Opens a sequence. Returns false if it is locked and "wait" is false. */
static bool
open_sequence(Oid oid, bool wait, OpenSequence *sequence)
{
	sequence->was_locked = CheckRelationOidLockedByMe(oid, SEGID_SEQUENCE_LOCK, false);
	if (wait)
		LockRelationOid(oid, SEGID_SEQUENCE_LOCK);
	else if (!ConditionalLockRelationOid(oid, SEGID_SEQUENCE_LOCK))
		return false;
	sequence->rel = try_relation_open(oid, NoLock);
	if (sequence->rel == NULL)
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("sequence with OID %u does not exist", oid));
	read_options(sequence);
	return true;
}

/* Opens a sequence for a view. Returns false if it is locked, gone, or hidden from the user. */
static bool
peek_at_sequence(Oid oid, OpenSequence *sequence)
{
	sequence->was_locked = CheckRelationOidLockedByMe(oid, SEGID_SEQUENCE_LOCK, false);
	sequence->rel = segid_sequence_peek(oid);
	if (sequence->rel != NULL)
		read_options(sequence);
	return sequence->rel != NULL;
}

static bool
rises(const OpenSequence *sequence)
{
	return sequence->options.seqincrement > 0 && !sequence->options.seqcycle;
}

/* Reads a sequence's page for a poll. Without "attach", it leaves no trace in shared memory. */
static SegidHorizon
look_at_page(const OpenSequence *sequence, const SegidPoll *poll, bool attach)
{
	const FormData_pg_sequence *options = &sequence->options;
	SegidProgression steps = {options->seqincrement, options->seqmax, options->seqcache};
	SegidPoll asked = *poll;
	SegidSequencePage page;
	SegidHorizon horizon;
	SegidHandle handle;
	bool done;

	segid_page_pin(&page, sequence->rel);
	do
	{
		if (attach)
			handle = segid_entry_attach_sequence(options->seqrelid);
		segid_page_lock(&page);
		if (segid_is_pooled(&steps) && page.position.is_called)
			asked.loose = SEGID_LOOSE_POOLED;
		done = segid_moves_horizon(attach ? &handle : NULL, &page, &steps, &asked, &horizon);
		segid_page_unlock(&page);
	} while (!done);
	segid_page_unpin(&page);
	return horizon;
}

static void
add_locker(SegidLockers *lockers, const VirtualTransactionId *transaction)
{
	uint32 hash = hash_bytes((const unsigned char *) transaction, sizeof(*transaction));

	lockers->bits[hash / 64 % SEGID_LOCKER_WORDS] |= UINT64CONST(1) << hash % 64;
}

/* Returns the transactions that have nextval's lock on a sequence, the prepared ones too. */
static SegidLockers
lockers_of(const OpenSequence *sequence)
{
	SegidLockers lockers = {0};
	VirtualTransactionId *others;
	VirtualTransactionId own;
	LOCKTAG tag;
	int count;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, RelationGetRelid(sequence->rel));
	others = GetLockConflicts(&tag, ShareLock, &count);
	for (int i = 0; i < count; i++)
		add_locker(&lockers, &others[i]);
	GET_VXID_FROM_PGPROC(own, *MyProc);
	if (sequence->was_locked)
		add_locker(&lockers, &own);
	return lockers;
}

/* Whether the values of a sequence's own columns come from a nextval that segid does not serve. */
static bool
is_unserved(const OpenSequence *sequence, const SegidCoverage *coverage)
{
	return OidIsValid(coverage->native.table) &&
		   !(segid_serves_sequences() && sequence->options.seqcache == 1);
}

/* Sets the refusal if a sequence's definition or columns leave it with no horizon. */
static void
check_definition(const OpenSequence *sequence, const SegidCoverage *coverage, SegidReading *reading)
{
	const FormData_pg_sequence *options = &sequence->options;

	if (!rises(sequence))
		refuse(reading, "Its values do not always rise: it descends or cycles.",
			   "Change it with ALTER SEQUENCE.");
	else if (coverage->guards != NIL &&
			 sequence->rel->rd_rel->relpersistence == RELPERSISTENCE_UNLOGGED)
		refuse(reading, "It is unlogged, so a crash would set it back past its guard.",
			   "Change it with ALTER SEQUENCE ... SET LOGGED.");
	else if (refuse_if_bypassed(reading, coverage->bypassed) || segid_is_guarded(coverage))
		return;
	else if (options->seqcache > 1 && (!RelationIsPermanent(sequence->rel) || options->seqmin < 1))
		refuse(reading,
			   "The server's nextval serves it, and with CACHE above 1 that gives values out of order.",
			   "Set its CACHE to 1 with ALTER SEQUENCE, or call segid_guard on its columns.");
	else if (is_unserved(sequence, coverage) && coverage->guards != NIL)
		refuse(reading,
			   psprintf("Column %s draws from it, and has no guard that works.",
						place_name(coverage->unguarded)),
			   "Call segid_guard on that column. If its table takes no more rows, as a detached partition may not, drop the column's default instead.");
	else if (is_unserved(sequence, coverage))
		refuse(reading,
			   psprintf("Column %s draws from it without segid.", place_name(coverage->native)),
			   segid_serves_sequences()
				   ? "Set its CACHE to 1 with ALTER SEQUENCE, so that segid serves it, or call segid_guard on each of its columns."
				   : "Turn on segid.serve_sequences, run segid_attach on the sequence, or call segid_guard on each of its columns.");
}

static void
read_sequence(const OpenSequence *sequence, Snapshot snapshot, bool polling, SegidReading *reading)
{
	SegidSource source = {NULL, RelationGetRelid(sequence->rel)};
	SegidCoverage coverage = segid_coverage_for_poll(source, segid_source_number(source));
	SegidPoll poll = poll_of(source, &coverage, snapshot, polling);
	SegidHorizon *horizon = &reading->horizon;
	int64 floor = Max(sequence->options.seqmin, PG_INT64_MIN + 1) - 1;
	bool attach = polling || poll.guarded || segid_watch_is_polled(poll.source);

	check_definition(sequence, &coverage, reading);
	if (reading->refusal != NULL)
		return;
	poll.unserved = is_unserved(sequence, &coverage);
	for (int round = 1;; round++)
	{
		SegidLockers lockers;

		*horizon = look_at_page(sequence, &poll, attach);
		if (horizon->doubt == 0 || round == DOUBT_ROUNDS)
			break;
		lockers = lockers_of(sequence);
		if (!segid_watch_narrow_doubt(poll.source, horizon->doubt, &lockers))
			break;
	}
	if (horizon->below_passed && poll.guarded && polling)
		segid_set_back_undo(source.sequence);
	horizon->value = horizon->unknown ? floor : Max(horizon->value, floor);
	refuse_if_loose(reading, &poll, coverage.unguarded);
}

/* Reads the horizon of a tag. Returns false if a view's tag is gone. */
static bool
read_named_tag(SegidSource source, Snapshot snapshot, bool polling, SegidReading *reading)
{
	SegidDefinition definition;

	if (polling)
	{
		SegidTag *tag = segid_tag_get(source.tag);

		segid_tag_refresh(tag);
		definition.cache = tag->definition.cache;
	}
	else if (!segid_definition_read(source.tag, &definition))
		return false;
	if (definition.cache == SEGID_CACHE_BACKEND)
		refuse(reading,
			   "With cache => 'backend', an idle connection keeps IDs for as long as it likes.",
			   "Set cache => 'statement' with segid_alter.");
	else
		read_tag(source, snapshot, polling, reading);
	return true;
}

/*
 * Works out a source's horizon for a snapshot, or why it has none. Returns false if it cannot be
 * read now; that never happens to SEGID_POLLER. Do not call it during recovery.
 */
bool
segid_horizon_read(SegidSource source, Snapshot snapshot, SegidAsker asker, SegidReading *reading)
{
	OpenSequence sequence;

	*reading = (SegidReading){0};
	if (segid_citus_has_workers())
	{
		refuse(reading,
			   "In a Citus cluster, rows commit on other nodes, and no snapshot spans them.",
			   "Use logical decoding.");
		return true;
	}
	if (source.tag != NULL)
		return read_named_tag(source, snapshot, asker != SEGID_MONITOR, reading);

	if (asker == SEGID_MONITOR ? !peek_at_sequence(source.sequence, &sequence)
							   : !open_sequence(source.sequence, asker == SEGID_POLLER, &sequence))
		return false;
	read_sequence(&sequence, snapshot, asker != SEGID_MONITOR, reading);
	relation_close(sequence.rel, SEGID_SEQUENCE_LOCK);
	return true;
}

/* The mark is read first: a claim that raises it later has also filled the buffer. */
static int64
last_issued_by_tag(const char *tag)
{
	SegidEntryView view;
	SegidMark mark;
	int64 claimed = segid_mark_read(tag, &mark) ? mark.max_id : 0;
	SegidName name = segid_tag_name(tag);

	if (!segid_activity_entry(segid_entry_find(&name), &name, &view))
		return claimed;
	return view.primed ? view.cursor : Max(view.highest, claimed);
}

/*
 * Tells a guarded source's watch how far the source has got, and sets "last_issued". Returns false
 * for a sequence that is gone, or that is locked and not to be waited for.
 */
bool
segid_horizon_observe(SegidSource source, bool wait, int64 *last_issued)
{
	SegidPoll poll = {.source = segid_source_number(source), .guarded = true};
	OpenSequence sequence;

	if (source.tag != NULL)
	{
		*last_issued = last_issued_by_tag(source.tag);
		segid_watch_note_position(poll.source, *last_issued);
		return true;
	}
	if (get_rel_relkind(source.sequence) != RELKIND_SEQUENCE ||
		!open_sequence(source.sequence, wait, &sequence))
		return false;

	/* With nextval's lock and no writer, this transaction has most likely called it unserved. */
	poll.unserved = !wait && sequence.was_locked;
	*last_issued = PG_INT64_MIN;
	if (rises(&sequence))
		*last_issued = look_at_page(&sequence, &poll, true).last_issued;
	else
		segid_watch_note_position(poll.source, *last_issued);
	relation_close(sequence.rel, SEGID_SEQUENCE_LOCK);
	return true;
}
