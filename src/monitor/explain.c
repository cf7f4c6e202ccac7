/*
 * explain.c
 *	  A plan as lines of text: with what has gone through it, or with what it would store.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "dataflow/meter.h"
#include "dataflow/window.h"
#include "monitor/explain.h"
#include "monitor/status.h"
#include "plan/growth.h"
#include "support/role.h"
#include "view/stored.h"

PG_FUNCTION_INFO_V1(status_explain);

typedef struct Explanation
{
	ReturnSetInfo *result;
	char *(*annotate)(const struct Explanation *self, const PlanNode *node); /* NULL: no note */
	const ViewPlan *plan;
	Progress progress;
	Usage usage;
	double sample_time; /* the milliseconds that each of Usage's samples stands for */
} Explanation;

static int64
rows_out(const PlanNode *node, const Progress *progress)
{
	return progress_number(&progress->counters, 2 * node->number, 0);
}

static int64
rows_in(const ViewPlan *plan, const PlanNode *node, const Progress *progress)
{
	int64 rows = 0;
	ListCell *cell;

	foreach(cell, node->inputs)
		rows += rows_out(lfirst(cell), progress);
	foreach(cell, plan->windows)
		if (lfirst(cell) == node)
			rows = progress_number(&progress->marks, foreach_current_index(cell) * WINDOW_MARKS + 1,
								   0) -
				   progress_number(&progress->marks, foreach_current_index(cell) * WINDOW_MARKS, 0);
	return node->kind == NODE_TABLE ? rows_out(node, progress) : rows;
}

/* The events, and the changes to tables, that a view has taken.  Each source counts once. */
int64
explain_events(const ViewPlan *plan, const Progress *progress)
{
	List *sources = NIL;
	int64 events = 0;
	ListCell *cell;

	foreach(cell, plan->nodes)
	{
		const PlanNode *node = lfirst(cell);
		Oid source = node->kind == NODE_TABLE	 ? ((const TableNode *) node)->relid
					 : node->kind == NODE_WINDOW ? node->window->stream->relid
												 : InvalidOid;

		if (!OidIsValid(source) || list_member_oid(sources, source))
			continue;
		sources = lappend_oid(sources, source);
		events += rows_in(plan, node, progress);
	}
	return events;
}

static char *
describe_figures(const Explanation *self, const PlanNode *node)
{
	NodeUsage usage = self->usage.nnodes > 0 ? self->usage.nodes[node->number] : (NodeUsage){0};
	const char *hits = "";

	if (usage.searches > 0)
		hits = psprintf(" hits=%.1f%%",
						100.0 * (double) (usage.searches - usage.misses) / (double) usage.searches);
	return psprintf("in=" INT64_FORMAT " out=" INT64_FORMAT " state=" INT64_FORMAT
					"kB time=%.0fms%s",
					rows_in(self->plan, node, &self->progress), rows_out(node, &self->progress),
					progress_number(&self->progress.counters, 2 * node->number + 1, 0) / 1024,
					(double) usage.samples * self->sample_time, hits);
}

static char *
describe_growth(const Explanation *self, const PlanNode *node)
{
	Growth growth = node_growth(self->plan, node);

	return growth.rate != GROWTH_NONE ? psprintf("keeps %s", growth.text) : NULL;
}

static void
put_line(const Explanation *self, const char *line)
{
	tuplestore_putvalues(self->result->setResult, self->result->setDesc,
						 &(Datum){CStringGetTextDatum(line)}, &(bool){false});
}

static void
explain_node(const Explanation *self, const PlanNode *node, int depth)
{
	const char *note = self->annotate(self, node);
	ListCell *cell;

	put_line(self, psprintf("%*s%s%s", depth > 0 ? 2 * depth + 2 : 0, depth > 0 ? "-> " : "",
							plan_describe_node(self->plan, node),
							note != NULL ? psprintf("  (%s)", note) : ""));
	foreach(cell, node->inputs)
		explain_node(self, lfirst(cell), depth + 1);
}

static void
read_usage(Explanation *self, int64 view)
{
	Usage usage = usage_read(view);
	int64 samples = usage.samples;

	if (usage.shape != meter_shape(self->plan) || usage.nnodes != list_length(self->plan->nodes))
		return;
	for (int i = 0; i < usage.nnodes; i++)
		samples += usage.nodes[i].samples;
	self->usage = usage;
	self->sample_time = (double) usage.cpu / 1e6 / (double) Max(samples, 1);
}

/* stream.explain(view regclass) */
Datum
status_explain(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	Explanation self = {(ReturnSetInfo *) fcinfo->resultinfo, describe_figures,
						.progress = {CurrentMemoryContext}};
	const Registration *entry = status_find_view(relid);

	if (!role_may_watch(relid))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(relid));

	self.plan = plan_build(viewdef_read(entry->definition), NULL);
	progress_read(entry->id, GetActiveSnapshot(), &self.progress);
	view_number_counters(&self.progress, self.plan);
	read_usage(&self, entry->id);
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	explain_node(&self, llast(self.plan->nodes), 0);
	return (Datum) 0;
}

/* Fill the result of stream.explain_query. */
void
explain_plan(FunctionCallInfo fcinfo, const ViewPlan *plan)
{
	static const char *const verdicts[] = {
		[GROWTH_NONE] = "State: none.",
		[GROWTH_FIXED] = "State: of a fixed size.",
		[GROWTH_BOUNDED] = "State: bounded by the tables, windows and times above.",
		[GROWTH_WITH_KEYS] = "State: grows with each new key.",
		[GROWTH_WITH_WINDOWS] =
			"State: grows with each window, on disk. The option retention would bound it.",
		[GROWTH_WITH_EVENTS] = "State: grows with every event. A window would bound it."};
	Explanation self = {(ReturnSetInfo *) fcinfo->resultinfo, describe_growth, plan};
	GrowthRate fastest = GROWTH_NONE;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	explain_node(&self, llast(plan->nodes), 0);
	foreach(cell, plan->nodes)
		fastest = Max(fastest, node_growth(plan, lfirst(cell)).rate);
	put_line(&self, plan_reevaluated(plan) == NULL
						? "Incremental: yes."
						: psprintf("Incremental: no. The query is re-evaluated because of %s.",
								   plan_reevaluated(plan)->reason));
	put_line(&self, verdicts[fastest]);
}
