/*
 * sequence_session.c
 *		The server's own record of what this session has drawn from each sequence.
 *
 * The server keeps a record for each sequence that a session has used. It has the value of currval,
 * and the values that the session has cached, for a sequence with CACHE above 1. segid puts the
 * values that it takes into that same record. So currval, setval and a plain nextval agree with
 * segid from wherever they are called, and no second copy can go stale.
 *
 * The server does not export its hash table of these records. But every hash table has a memory
 * context that is labelled with its name, and the label is stored directly after the table's
 * header. If the table is not found that way, or a record does not look as expected, callers get no
 * record and leave the sequence to the server's nextval.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "store/sequence_session.h"

#define TABLE_NAME "Sequence values"

static HTAB *records = NULL;
static void (*discard_callback)(void) = NULL;

/*
 * Measures how far a hash table's label is from the table, on a table that is made for that.
 * Returns zero unless both are in one allocation, since only then is it the same for every table.
 */
static ptrdiff_t
label_offset(void)
{
	HASHCTL options = {.keysize = sizeof(Oid), .entrysize = sizeof(Oid)};
	HTAB *sample = hash_create("segid sample", 1, &options, HASH_ELEM | HASH_BLOBS);
	ptrdiff_t offset = GetMemoryChunkContext(sample)->ident - (const char *) sample;

	if (offset < 0 || offset >= (ptrdiff_t) GetMemoryChunkSpace(sample))
		offset = 0;
	hash_destroy(sample);
	return offset;
}

/* Called when DISCARD destroys the table. */
static void
table_destroyed(void *arg)
{
	records = NULL;
	if (discard_callback != NULL)
		discard_callback();
}

/* Returns the server's table, or NULL if this session has used no sequence yet. */
static HTAB *
find_records(void)
{
	static MemoryContextCallback destruction = {.func = table_destroyed};

	for (MemoryContext context = TopMemoryContext->firstchild; records == NULL && context != NULL;
		 context = context->nextchild)
	{
		if (context->ident != NULL && strcmp(context->name, "dynahash") == 0 &&
			strcmp(context->ident, TABLE_NAME) == 0)
		{
			ptrdiff_t offset = label_offset();

			if (offset == 0)
				break;
			records = (HTAB *) (unconstify(char *, context->ident) - offset);
			MemoryContextRegisterResetCallback(context, &destruction);
		}
	}
	return records;
}

/* Calls one of the server's functions that read a sequence, whatever the user's rights on it. */
static Datum
call_unchecked(PGFunction function, Oid sequence)
{
	LOCAL_FCINFO(call, 1);
	Oid user;
	int restrictions;
	Datum result;

	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){.value = ObjectIdGetDatum(sequence)};

	/* After an error, the rollback restores the user. */
	GetUserIdAndSecContext(&user, &restrictions);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, restrictions | SECURITY_LOCAL_USERID_CHANGE);
	result = function(call);
	SetUserIdAndSecContext(user, restrictions);
	return result;
}

/*
 * Tests that the server's record has its fields where SegidSessionRecord does, and draws nothing.
 * When the server finds another file there, it sets "cached" to "current".
 */
static bool
has_known_layout(SegidSessionRecord *record)
{
	static bool known = false;
	SegidSessionRecord saved = *record;

	if (known)
		return true;
	record->file = InvalidOid;
	record->cached = ~saved.current;
	(void) call_unchecked(pg_sequence_last_value, record->sequence);
	known = record->current == saved.current && record->cached == saved.current;
	*record = saved;

	/* The server may have copied the test's value to a field that was not restored. */
	if (!known)
		record->file = InvalidOid;
	return known;
}

/*
 * Returns the record of a locked sequence, or NULL if it cannot be reached. The pointer is valid
 * until the function that was given to segid_session_on_discard is called.
 */
SegidSessionRecord *
segid_session_record(Relation sequence)
{
	Oid oid = RelationGetRelid(sequence);
	SegidSessionRecord *record;

	/* This makes the table and the record if need be, and draws nothing. */
	(void) call_unchecked(pg_sequence_last_value, oid);
	if (find_records() == NULL)
		return NULL;
	record = hash_search(records, &oid, HASH_FIND, NULL);
	if (record == NULL || record->file != sequence->rd_rel->relfilenode)
		return NULL;
	return has_known_layout(record) ? record : NULL;
}

void
segid_session_on_discard(void (*callback)(void))
{
	discard_callback = callback;
}

/* Returns currval. The caller has checked that the user may know it. */
int64
segid_session_currval(Oid sequence)
{
	return DatumGetInt64(call_unchecked(currval_oid, sequence));
}

/* Whether the server has a record of only one sequence, as far as segid has found its table. */
bool
segid_session_has_one_record(void)
{
	return records != NULL && hash_get_num_entries(records) == 1;
}

/* Returns a number that changes whenever currval of any sequence does. */
uint64
segid_session_fingerprint(void)
{
	const SegidSessionRecord *record;
	HASH_SEQ_STATUS scan;
	uint64 sum = 0;

	if (find_records() == NULL)
		return sum;
	hash_seq_init(&scan, records);
	while ((record = hash_seq_search(&scan)) != NULL)
	{
		if (record->has_current)
			sum += hash_bytes_extended((const unsigned char *) &record->current, sizeof(int64),
									   record->sequence);
	}
	return sum;
}
