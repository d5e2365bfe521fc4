/*
 * id_limits.c
 *		How large an ID a type, a default or a CHECK constraint can take.
 *
 * A leap makes a tag's IDs much larger, and cannot be undone. A default that pads them to eight
 * digits would then cut them short, and give many rows the same label. So whatever is not known to
 * keep a large ID whole has a limit of zero. Expressions are only read and never run, since users
 * write them and the worker has every privilege.
 */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "access/sysattr.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "store/columns.h"
#include "store/expression.h"
#include "store/id_limits.h"
#include "store/tables.h"

#define NO_LIMIT PG_INT64_MAX

/* The state of a walk over the arguments of one node. */
typedef struct Trace
{
	const char *tag;
	Oid next; /* the function segid_next */
	SegidIdUse use;
} Trace;

static int64
limit_at(double value)
{
	return value >= (double) NO_LIMIT ? NO_LIMIT : (int64) Max(value, 0);
}

static int64
limit_of_digits(double digits)
{
	return limit_at(pow(10, digits) - 1);
}

/* Returns the largest ID that a type holds exactly. In a text it has "characters" beside it. */
int64
segid_limit_of_type(Oid type, int32 modifier, int characters)
{
	int64 largest = segid_type_max(type, modifier);

	if (largest >= 0)
		return largest;
	type = getBaseTypeAndTypmod(type, &modifier);
	if (type == FLOAT4OID || type == FLOAT8OID)
		return INT64CONST(1) << (type == FLOAT4OID ? FLT_MANT_DIG : DBL_MANT_DIG);
	if ((type == VARCHAROID || type == BPCHAROID) && modifier >= 0)
		return limit_of_digits(modifier - VARHDRSZ - characters);
	return TypeCategory(type) == TYPCATEGORY_STRING ? NO_LIMIT : 0;
}

/* Returns a constant's text, or null for any other node. */
static char *
constant_text(Node *node)
{
	const Const *constant = (Const *) segid_without_casts(node);
	Oid output;
	bool varlena;

	if (!IsA(constant, Const) || constant->constisnull ||
		constant->consttype >= FirstNormalObjectId)
		return NULL;
	getTypeOutputInfo(constant->consttype, &output, &varlena);
	return OidOutputFunctionCall(output, constant->constvalue);
}

/* Returns the value of a number such as 1000, 1e9 or 2^53. Anything else is zero. */
static double
constant_number(Node *node)
{
	const OpExpr *power = (OpExpr *) segid_without_casts(node);
	const char *text = constant_text(node);

	check_stack_depth();
	if (IsA(power, OpExpr) && (power->opfuncid == F_DPOW || power->opfuncid == F_NUMERIC_POWER))
		return pow(constant_number(linitial(power->args)), constant_number(lsecond(power->args)));
	return text != NULL && TypeCategory(exprType(node)) == TYPCATEGORY_NUMERIC ? strtod(text, NULL)
																			   : 0;
}

static bool
is_call_of(const Node *node, Oid function)
{
	return IsA(node, FuncExpr) && ((const FuncExpr *) node)->funcid == function;
}

/* Returns the largest ID that a function keeps whole, whatever its result's type allows. */
static int64
limit_of_function(Oid function, List *arguments, int characters)
{
	switch (function)
	{
		case F_TEXTCAT:
		case F_TEXTANYCAT:
		case F_ANYTEXTCAT:
		case F_CONCAT:
		case F_CONCAT_WS:
		case F_FORMAT_TEXT_ANY:
		case F_TO_HEX_INT8:
		case F_INT8UM:
		case F_INT8PL:
		case F_INT84PL:
		case F_INT48PL:
			return NO_LIMIT;
		case F_LPAD_TEXT_INT4:
		case F_LPAD_TEXT_INT4_TEXT:
			return limit_of_digits(constant_number(lsecond(arguments)) - characters);
		default:
			return function == segid_function_find("segid_format") ? NO_LIMIT : 0;
	}
}

/* The same for any node that has an ID in one of its arguments. */
static int64
limit_of_node(Node *node, int characters)
{
	const FuncExpr *call = (FuncExpr *) node;

	if (IsA(node, OpExpr))
		return limit_of_function(((OpExpr *) node)->opfuncid, ((OpExpr *) node)->args, characters);
	if (IsA(node, FuncExpr) && call->funcformat != COERCE_EXPLICIT_CAST &&
		call->funcformat != COERCE_IMPLICIT_CAST)
		return limit_of_function(call->funcid, call->args, characters);
	if (segid_without_casts(node) != node || IsA(node, CoerceViaIO) || IsA(node, CoalesceExpr) ||
		IsA(node, CaseExpr))
		return NO_LIMIT;
	return 0;
}

