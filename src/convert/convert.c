/*
 * convert.c
 *	  Loading a view as version 0.1 would have, into operators that then store all their state.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "convert/format1.h"
#include "storage/tables.h"

/* The stages at which a node's old state can be used */
typedef enum Stage
{
	BEFORE_REPLAY, /* it is written into the operator's States */
	IN_REPLAY,	   /* it is pushed to the operator as rows */
	AFTER_REPLAY,
	NUM_STAGES
} Stage;

/* For each kind of node for which format1_has_state() can hold */
static const struct
{
	NodeKind kind;
	ReaderMethod stages[NUM_STAGES];
} converters[] = {
	{NODE_WINDOW, {import_partition_window}},
	{NODE_PROJECT, {import_pinned}},
	{NODE_SETOP, {import_setop}},
	{NODE_AGGREGATE, {import_aggregate}},
	{NODE_SESSIONS, {import_sessions}},
	{NODE_TOP, {[IN_REPLAY] = push_top}},
	{NODE_OVER, {import_over}},
	{NODE_INTERVAL, {import_timejoin}},
	{NODE_ASOF, {import_timejoin}},
	{NODE_PATTERN, {import_pattern}},
	{NODE_TEMPORAL, {import_counts}},
	{NODE_PERIODIC, {import_counts}},
	{NODE_REEVALUATE, {import_bags, [AFTER_REPLAY] = tidy_bags}},
	{NODE_CONTENTS, {import_bags, [AFTER_REPLAY] = tidy_bags}},
};

/*
 * For Dataflow.replayed.  At every load of 0.1, each node pushed all its rows that could still
 * leave.  Only a node that outlives its input's windows took them from its store instead.
 */
const bool *
convert_choose_replayed(const ViewPlan *plan)
{
	int count = list_length(plan->nodes);
	bool *replayed = palloc0(count * sizeof(bool));
	ListCell *above;
	ListCell *below;

	foreach(above, plan->nodes)
		foreach(below, ((const PlanNode *) lfirst(above))->inputs)
		{
			const PlanNode *node = lfirst(above);
			const PlanNode *input = lfirst(below);

			replayed[input->number] =
				input->retraction != RETRACT_NEVER && (!input->sectioned || node->sectioned);
		}

	/* A Reader emits under the output's number, and so does the filter of output/replace.c. */
	replayed[count - 1] = true;
	return replayed;
}

/* Use the nodes' own old states, unless a replacement has given them new ids. */
static void
read_nodes(Dataflow *dataflow, Stage stage)
{
	ListCell *cell;

	foreach(cell, dataflow->plan->nodes)
	{
		const PlanNode *node = lfirst(cell);
		int id = dataflow->states[node->number];

		if (!format1_has_state(node) || id > LAST_FORMAT1_STATE)
			continue;
		for (size_t i = 0; i < lengthof(converters); i++)
			if (converters[i].kind == node->kind && converters[i].stages[stage] != NULL)
				reader_run(list_nth(dataflow->operators, node->number), 0, id,
						   converters[i].stages[stage]);
	}
}

/* A join's right input goes first, so that fewer left rows are emitted unmatched and taken back. */
static void
read_keepers(Dataflow *dataflow)
{
	const int *ids = format1_ids(dataflow->plan);
	ListCell *cell;

	foreach(cell, dataflow->plan->nodes)
	{
		const PlanNode *node = lfirst(cell);

		for (int input = list_length(node->inputs) - 1; input >= 0; input--)
		{
			Keeper keeper = format1_keeper(dataflow->plan, node, input);

			if (keeper != KEEPER_NONE)
				reader_run(list_nth(dataflow->operators, node->number), input,
						   ids[plan_input(node, input)->number] + 1,
						   keeper == KEEPER_JOURNAL ? push_journal : push_retained);
		}
	}
}

static void
add_context(void *arg)
{
	errcontext("converting the state that version 0.1 stored");
}

/*
 * Give a filled view's new operators its old state.  If the view has begun, Dataflow.replayed must
 * be from convert_choose_replayed().  If not, it has emitted nothing, and must not be flushed.
 */
void
convert_view(Driver *driver)
{
	Dataflow *dataflow = driver->dataflow;
	ErrorContextCallback context = {error_context_stack, add_context};

	Assert(driver->begun == (dataflow->replayed != NULL));
	ereport(LOG, errmsg("converting the state of continuous view \"%s\" from version 0.1",
						get_rel_name(dataflow->plan->view->table)));
	error_context_stack = &context;
	read_nodes(dataflow, BEFORE_REPLAY);
	if (driver->begun)
		dataflow_begin_replay(dataflow, true);
	read_nodes(dataflow, IN_REPLAY);
	read_keepers(dataflow);
	if (driver->begun)
		driver_end_replay(driver);
	read_nodes(dataflow, AFTER_REPLAY);
	error_context_stack = context.previous;
}

/* Call this in the transaction that first saves the view's state, whether converted or rebuilt. */
void
convert_delete_state(int64 view)
{
	tables_delete(TABLE_STATE, 1, &view, BTEqualStrategyNumber);
}
