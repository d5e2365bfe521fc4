/*
 * citus_commands.c
 *		Running a command on the Citus workers, where the rest of the transaction can see its work.
 *
 * Citus has separate connections for each role, and a worker shows uncommitted work only to the
 * connection that did it. So a command must travel over the caller's own connections. But it needs
 * a superuser's rights, and a worker cannot take an ordinary role's word that the coordinator has
 * sent it. A superuser's connection therefore vouches for it:
 *
 * 1. The caller's connection asks to run the command, by taking a lock named after its digest.
 * 2. The superuser's connection looks up which transaction holds that lock, and approves by taking
 *    one that is named after both the digest and that transaction.
 * 3. The caller's connection sends the command. It runs once, if somebody holds the second lock.
 *
 * Locks carry the messages because other connections see them before a commit. They are of a type
 * that no SQL function can take. Each connection keeps only its latest one.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "api/citus.h"
#include "base/compat.h"
#include "store/citus.h"
#include "store/prefix.h"
#include "store/tables.h"

PG_FUNCTION_INFO_V1(segid_citus_run);
PG_FUNCTION_INFO_V1(segid_citus_send_key);
PG_FUNCTION_INFO_V1(segid_citus_request);
PG_FUNCTION_INFO_V1(segid_citus_approve);
PG_FUNCTION_INFO_V1(segid_citus_run_approved);
PG_FUNCTION_INFO_V1(segid_citus_run_here);

/* Whose connections one transaction's commands use. An empty name stands for a superuser's. */
static struct
{
	VirtualTransactionId transaction;
	NameData role;
} route;

static VirtualTransactionId
own_transaction(void)
{
	VirtualTransactionId transaction;

	GET_VXID_FROM_PGPROC(transaction, *MyProc);
	return transaction;
}

static bool
has_route(void)
{
	VirtualTransactionId transaction = own_transaction();

	return VirtualTransactionIdEquals(route.transaction, transaction);
}

/* Whether the database has been updated to a version in which commands are approved. */
static bool
has_approvals(void)
{
	return OidIsValid(segid_function_find("citus_run_approved"));
}

/*
 * Whether new connections of the current role get into every worker, and find segid there. They do
 * not if the role cannot log in, or if this transaction has created the role or the extension.
 */
static bool
reaches_workers(void)
{
	bool reaches;

	SPI_connect();
	reaches = SPI_execute("SELECT FROM segid.citus_ask("
						  "$$SELECT 'segid.citus_run_approved'::pg_catalog.regproc$$)"
						  " WHERE failure IS NOT NULL",
						  false, 1) == SPI_OK_SELECT &&
			  SPI_processed == 0;
	SPI_finish();
	return reaches;
}

/*
 * On a coordinator, chooses the current role's connections for this transaction's commands, if it
 * can have any. The first choice stays, since a command over another connection would neither see
 * the earlier ones' work nor get past their locks.
 */
void
segid_citus_choose_connections(void)
{
	bool is_default = GetUserId() == GetSessionUserId() && superuser();
	bool uses_own;

	if (has_route() || segid_citus_group() != 0 || !segid_citus_has_workers())
		return;
	uses_own = !is_default && has_approvals() && reaches_workers();
	namestrcpy(&route.role, uses_own ? GetUserNameFromId(GetUserId(), false) : "");
	route.transaction = own_transaction();
}

static void
check_may_send(void)
{
	if (!superuser() || segid_citus_group() != 0)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("this function is only for segid itself, on a Citus coordinator"));
}

/*
 * Runs a query on every other node as a role, as part of the current distributed transaction.
 *
 * It calls a C function of Citus that has no SQL name. The public run_command_on_workers will not
 * do: it commits at once, and cannot see an extension that this transaction has created.
 */
static void
run_as(const char *role, const char *query)
{
	const char *const symbol = "execute_command_on_remote_nodes_as_user";
	PGFunction run = (PGFunction) load_external_function("$libdir/citus", symbol, true, NULL);

	(void) DirectFunctionCall2(run, CStringGetTextDatum(query), CStringGetTextDatum(role));
}