/* An expression walker that adds what a node does with the ID to the Trace of its parent. */
static bool
trace_node(Node *node, void *context)
{
	Trace *parent = context;
	Trace trace = {parent->tag, parent->next, {false, NO_LIMIT, 0}};
	SegidIdUse *use = &trace.use;

	if (node == NULL || IsA(node, List))
		return expression_tree_walker(node, trace_node, parent);
	if (is_call_of(node, trace.next))
	{
		const char *tag = constant_text(linitial(((FuncExpr *) node)->args));

		parent->use.grows |= tag != NULL && strcmp(tag, trace.tag) == 0;
		return false;
	}
	if (IsA(node, Const) && TypeCategory(exprType(node)) == TYPCATEGORY_STRING &&
		constant_text(node) != NULL)
		use->characters = pg_mbstrlen(constant_text(node));
	(void) expression_tree_walker(node, trace_node, &trace);

	/* A public ID has the same length whatever the ID is. */
	if (use->grows && !is_call_of(node, segid_function_find("segid_public")))
	{
		int64 by_node = limit_of_node(node, use->characters);
		int64 by_type = segid_limit_of_type(exprType(node), exprTypmod(node), use->characters);

		use->largest = Min(use->largest, Min(by_node, by_type));
		parent->use.grows = true;
	}
	parent->use.largest = Min(parent->use.largest, use->largest);
	parent->use.characters += use->characters;
	return false;
}

/* Follows a tag's ID through a default, from its call of segid_next to its value. */
SegidIdUse
segid_use_of_tag(Node *expression, const char *tag)
{
	Trace trace = {tag, segid_function_oid("segid_next"), {false, NO_LIMIT, 0}};

	(void) trace_node(expression, &trace);
	return trace.use;
}

static bool
is_column(Node *node, AttrNumber column)
{
	node = segid_without_casts(node);
	return IsA(node, CoerceToDomainValue) || (IsA(node, Var) && ((Var *) node)->varattno == column);
}

static bool
is_not_in(const ScalarArrayOpExpr *test, AttrNumber column)
{
	return test->opno < FirstNormalObjectId && strcmp(get_opname(test->opno), "<>") == 0 &&
		   is_column(linitial(test->args), column);
}

/* Returns the limit of a condition that is about the column alone, such as "id < 1000000". */
static int64
limit_of_condition(Node *node, AttrNumber column)
{
	const OpExpr *test = (OpExpr *) node;
	const char *name;
	bool on_left;

	if (IsA(node, NullTest))
		return ((NullTest *) node)->nulltesttype == IS_NOT_NULL ? NO_LIMIT : 0;
	if (IsA(node, ScalarArrayOpExpr))
		return is_not_in((ScalarArrayOpExpr *) node, column) ? NO_LIMIT : 0;
	if (!IsA(node, OpExpr) || list_length(test->args) != 2 || test->opno >= FirstNormalObjectId)
		return 0;
	name = get_opname(test->opno);
	on_left = is_column(linitial(test->args), column);
	if (!on_left && !is_column(lsecond(test->args), column))
		return 0;
	if (strcmp(name, "<>") == 0 || name[0] == (on_left ? '>' : '<'))
		return NO_LIMIT;
	if (name[0] != (on_left ? '<' : '>'))
		return 0;
	return limit_at(constant_number(on_left ? lsecond(test->args) : linitial(test->args)));
}

/*
 * Returns the largest ID that a CHECK constraint lets a column have, or a domain if "column" is
 * invalid. A condition that involves another column is taken to set no limit.
 */
int64
segid_limit_of_check(Node *check, AttrNumber column)
{
	Bitmapset *used = NULL;
	bool either = is_orclause(check);
	int64 limit = either ? 0 : NO_LIMIT;
	ListCell *cell;

	check_stack_depth();
	if (!either && !is_andclause(check))
	{
		pull_varattnos(check, 1, &used);
		used = bms_del_member(used, column - FirstLowInvalidHeapAttributeNumber);
		return bms_is_empty(used) ? limit_of_condition(check, column) : NO_LIMIT;
	}
	foreach (cell, ((BoolExpr *) check)->args)
	{
		int64 part = segid_limit_of_check(lfirst(cell), column);

		limit = either ? Max(limit, part) : Min(limit, part);
	}
	return limit;
}
