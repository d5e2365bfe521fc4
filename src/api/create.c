/*
 * create.c
 *		segid_create, segid_create_snowflake and segid_alter.
 *
 * These check their arguments and write a tag's definition, which is its row in segid.tags. A new
 * tag also gets a mark: the row of segid.marks that records the highest ID claimed so far, and that
 * outlives the tag. A tag's "shape" says how it shares its IDs with other servers: not at all, by
 * taking every nth ID ("nodes"), by a snowflake layout, or by asking an authority, which is the
 * foreign server named in "upstream".
 *
 * The steps that creating a counter or a prefix shares with creating a tag are here too.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "api/admin.h"
#include "api/arguments.h"
#include "api/citus.h"
#include "api/create.h"
#include "api/outlook.h"
#include "backend/changes.h"
#include "backend/errors.h"
#include "store/columns.h"
#include "store/leap.h"
#include "store/replication.h"

#define DEFAULT_STEP 1000
#define DEFAULT_MAX_STEP 10000000

PG_FUNCTION_INFO_V1(segid_create);
PG_FUNCTION_INFO_V1(segid_create_snowflake);
PG_FUNCTION_INFO_V1(segid_alter);

static void
refuse_argument(const char *message, const char *hint)
{
	ereport(ERROR,
			errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s", message),
			errhint("%s", hint));
}

static void
check_limits(const SegidDefinition *definition)
{
	segid_check_range("start", definition->start, 1, PG_INT64_MAX);
	segid_check_range("step", definition->step, 1, SEGID_MAX_STEP);
	segid_check_range("max_step", definition->max_step, definition->step, SEGID_MAX_STEP);
	segid_check_range("max_value", definition->max_value, definition->start, PG_INT64_MAX);
	if (segid_kind_of(&definition->shape)->uses_clock && definition->cache == SEGID_CACHE_BACKEND)
		refuse_argument("cache is \"backend\", and must be \"statement\" or \"none\" for a snowflake tag",
						"IDs kept between commands would carry an old time.");
}

/*
 * Checks that the tag's owner may use its upstream server. The worker checks this again at each
 * claim, so the check here only brings the error forward.
 */
static void
check_upstream(const SegidDefinition *definition)
{
	const char *name = NameStr(definition->upstream);
	Oid owner = segid_role_oid(&definition->owner);

	segid_definition_check_upstream(get_foreign_server_oid(name, false), owner);
}

/*
 * Makes a definition with default values, owned by the caller. "upstream_argument" is the position
 * of the argument that may name an upstream server.
 */
static SegidDefinition *
new_definition(FunctionCallInfo fcinfo, bool snowflake, int nodes, int upstream_argument)
{
	SegidDefinition *definition = palloc0(sizeof(SegidDefinition));

	segid_role_set(&definition->owner, GetUserId());
	definition->start = 1;
	definition->step = DEFAULT_STEP;
	definition->max_step = DEFAULT_MAX_STEP;
	definition->shape.nodes = nodes;
	definition->shape.kind = segid_kind_for(snowflake, nodes, !PG_ARGISNULL(upstream_argument));
	if (!PG_ARGISNULL(upstream_argument))
		namestrcpy(&definition->upstream,
				   segid_name_argument(fcinfo, upstream_argument, "upstream"));
	return definition;
}

/*
 * Inserts the mark of a new tag, at or above the ID "stored". If a dropped tag of the same name has
 * left one, the new tag continues above that instead, provided that its shape cannot repeat the old
 * IDs.
 */
static void
insert_or_reuse_mark(const char *tag, const SegidDefinition *definition, int64 stored)
{
	SegidMark mark;

	if (!segid_mark_read(tag, &mark))
	{
		if (segid_mark_insert(tag, definition->start - 1, Max(definition->start - 1, stored)))
			segid_mark_inserted(tag);
		return;
	}

	if (!segid_shape_may_follow(mark.shape, mark.max_id, &definition->shape))
		ereport(ERROR,
				errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("tag \"%s\" has issued IDs in another mode or layout", tag),
				errdetail("It was \"%s\", and a change could repeat IDs that other servers have issued.",
						  mark.shape),
				errhint("Create it as it was, or use a new tag that starts above every server's mark."));
	if (mark.max_id >= definition->start)
		ereport(NOTICE,
				errmsg("tag \"%s\" existed before, and continues above %lld",
					   tag, (long long) mark.max_id));
	segid_mark_changed(tag);
}