static char *
superuser_name(void)
{
	return GetUserNameFromId(superuser_arg(GetSessionUserId()) ? GetSessionUserId() : GetUserId(),
							 false);
}

/* Returns a value of type bytea. */
static Datum
digest_of(const char *command, const bytea *secret)
{
	StringInfoData both;

	initStringInfo(&both);
	appendBinaryStringInfo(&both, command, (int) strlen(command) + 1);
	appendBinaryStringInfo(&both, VARDATA_ANY(secret), (int) VARSIZE_ANY_EXHDR(secret));
	return DirectFunctionCall1(sha256_bytea,
							   PointerGetDatum(cstring_to_text_with_len(both.data, both.len)));
}

static char *
bytes_literal(Datum bytes)
{
	return quote_literal_cstr(DatumGetCString(DirectFunctionCall1(byteaout, bytes)));
}

/* Runs a command on the workers with a superuser's rights. It can read "secret" as $1. */
static void
send_with_secret(const char *command, const bytea *secret)
{
	const char *role = superuser_name();
	const char *function = "citus_run_here";

	if (has_route() && NameStr(route.role)[0] != '\0')
	{
		Datum nonce = DirectFunctionCall1(uuid_out, OidFunctionCall0(F_GEN_RANDOM_UUID));
		const char *digest;

		/* The random comment keeps anyone from asking for this command's approval first. */
		command = psprintf("%s -- %s", command, DatumGetCString(nonce));
		digest = bytes_literal(digest_of(command, secret));
		run_as(NameStr(route.role), psprintf("SELECT segid.citus_request(%s)", digest));
		run_as(role, psprintf("SELECT segid.citus_approve(%s)", digest));
		role = NameStr(route.role);
		function = "citus_run_approved";
	}
	run_as(role, psprintf("SELECT segid.%s(%s, %s)", function, quote_literal_cstr(command),
						  bytes_literal(PointerGetDatum(secret))));
}

static void
send_command(const char *command)
{
	if (has_approvals())
		send_with_secret(command, cstring_to_text(""));
	else
		run_as(superuser_name(), command);
}

Datum
segid_citus_run(PG_FUNCTION_ARGS)
{
	check_may_send();
	send_command(TextDatumGetCString(PG_GETARG_DATUM(0)));
	PG_RETURN_VOID();
}

/*
 * Gives the other nodes a prefix's key. This is in C so that the key is no value in a statement
 * here, where a printed plan would show it. There it is part of a query's text, so that node logs
 * nothing and sends no notice while it runs, whichever setting or module would have. It is no part
 * of the command inside that query, which an error's context would quote.
 */
Datum
segid_citus_send_key(PG_FUNCTION_ARGS)
{
	const char *prefix = TextDatumGetCString(PG_GETARG_DATUM(0));
	const bytea *key;

	check_may_send();
	key = segid_prefix_read_key(prefix);
	if (key == NULL)
		PG_RETURN_VOID();
	send_command("SET LOCAL log_min_messages = panic; SET LOCAL client_min_messages = error;"
				 " SET LOCAL track_activities = off; SET LOCAL pg_stat_statements.track = none");
	send_with_secret(
		psprintf("INSERT INTO segid.prefix_keys VALUES (%s, $1)", quote_literal_cstr(prefix)), key);
	send_command("SET LOCAL log_min_messages TO DEFAULT; SET LOCAL client_min_messages TO DEFAULT;"
				 " SET LOCAL track_activities TO DEFAULT;"
				 " SET LOCAL pg_stat_statements.track TO DEFAULT");
	PG_RETURN_VOID();
}

static void
refuse_command(void)
{
	ereport(ERROR,
			errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("this function is only for commands that a Citus coordinator has approved"),
			errhint("Create and change tags and prefixes on the coordinator."));
}

