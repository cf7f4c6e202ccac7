/*
 * layout.c
 *	  What the nodes of a plan store.
 *
 * A node's layout is a line of text that changes whenever the node could misread
 * what it has stored, or lack what it has not.  It holds each decision of the
 * planner that bears on that, and no OID or name that a user can change.  Views'
 * signatures keep these lines, so their wording is a stored format.
 *
 * Keys, rows and sums stay readable when a column is widened: see value_codec_for_state().  So a
 * layout does not tell those types apart, except where a value is stored in a form of its own.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "parser/parse_agg.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "plan/layout.h"
#include "plan/nodetype.h"
#include "plan/policy.h"

static FormData_pg_aggregate
read_aggregate(const Aggref *aggref)
{
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(aggref->aggfnoid));
	FormData_pg_aggregate form;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", aggref->aggfnoid);
	form = *(Form_pg_aggregate) GETSTRUCT(tuple);
	ReleaseSysCache(tuple);
	return form;
}

/* The types of its arguments, and of its transition value if that is stored */
static List *
item_types(const AggregateItem *item)
{
	Aggref *aggref = item->plan.aggref;
	List *arguments = column_types(ExecTypeFromTL(aggref->args));
	Oid types[FUNC_MAX_ARGS];
	int count;

	if (item->plan.kind == &count_accumulator && !item->plan.distinct)
		return NIL;
	if (item->plan.kind != &running_accumulator)
		return arguments;
	count = get_aggregate_argtypes(aggref, types);
	return lappend_oid(arguments, resolve_aggregate_transtype(aggref->aggfnoid,
															  read_aggregate(aggref).aggtranstype,
															  types, count));
}

/* As far as codec/value.c tells types apart.  With "widens", all that a type widens to is alike. */
static const char *
type_layout(Oid type, bool widens)
{
	type = getBaseType(type);
	if (OidIsValid(get_element_type(type)))
		return psprintf("%s[]", type_layout(get_element_type(type), widens));
	if (widens && (type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID))
		return "number";
	if (widens && type == VARCHAROID)
		type = TEXTOID;
	if (type < FirstGenbkiObjectId)
		return format_type_be_qualified(type);
	if (type_is_range(type))
		return psprintf("range of %s", type_layout(get_range_subtype(type), false));
	return type_is_rowtype(type) ? "composite" : type_is_enum(type) ? "enum" : "other";
}

static void
append_types(StringInfo out, List *types, bool widens)
{
	ListCell *cell;

	appendStringInfoChar(out, '(');
	foreach(cell, types)
		appendStringInfo(out, "%s%s", foreach_current_index(cell) > 0 ? ", " : "",
						 type_layout(lfirst_oid(cell), widens));
	appendStringInfoChar(out, ')');
}

/* A function's symbol in its library, which a rename leaves as it is */
static char *
symbol_of(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	char *symbol;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	symbol =
		TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &(bool){false}));
	ReleaseSysCache(tuple);
	return symbol;
}

/* These summaries keep only hashes, which do not depend on a value's width: see sketch/hash.c. */
static bool
keeps_only_hashes(Oid step)
{
	const char *symbol = symbol_of(step);

	return strcmp(symbol, "sketch_hll_step") == 0 || strcmp(symbol, "sketch_countmin_step") == 0 ||
		   strcmp(symbol, "sketch_ams_step") == 0 || strcmp(symbol, "sketch_bloom_step") == 0;
}

static void
append_item(StringInfo out, const AggregateItem *item)
{
	FormData_pg_aggregate form = read_aggregate(item->plan.aggref);
	const AccumulatorKind *kind = item->plan.kind;
	bool stores_transition =
		kind == &running_accumulator || (kind == &tree_accumulator && item->plan.mergeable);

	if (kind == &bigint_accumulator || kind == &numeric_accumulator)
		kind = &integer_accumulator;
	appendStringInfo(out, ", %saccumulator %d", item->plan.distinct ? "distinct " : "", kind->tag);
	append_types(out, item_types(item), !stores_transition || keeps_only_hashes(form.aggtransfn));
	if (item->plan.kind == &running_accumulator && OidIsValid(form.aggserialfn) &&
		form.aggfnoid >= FirstGenbkiObjectId)
		appendStringInfo(out, " by %s", symbol_of(form.aggserialfn));
}

/* The text of a function's body, whether or not that was parsed when it was created */
const char *
layout_function_body(Oid function)
{
	LOCAL_FCINFO(call, 1);
	Datum parsed;

	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){ObjectIdGetDatum(function)};
	parsed = pg_get_function_sqlbody(call);
	return call->isnull ? symbol_of(function) : TextDatumGetCString(parsed);
}