/*
 * Records that a definition with an upstream has passed the checks here. Until its transaction
 * commits, such a row is refused without this record, since it makes the worker connect to another
 * server with the owner's credentials.
 */
static void
approve_upstream(const char *tag, const SegidDefinition *definition)
{
	if (segid_kind_of(&definition->shape)->has_upstream)
		segid_approve_upstream_owner(tag, segid_role_oid(&definition->owner),
									 NameStr(definition->upstream));
}

/*
 * Checks that the caller may create a tag, counter or prefix, and that the transaction can write.
 * One grant, EXECUTE on segid_create, covers all of them. "function" names the SQL function for
 * errors, as in "segid_create_prefix()".
 */
void
segid_check_may_create(const char *function)
{
	if (object_aclcheck(ProcedureRelationId, segid_function_oid("segid_create"), GetUserId(),
						ACL_EXECUTE) != ACLCHECK_OK)
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for function segid_create"),
				errhint("Have the database's owner grant EXECUTE on segid_create, which covers snowflake tags, counters and prefixes too."));
	segid_check_writable(function);
}

/* Reports that a name is taken: as a notice with "if_not_exists", and otherwise as an error. */
void
segid_report_existing(const char *name, SegidObjectKind kind, bool if_not_exists)
{
	const char *noun = segid_object_noun(kind);

	if (if_not_exists)
		ereport(NOTICE,
				errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("%s \"%s\" already exists, skipping", noun, name));
	else
		ereport(ERROR,
				errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("%s \"%s\" already exists", noun, name),
				errhint("Pass if_not_exists => true to keep it, or %s.",
						kind == SEGID_TAG ? "change it with segid_alter" : "drop it first"));
}

/*
 * Finishes creating a tag, counter or prefix whose row was just inserted. It refuses a name that an
 * object of another kind has, and makes the new one known here and on other Citus nodes.
 */
void
segid_announce_new(const char *name, SegidObjectKind kind)
{
	segid_object_check_name_is_free(name, kind);
	segid_definition_changed(name);
	segid_citus_report_event(name, "create", NULL);
	segid_notice_publications(name);
}

/*
 * Returns the highest ID that the columns whose defaults name a new tag hold already, as after a
 * restore of one table, or zero. The tables are read with the caller's rights.
 */
static int64
highest_stored_id(const char *tag, const SegidDefinition *definition)
{
	Oid types[] = {TEXTOID, INT8OID, INT8OID};
	Datum values[] = {CStringGetTextDatum(tag), Int64GetDatum(definition->start),
					  Int64GetDatum(definition->max_value)};
	bool isnull;
	int64 highest;

	if (!segid_shape_has_line(&definition->shape) || !segid_marks_have_lines() ||
		segid_columns_of(tag) == NIL)
		return 0;
	SPI_connect();
	if (SPI_execute_with_args("SELECT segid.highest_id_of_new_tag($1, $2, $3)", lengthof(types),
							  types, values, NULL, false, 1) != SPI_OK_SELECT)
		elog(ERROR, "could not read the columns of tag \"%s\"", tag);
	highest =
		DatumGetInt64(SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull));
	SPI_finish();
	return highest;
}

/* Checks and stores a new tag. The insert can still find the name taken, by a concurrent create. */
static void
create_tag(const char *tag, SegidDefinition *definition, const char *description,
		   bool if_not_exists)
{
	SegidDefinition existing;
	SegidMark mark;
	bool exists;
	int64 stored;

	segid_check_new_name(tag, "tag");
	check_limits(definition);
	if (segid_kind_of(&definition->shape)->has_upstream)
		check_upstream(definition);

	exists = segid_definition_read(tag, &existing);
	stored = exists ? 0 : highest_stored_id(tag, definition);

	/* A rollback could not undo raising a mark that a dropped tag has left, so raise the start. */
	if (stored >= definition->start && segid_mark_read(tag, &mark) && stored > mark.max_id)
		definition->start = stored + 1;
	if (exists || !segid_definition_insert(tag, definition, description))
	{
		segid_report_existing(tag, SEGID_TAG, if_not_exists);
		return;
	}
	insert_or_reuse_mark(tag, definition, stored);
	approve_upstream(tag, definition);
	segid_announce_new(tag, SEGID_TAG);
	segid_notice_stop(tag);
}