/* Names a lock after a purpose and a digest. */
static LOCKTAG
lock_for(const char *purpose, Datum digest)
{
	Datum name = digest_of(psprintf("%u %s", MyDatabaseId, purpose), DatumGetByteaPP(digest));
	LOCKTAG lock;

	memcpy(&lock, VARDATA_ANY(DatumGetByteaPP(name)), sizeof(lock));
	lock.locktag_type = LOCKTAG_USERLOCK;
	lock.locktag_lockmethodid = USER_LOCKMETHOD;
	return lock;
}

static LOCKTAG
approval_for(VirtualTransactionId transaction, Datum digest)
{
	uint64 number;

	StaticAssertStmt(sizeof(transaction) == sizeof(number), "the number must name the transaction");
	memcpy(&number, &transaction, sizeof(number));
	return lock_for(psprintf("approval " UINT64_FORMAT, number), digest);
}

/* Takes a lock for the session, in place of the one that this function took before. */
static void
hold_only(LOCKTAG lock)
{
	static LOCKTAG held;
	static bool holds = false;

	if (holds)
		(void) LockRelease(&held, ExclusiveLock, true);
	holds = false;
	if (LockAcquire(&lock, ExclusiveLock, true, true) == LOCKACQUIRE_NOT_AVAIL)
		refuse_command();
	held = lock;
	holds = true;
}

/* Returns the other transaction that holds a lock. Raises an error if there is none. */
static VirtualTransactionId
require_holder(LOCKTAG lock)
{
	int count;
	const VirtualTransactionId *holders = GetLockConflicts(&lock, ExclusiveLock, &count);

	if (count != 1)
		refuse_command();
	return holders[0];
}

Datum
segid_citus_request(PG_FUNCTION_ARGS)
{
	hold_only(lock_for("request", PG_GETARG_DATUM(0)));
	PG_RETURN_VOID();
}

Datum
segid_citus_approve(PG_FUNCTION_ARGS)
{
	Datum digest = PG_GETARG_DATUM(0);

	if (!superuser())
		refuse_command();
	hold_only(approval_for(require_holder(lock_for("request", digest)), digest));
	PG_RETURN_VOID();
}

/* Each approval replaces the one before, so only the last one could be used a second time. */
static void
use_approval(Datum digest)
{
	static LOCKTAG last_used;
	LOCKTAG approval = approval_for(own_transaction(), digest);

	if (memcmp(&approval, &last_used, sizeof(LOCKTAG)) == 0)
		refuse_command();
	(void) require_holder(approval);
	last_used = approval;
}

static void
run_command(const char *command, Datum secret)
{
	Oid type = BYTEAOID;

	SPI_connect();
	if (SPI_execute_with_args(command, 1, &type, &secret, NULL, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", command);
	SPI_finish();
}

/*
 * This is SECURITY DEFINER, so it cannot tell who calls it. The connection's role says nothing: an
 * ordinary role's code runs in a superuser's connection too, as in ANALYZE. So every call needs an
 * approval.
 */
Datum
segid_citus_run_approved(PG_FUNCTION_ARGS)
{
	const char *command = TextDatumGetCString(PG_GETARG_DATUM(0));

	if (segid_citus_group() <= 0)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("this function is only for a Citus worker that knows its node group"),
				errhint("If this is a worker, run start_metadata_sync_to_all_nodes() on the coordinator."));
	use_approval(digest_of(command, PG_GETARG_BYTEA_PP(1)));
	run_command(command, PG_GETARG_DATUM(1));
	PG_RETURN_VOID();
}

/* For a superuser's own connection. The command runs with the caller's rights. */
Datum
segid_citus_run_here(PG_FUNCTION_ARGS)
{
	if (!superuser())
		refuse_command();
	run_command(TextDatumGetCString(PG_GETARG_DATUM(0)), PG_GETARG_DATUM(1));
	PG_RETURN_VOID();
}
