/*
 * common.c
 *	  How much of two views' plans can be run once for both.
 *
 * Only operators that need no stored state can: a window, and groups that are rebuilt from
 * the window when it is replayed.  So each view can still be paused, dropped or
 * restored by itself.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "multiquery/common.h"
#include "plan/level.h"
#include "plan/looked_up.h"
#include "state/key.h"

/* Has the plan a window that might be shared?  If so, the window is its first node. */
bool
common_can_share(const ViewPlan *plan)
{
	const PlanNode *first = linitial(plan->nodes);
	const WindowNode *window = first->window;
	ListCell *cell;

	/* A lookup goes by the places that the view's own driver gives its events. */
	foreach(cell, plan->view->options.lookup_current ? NIL : plan->nodes)
		if (looked_up_by(lfirst(cell)))
			return false;
	return list_length(plan->windows) == 1 && plan->tables == NIL && first->kind == NODE_WINDOW &&
		   plan->view->options.every == 0 && window->freed_with == NULL &&
		   window_type(window->kind)->can_share != NULL &&
		   window_type(window->kind)->can_share(window);
}

/* Do they run as the same user, and treat time and errors alike? */
static bool
same_rules(const ViewDef *a, const ViewDef *b)
{
	return a->owner == b->owner && viewdef_appends(a) == viewdef_appends(b) &&
		   (a->output == OUTPUT_RSTREAM) == (b->output == OUTPUT_RSTREAM) &&
		   viewdef_corrects(a) == viewdef_corrects(b) &&
		   a->options.has_grace == b->options.has_grace &&
		   a->options.emit_final == b->options.emit_final &&
		   a->options.stop_on_error == b->options.stop_on_error && equal(a->settings, b->settings);
}

static bool
same_window(const WindowNode *a, const WindowNode *b)
{
	return window_same(a, b) && a->stream->by_arrival == b->stream->by_arrival &&
		   edition_equal(a->stream->edition, b->stream->edition) && a->implied == b->implied &&
		   a->panes == b->panes && a->deferred == b->deferred;
}

/*
 * A group shows the first key that it saw.  If equal keys can look different, two views may
 * show different ones, and sharing would change one of them.
 */
static bool
equal_means_identical(Form_pg_attribute column)
{
	return key_equality_is_identity(getBaseType(column->atttypid), column->attcollation);
}

/* Has a plan that can share its window any groups that it could share too? */
bool
common_has_groups(const ViewPlan *plan)
{
	const ProjectNode *project = list_nth(plan->nodes, 1);
	const AggregateNode *aggregate = list_length(plan->nodes) > 3 ? list_nth(plan->nodes, 2) : NULL;

	if (aggregate == NULL || project->node.kind != NODE_PROJECT || project->remembers ||
		aggregate->node.kind != NODE_AGGREGATE || aggregate->node.input != &project->node ||
		aggregate->node.sectioned || project->node.retraction == RETRACT_NEVER)
		return false;
	for (int i = 0; i < aggregate->nkeys; i++)
		if (!equal_means_identical(TupleDescAttr(aggregate->node.columns, i)))
			return false;
	return true;
}

static bool
same_groups(const ViewPlan *a, const ViewPlan *b)
{
	const ProjectNode *projects[] = {list_nth(a->nodes, 1), list_nth(b->nodes, 1)};
	const AggregateNode *aggregates[] = {list_nth(a->nodes, 2), list_nth(b->nodes, 2)};
	ListCell *left;
	ListCell *right;

	if (!equal(projects[0]->condition, projects[1]->condition) ||
		!equal(projects[0]->targets, projects[1]->targets) ||
		projects[0]->node.window->sample != projects[1]->node.window->sample ||
		aggregates[0]->nkeys != aggregates[1]->nkeys ||
		!equal(aggregates[0]->permanent, aggregates[1]->permanent) ||
		list_length(aggregates[0]->items) != list_length(aggregates[1]->items))
		return false;
	forboth(left, aggregates[0]->items, right, aggregates[1]->items)
	{
		const AggregateItem *one = lfirst(left);
		const AggregateItem *other = lfirst(right);

		if (!equal(one->plan.aggref, other->plan.aggref) ||
			one->first_argument != other->first_argument || one->filter != other->filter)
			return false;
	}
	return true;
}

/* How many nodes, from the first, two plans that can share have in common */
int
common_nodes(const ViewPlan *a, const ViewPlan *b)
{
	if (!same_window(linitial(a->windows), linitial(b->windows)) || !same_rules(a->view, b->view) ||
		a->grace != b->grace || memcmp(&a->clock, &b->clock, sizeof(ClockRules)) != 0 ||
		a->reads_wall_clock != b->reads_wall_clock)
		return 0;
	return common_has_groups(a) && common_has_groups(b) && same_groups(a, b) ? SHARED_GROUPS
																			 : SHARED_WINDOW;
}

static bool
mix_expression(Node *node, uint64 *hash)
{
	if (node == NULL)
		return false;
	*hash = key_mix(*hash, nodeTag(node));
	if (IsA(node, Const) && !((Const *) node)->constisnull)
		*hash = key_mix(*hash,
						datum_image_hash(((Const *) node)->constvalue, ((Const *) node)->constbyval,
										 ((Const *) node)->constlen));
	else if (IsA(node, Var))
		*hash = key_mix(*hash, ((Var *) node)->varattno);
	return expression_tree_walker(node, mix_expression, hash);
}

/* A hash that is the same for any two plans that have so many nodes in common */
uint64
common_hash(const ViewPlan *plan, int nodes)
{
	const WindowNode *window = linitial(plan->windows);
	const int64 traits[] = {nodes,		  plan->view->owner, window->stream->id,
							window->kind, window->size,		 window->slide};
	uint64 hash = key_mix_bytes(0, (const char *) traits, sizeof(traits));

	mix_expression((Node *) window->filter, &hash);
	if (nodes == SHARED_GROUPS)
	{
		mix_expression((Node *) ((const ProjectNode *) lsecond(plan->nodes))->condition, &hash);
		mix_expression((Node *) ((const ProjectNode *) lsecond(plan->nodes))->targets, &hash);
	}
	return hash;
}