Datum
segid_create(PG_FUNCTION_ARGS)
{
	enum
	{
		START = 1,
		STEP,
		MAX_STEP,
		MAX_VALUE,
		CACHE,
		DESCRIPTION,
		IF_NOT_EXISTS,
		NODES,
		UPSTREAM
	};
	char *tag = segid_tag_argument(fcinfo);
	int nodes = PG_ARGISNULL(NODES) ? 1 : PG_GETARG_INT32(NODES);
	SegidDefinition *definition = new_definition(fcinfo, false, nodes, UPSTREAM);

	segid_check_writable("segid_create()");
	definition->start = segid_int64_argument(fcinfo, START, definition->start);
	definition->step = segid_int64_argument(fcinfo, STEP, definition->step);
	definition->max_step =
		segid_int64_argument(fcinfo, MAX_STEP, Max(definition->max_step, definition->step));
	definition->max_value = segid_int64_argument(fcinfo, MAX_VALUE, PG_INT64_MAX);
	definition->cache =
		segid_option_argument(fcinfo, CACHE, "cache", segid_cache_names, SEGID_CACHE_STATEMENT);

	segid_check_range("nodes", definition->shape.nodes, 1, SEGID_MAX_NODES);
	if (segid_kind_of(&definition->shape)->has_upstream && definition->shape.nodes > 1)
		refuse_argument("a tag cannot have both nodes and an upstream",
						"The authority already keeps the servers apart.");
	if (segid_kind_of(&definition->shape)->has_upstream && definition->start != 1)
		refuse_argument("a tag with an upstream cannot have a start of its own",
						"Set start on the authority.");

	create_tag(tag, definition, segid_description_argument(fcinfo, DESCRIPTION),
			   segid_flag_argument(fcinfo, IF_NOT_EXISTS));
	PG_RETURN_VOID();
}

/* Refuses an epoch in the future, or one so old that the present time does not fit in an ID. */
static void
check_epoch(const SegidDefinition *definition, TimestampTz epoch)
{
	int64 clock_ms = segid_shape_clock(&definition->shape);

	if (clock_ms < 0)
		refuse_argument(psprintf("epoch is %s, and must not be in the future",
								 timestamptz_to_str(epoch)),
						"Use a recent date, the same on every server.");
	if (clock_ms > segid_flake_time(&definition->shape.layout, definition->max_value))
		ereport(ERROR,
				errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
				errmsg("epoch %s has already run out", timestamptz_to_str(epoch)),
				errdetail("The time since then does not fit in an ID of at most %lld.",
						  (long long) definition->max_value),
				errhint("Use a later epoch, or fewer node_bits or sequence_bits."));
}

Datum
segid_create_snowflake(PG_FUNCTION_ARGS)
{
	enum
	{
		EPOCH = 1,
		NODE_BITS,
		SEQUENCE_BITS,
		ON_CLOCK_ROLLBACK,
		MAX_VALUE,
		CACHE,
		DESCRIPTION,
		IF_NOT_EXISTS,
		UPSTREAM
	};
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition *definition = new_definition(fcinfo, true, 1, UPSTREAM);
	SegidLayout *layout = &definition->shape.layout;

	segid_check_may_create("segid_create_snowflake()");
	segid_require_argument(fcinfo, EPOCH, "epoch");
	segid_require_argument(fcinfo, NODE_BITS, "node_bits");
	segid_require_argument(fcinfo, SEQUENCE_BITS, "sequence_bits");
	if (TIMESTAMP_NOT_FINITE(PG_GETARG_TIMESTAMPTZ(EPOCH)))
		refuse_argument("epoch must be finite", "Use a recent date, the same on every server.");

	layout->epoch_ms = segid_unix_ms(PG_GETARG_TIMESTAMPTZ(EPOCH));
	layout->node_bits = PG_GETARG_INT32(NODE_BITS);
	layout->sequence_bits = PG_GETARG_INT32(SEQUENCE_BITS);
	definition->on_clock_rollback =
		segid_option_argument(fcinfo, ON_CLOCK_ROLLBACK, "on_clock_rollback", segid_rollback_names,
							  SEGID_ROLLBACK_WAIT);
	definition->max_value = segid_int64_argument(fcinfo, MAX_VALUE, PG_INT64_MAX);
	definition->cache =
		segid_option_argument(fcinfo, CACHE, "cache", segid_cache_names, SEGID_CACHE_STATEMENT);

	segid_check_range("node_bits", layout->node_bits,
					  segid_kind_of(&definition->shape)->has_upstream ? 1 : 0, SEGID_MAX_NODE_BITS);
	segid_check_range("sequence_bits", layout->sequence_bits, 1, SEGID_MAX_SEQUENCE_BITS);
	check_limits(definition);
	check_epoch(definition, PG_GETARG_TIMESTAMPTZ(EPOCH));

	create_tag(tag, definition, segid_description_argument(fcinfo, DESCRIPTION),
			   segid_flag_argument(fcinfo, IF_NOT_EXISTS));
	PG_RETURN_VOID();
}

