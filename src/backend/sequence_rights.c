/*
 * sequence_rights.c
 *		Who may draw from the sequence of an identity column that segid_attach has converted.
 *
 * An identity column needs no right on its sequence, and that must stay true after segid_attach has
 * turned the identity into a default. So it is enough to be writing such a column, or to have the
 * right to.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "backend/sequence_rights.h"
#include "shmem/horizon.h"
#include "store/sequence_uses.h"
#include "store/statement.h"

#define RECENT_WRITES 16

/* A table that a statement was allowed to write, if only through a rule or a view. */
typedef struct Write
{
	Oid table;
	Oid user;
	uint64 round; /* segid_writer_round of its transaction */
} Write;

static Write recent_writes[RECENT_WRITES];
static uint32 write_count = 0;

/* Called once the executor has checked the rights of a statement that writes the table. */
void
segid_note_written_table(Oid table)
{
	recent_writes[write_count++ % RECENT_WRITES] = (Write){table, GetUserId(), segid_writer_round};
}

/*
 * Whether the current user may write a column, directly or by inserting through a view or a rule.
 */
static bool
may_write_column(Oid table, AttrNumber column)
{
	static SegidStatement through_views = {
		"SELECT FROM segid.writers($1) writer"
		" WHERE writer = 0 OR pg_has_role($2, writer, 'USAGE') LIMIT 1",
		{OIDOID, OIDOID},
	};
	Oid user = GetUserId();
	NullableDatum arguments[] = {
		segid_datum(ObjectIdGetDatum(table)),
		segid_datum(ObjectIdGetDatum(user)),
	};

	return pg_class_aclcheck(table, user, ACL_INSERT | ACL_UPDATE) == ACLCHECK_OK ||
		   pg_attribute_aclcheck(table, column, user, ACL_UPDATE) == ACLCHECK_OK ||
		   segid_statement_run(&through_views, arguments, NULL, NULL) > 0;
}

/*
 * Whether a table has a column whose identity was the sequence. Unless "is_written", the current
 * user must also have the right to write that column.
 */
static bool
has_former_identity(Oid table, Oid sequence, bool is_written)
{
	SegidNextvals nextvals = segid_nextvals();
	ListCell *cell;

	foreach (cell, segid_table_uses(table, &nextvals))
	{
		const SegidUse *use = lfirst(cell);

		if (use->sequence == sequence && use->served &&
			OidIsValid(segid_identity_root(table, use)) &&
			(is_written || may_write_column(table, use->column)))
			return true;
	}
	return false;
}

/* The partitions come last, since listing them takes time in proportion to their number. */
static bool
writes_former_identity(Oid sequence)
{
	AttrNumber column;
	Oid root = segid_sequence_table(sequence, &column);
	ListCell *cell;

	if (!OidIsValid(root))
		return false;
	for (uint32 age = 1; age <= RECENT_WRITES; age++)
	{
		Write write = recent_writes[(write_count - age) % RECENT_WRITES];

		if (write.round == segid_writer_round && write.user == GetUserId() &&
			has_former_identity(write.table, sequence, true))
			return true;
	}
	if (has_former_identity(root, sequence, false))
		return true;
	foreach (cell, segid_sequence_tables(sequence))
	{
		if (has_former_identity(lfirst_oid(cell), sequence, false))
			return true;
	}
	return false;
}

/*
 * Whether the current user has one of "rights" on a sequence, or needs none. The answer is kept in
 * "known" for as long as the count of "changes" stays the same.
 */
bool
segid_may_use_identity(Oid sequence, AclMode rights, SegidIdentityRight *known, uint64 changes)
{
	if (pg_class_aclcheck(sequence, GetUserId(), rights) == ACLCHECK_OK ||
		(known->user == GetUserId() && known->as_of == changes))
		return true;
	if (!writes_former_identity(sequence))
		return false;
	*known = (SegidIdentityRight){GetUserId(), changes};
	return true;
}
