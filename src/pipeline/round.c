/*
 * round.c
 *	  One round of a database's work: a cut, a step of each pipeline, retention.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/ready.h"
#include "log/order.h"
#include "pipeline/pipeline.h"
#include "pipeline/quarantine.h"
#include "pipeline/round.h"
#include "wakeup/wakeup.h"

static Graph graph;
static Oid known_extension; /* whose registry the graph follows */
static int64 convicted;		/* a view that has been crashing the worker */

void
round_init(void)
{
	convicted = quarantine_start("views");
}

static void
follow_registry(void)
{
	known_extension = tables_extension();
	graph_follow_registry(&graph);
	if (convicted != 0 && graph_find(graph.views, convicted) != NULL)
		view_stop(graph_find(graph.views, convicted),
				  "the worker process died while running this view");
}

/* When the wall clock will next move a view */
static TimestampTz
first_due(void)
{
	TimestampTz due = TIME_MAX;
	ListCell *cell;

	foreach(cell, graph.views)
		if (view_is_active(lfirst(cell)) && !((View *) lfirst(cell))->progress.behind)
			due = Min(due, ((View *) lfirst(cell))->progress.due);
	return due;
}

/* Returns whether the registry was read. */
static bool
make_cut(RoundResult *result)
{
	CutResult cut = order_make_cut(GetActiveSnapshot(), first_due());
	bool definitions_changed = tables_extension() != known_extension;
	TimestampTz now = GetCurrentTimestamp();
	bool step_follows = false;
	ListCell *cell;

	result->head = cut.head;
	result->transactions = cut.transactions;
	foreach(cell, cut.moved)
		definitions_changed |=
			graph_find(graph.sources, ((MovedSource *) lfirst(cell))->source) == NULL;
	if (definitions_changed)
		follow_registry();

	foreach(cell, cut.moved)
	{
		const MovedSource *moved = lfirst(cell);
		Source *source = graph_find(graph.sources, moved->source);
		LogTotals before;

		if (source == NULL)
			continue;
		before = source->totals;
		source->totals = moved->totals;
		idle_note_move(source, &before);
		source->trim_at = Min(source->trim_at, cut.head + USECS_PER_SEC);
	}

	foreach(cell, graph.sources)
		idle_apply(lfirst(cell), now);

	/* A step's commit flushes the WAL before it, so one flush does for both. */
	foreach(cell, graph.views)
		step_follows |= view_can_run(lfirst(cell)) && view_has_work(lfirst(cell), cut.head);
	if (step_follows && convicted == 0)
		set_config_option("synchronous_commit", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
						  true, 0, false);
	return definitions_changed;
}

static void
tidy_up(bool definitions_changed)
{
	TimestampTz now = GetCurrentTimestamp();
	bool due = definitions_changed;
	bool places_moved = wakeup_take_places_moved();
	ListCell *cell;

	foreach(cell, graph.sources)
	{
		Source *source = lfirst(cell);

		if (places_moved && source->has_places)
			source->trim_at = Min(source->trim_at, now + USECS_PER_SEC);
		due |= source->trim_at <= now;
	}
	if (!due || !transaction_begin())
		return;
	if (definitions_changed)
		retention_remove_orphans();
	foreach(cell, graph.sources)
		if (((Source *) lfirst(cell))->trim_at <= now)
			retention_apply(lfirst(cell));
	transaction_commit();
}

static void
survey(RoundResult *result)
{
	ListCell *cell;

	result->has_streams = graph.sources != NIL;
	result->nviews = list_length(graph.views);
	result->complete = result->head;
	result->next = first_due();
	foreach(cell, graph.sources)
	{
		TimestampTz punctuation = idle_due(lfirst(cell));

		result->next = Min(result->next, ((Source *) lfirst(cell))->trim_at);
		result->next = Min(result->next, punctuation);
	}
	foreach(cell, graph.views)
	{
		const View *view = lfirst(cell);
		const View *other = view_waits_for(view, NIL);

		/* It has yet to be recorded as waiting. */
		if (other != NULL && view_is_active(view) && !view->progress.behind)
			result->next = result->complete = TIME_MIN;
		if (!view_can_run(view) || !view_has_work(view, result->head))
			continue;
		if (other == NULL)
			result->next = Min(result->next, view->retry_at);
		result->complete =
			Min(result->complete, view->progress.behind ? TIME_MIN : view->progress.position);
	}
}

RoundResult
round_run(void)
{
	RoundResult result = {.next = TIME_MAX};
	bool definitions_changed;
	ListCell *cell;

	if (!transaction_begin())
		return result;
	if (!ready_is_set())
	{
		transaction_commit();
		return result;
	}
	definitions_changed = make_cut(&result);
	transaction_commit();
	if (convicted != 0)
		quarantine_acquit(convicted);
	convicted = 0;

	handover_to_triggers(&graph, result.head, definitions_changed);
	foreach(cell, graph.pipelines)
		pipeline_run(lfirst(cell), result.head);
	handover_to_triggers(&graph, result.head, false);
	tidy_up(definitions_changed);
	survey(&result);
	return result;
}