/*
 * Sets *owner to the role "name". As with ALTER ... OWNER TO, the caller must be able to SET ROLE
 * to the new owner. The database's owner is exempt, except for a tag with an upstream, because that
 * tag would then connect with the new owner's password.
 */
static void
change_owner(SegidRole *owner, const char *name, SegidObjectKind kind, bool has_upstream)
{
	Oid role = get_role_oid(name, false);

	if (role != segid_role_oid(owner) && !member_can_set_role(GetUserId(), role) &&
		(has_upstream || !object_ownercheck(DatabaseRelationId, MyDatabaseId, GetUserId())))
		ereport(ERROR,
				errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be able to SET ROLE \"%s\" to give it a %s",
					   name, segid_object_noun(kind)),
				errhint("Have a superuser do it."));
	segid_role_set(owner, role);
}

/* Returns true if argument "number" is the only one after the tag's name that is not null. */
static bool
is_only_argument(FunctionCallInfo fcinfo, int number)
{
	for (int i = 1; i < PG_NARGS(); i++)
		if (PG_ARGISNULL(i) == (i == number))
			return false;
	return true;
}

/*
 * Changes a tag. A null argument leaves that property as it is. For a counter or a prefix, only the
 * owner can be changed.
 */
Datum
segid_alter(PG_FUNCTION_ARGS)
{
	enum
	{
		STEP = 1,
		MAX_STEP,
		MAX_VALUE,
		CACHE,
		DESCRIPTION,
		OWNER,
		ON_CLOCK_ROLLBACK
	};
	char *tag = segid_tag_argument(fcinfo);
	SegidDefinition definition;
	SegidObject object;
	bool snowflake;

	segid_check_writable("segid_alter()");
	object = segid_admin_lock_object(tag);
	if (object.kind != SEGID_TAG && is_only_argument(fcinfo, OWNER))
	{
		change_owner(&object.owner, segid_name_argument(fcinfo, OWNER, "owner"), object.kind,
					 false);
		segid_object_set_owner(tag, &object);
		segid_announce_change(tag);
		PG_RETURN_VOID();
	}
	segid_definition_require(tag, &definition);
	snowflake = segid_kind_of(&definition.shape)->uses_clock;
	if (snowflake && !(PG_ARGISNULL(STEP) && PG_ARGISNULL(MAX_STEP)))
		refuse_argument("a snowflake tag has no step", "Its IDs follow the clock.");
	if (!snowflake && !PG_ARGISNULL(ON_CLOCK_ROLLBACK))
		refuse_argument("on_clock_rollback is only for snowflake tags",
						"This tag does not read the clock.");

	definition.step = segid_int64_argument(fcinfo, STEP, definition.step);
	definition.max_step = segid_int64_argument(fcinfo, MAX_STEP, definition.max_step);
	definition.max_value = segid_int64_argument(fcinfo, MAX_VALUE, definition.max_value);
	definition.cache =
		segid_option_argument(fcinfo, CACHE, "cache", segid_cache_names, (int) definition.cache);
	definition.on_clock_rollback =
		segid_option_argument(fcinfo, ON_CLOCK_ROLLBACK, "on_clock_rollback", segid_rollback_names,
							  (int) definition.on_clock_rollback);
	if (PG_ARGISNULL(MAX_STEP) && definition.step > definition.max_step &&
		definition.step <= SEGID_MAX_STEP)
		refuse_argument(psprintf("step is %lld, and must be from 1 to max_step (%lld)",
								 (long long) definition.step, (long long) definition.max_step),
						"Pass max_step too.");
	check_limits(&definition);
	if (!PG_ARGISNULL(OWNER))
		change_owner(&definition.owner, segid_name_argument(fcinfo, OWNER, "owner"), SEGID_TAG,
					 segid_kind_of(&definition.shape)->has_upstream);
	if (!PG_ARGISNULL(OWNER) && segid_kind_of(&definition.shape)->has_upstream)
		check_upstream(&definition);

	segid_definition_update(tag, &definition, segid_description_argument(fcinfo, DESCRIPTION));
	if (!PG_ARGISNULL(OWNER))
		segid_object_set_owner(tag, &(SegidObject){SEGID_TAG, definition.owner});
	approve_upstream(tag, &definition);
	segid_announce_change(tag);
	PG_RETURN_VOID();
}