/* What a row has given follows from the bodies of the inlined functions, which may be replaced. */
static void
append_inlined(StringInfo out, const ViewPlan *plan)
{
	ListCell *cell;

	foreach(cell, plan->inlined)
	{
		const char *body = layout_function_body(lfirst_oid(cell));

		appendStringInfo(out, ", inlining %08x",
						 hash_bytes((const unsigned char *) body, (int) strlen(body)));
	}
}

/*
 * NULL for a node that nothing stored depends on.  Every window has a layout,
 * for its place in the view's progress.  So has the output, which stands for the
 * whole plan: merging a plain view reorders the columns that joins keep.
 */
char *
layout_describe(const ViewPlan *plan, const PlanNode *node)
{
	StringInfoData out;
	ListCell *cell;

	if (node->kind == NODE_OUTPUT)
		return psprintf("output 1, with %d plain views merged", plan->merged);
	if (node->kind == NODE_TABLE && ((const TableNode *) node)->policy != NULL)
		return policy_layout(plan, (const TableNode *) node);
	if (node->kind != NODE_WINDOW && !node_has_state(node))
		return NULL;
	initStringInfo(&out);
	appendStringInfoString(&out, node_type(node)->state_name);
	if (node->kind == NODE_WINDOW)
		appendStringInfo(&out, " of stream " INT64_FORMAT "%s%s%s", node->window->stream->id,
						 node->window->kind != WINDOW_NONE ? ", timed" : "",
						 node->window->panes ? ", in panes" : "",
						 node->window->deferred ? ", deferred" : "");
	if (!node_has_state(node))
		return out.data;

	appendStringInfoChar(&out, ' ');

	/* These two pin their results as plain rows: see dataflow/pinned.c. */
	append_types(&out, node_state_types(node),
				 node->kind != NODE_PROJECT && node->kind != NODE_LOOKUP);
	foreach(cell, node_aggregates(node))
		append_item(&out, lfirst(cell));
	foreach(cell, node->inputs)
	{
		const PlanNode *input = lfirst(cell);

		appendStringInfo(&out, ", of rows that %s%s",
						 input->retraction == RETRACT_NEVER ? "stay" : "leave",
						 input->sectioned ? " by window" : "");
	}
	if (node->sectioned)
		appendStringInfoString(&out, ", kept by window");
	if (node->kind == NODE_TEMPORAL || node->kind == NODE_AGING)
		append_inlined(&out, plan);
	return out.data;
}

/* The types of all the values in a plan's stored state */
List *
layout_types(const ViewPlan *plan)
{
	List *types = NIL;
	ListCell *node;
	ListCell *cell;

	foreach(node, plan->nodes)
	{
		if (!node_has_state(lfirst(node)))
			continue;
		types = list_concat_unique_oid(types, node_state_types(lfirst(node)));
		foreach(cell, node_aggregates(lfirst(node)))
			types = list_concat_unique_oid(types, item_types(lfirst(cell)));
	}
	return types;
}

/* This changes if a stored value is widened, which changes its hash and perhaps its rank. */
uint64
layout_stamp(const ViewPlan *plan)
{
	StringInfoData out;
	ListCell *node;
	ListCell *cell;

	initStringInfo(&out);
	foreach(node, plan->nodes)
	{
		if (!node_has_state(lfirst(node)))
			continue;
		append_types(&out, node_state_types(lfirst(node)), false);
		foreach(cell, node_aggregates(lfirst(node)))
			append_types(&out, item_types(lfirst(cell)), false);
	}
	return hash_bytes_extended((const unsigned char *) out.data, out.len, 0);
}

/* Some types, and all that their values contain */
List *
layout_with_parts(List *types)
{
	for (int i = 0; i < list_length(types); i++)
	{
		Oid type = list_nth_oid(types, i);
		Oid parts[] = {getBaseType(type), get_element_type(type), get_range_subtype(type),
					   get_multirange_range(type)};
		TupleDesc fields =
			OidIsValid(get_typ_typrelid(type)) ? lookup_rowtype_tupdesc_copy(type, -1) : NULL;

		for (size_t part = 0; part < lengthof(parts); part++)
			if (OidIsValid(parts[part]))
				types = list_append_unique_oid(types, parts[part]);
		for (int field = 0; fields != NULL && field < fields->natts; field++)
			if (!TupleDescAttr(fields, field)->attisdropped)
				types = list_append_unique_oid(types, TupleDescAttr(fields, field)->atttypid);
	}
	return types;
}

/* Do any of a plan's rows have a composite or a record, anywhere within a column? */
bool
layout_has_row_types(const ViewPlan *plan)
{
	List *types = NIL;
	ListCell *cell;

	foreach(cell, plan->nodes)
		types =
			list_concat_unique_oid(types, column_types(((const PlanNode *) lfirst(cell))->columns));
	foreach(cell, layout_with_parts(types))
		if (type_is_rowtype(lfirst_oid(cell)))
			return true;
	return false;
}
