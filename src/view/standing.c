/*
 * standing.c
 *	  Reading where a view stands in the order, when its definition is replaced.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "storage/inputs.h"
#include "view/standing.h"

static TimestampTz first_waiting(int64 view, TimestampTz done, List *sources);

/* Note the sources that the view reads now, and how many events of each it has never seen. */
static void
list_old_sources(const Redefinition *change, Standing *standing)
{
	Replacement *replacement = &standing->replacement;
	List *inputs = inputs_of_view(change->entry.id, SnapshotSelf);
	ListCell *input;
	ListCell *cell;

	replacement->nsources = 0;
	replacement->sources = palloc(list_length(inputs) * sizeof(OldSource));
	foreach(input, inputs)
	{
		OldSource source = {((const Input *) lfirst(input))->source, 0};

		if (((const Input *) lfirst(input))->column_id != 0)
			continue;
		foreach(cell, change->before->windows)
			if (((const WindowNode *) lfirst(cell))->stream->id == source.id)
				source.first_event = progress_number(&standing->progress.marks,
													 foreach_current_index(cell) * WINDOW_MARKS, 0);
		replacement->sources[replacement->nsources++] = source;
	}
}

Standing *
standing_read(const Redefinition *change)
{
	Standing *standing = palloc0(sizeof(Standing));
	const ViewPlan *plan = change->before;
	Progress shared = {CurrentMemoryContext, .position = TIME_MIN};

	/*
	 * A running view may have skipped further than it has recorded.  Read the shared position
	 * first: if the view fell behind before that was written, its own progress will say so.
	 */
	if (list_length(plan->windows) == 1 && plan->tables == NIL)
		progress_read(
			progress_shared_id(((const WindowNode *) linitial(plan->windows))->stream->id),
			SnapshotSelf, &shared);
	standing->progress.context = CurrentMemoryContext;
	progress_read(change->entry.id, SnapshotSelf, &standing->progress);
	standing->replacement = replacement_read(change->entry.id, SnapshotSelf);
	standing->rebuilding = standing->replacement.method == REPLACE_REBUILD;
	standing->is_new = !standing->progress.filled && !standing->rebuilding;
	if (standing->rebuilding)
		return standing;
	standing->replacement.position =
		standing->progress.behind || change->entry.paused ? TIME_MIN : shared.position;
	standing->replacement.clock =
		change->before->clock.ordered ? standing->progress.clock : TIME_MAX;
	list_old_sources(change, standing);
	return standing;
}

/* The followed tables of which the new query reads a column that the old one does not */
List *
standing_widened_tables(const Redefinition *change)
{
	List *inputs = inputs_of_view(change->entry.id, SnapshotSelf);
	List *tables = NIL;
	Registration source;
	ListCell *cell;

	foreach(cell, change->after->tables)
	{
		const TableNode *node = lfirst(cell);
		bool known = registry_find(node->relid, &source);

		for (int i = 0; i < node->node.columns->natts && (!known || source.kind == KIND_TABLE); i++)
			if (!known ||
				inputs_find(inputs, source.id,
							NameStr(TupleDescAttr(node->node.columns, i)->attname)) == NULL)
				tables = list_append_unique_oid(tables, node->relid);
	}
	list_sort(tables, list_oid_cmp);
	return tables;
}

/* The first arrival after a time that is in a source's log, or that its producer may yet log */
static TimestampTz
first_in_source(int64 id, TimestampTz after)
{
	TimestampTz first = TIME_MAX;
	List *sources = NIL;
	Registration source;
	LogTransaction next;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, inputs_of_view(id, SnapshotSelf))
		if (((const Input *) lfirst(cell))->column_id == 0)
			sources = lappend(sources, &((Input *) lfirst(cell))->source);
	if (registry_find_id(id, SnapshotSelf, &source) && registration_is_view(&source))
		first = replacement_read(id, SnapshotSelf).method == REPLACE_REBUILD
					? TIME_MIN
					: first_waiting(id, TIME_MIN, sources);
	return cut_first_after(id, SnapshotSelf, after, &next) ? Min(first, next.arrival) : first;
}

/*
 * The first arrival at which a view has work.  The view has taken at least all that arrived
 * by "done".  "sources" points to the ids of the sources to consider.
 */
static TimestampTz
first_waiting(int64 view, TimestampTz done, List *sources)
{
	Progress progress = {CurrentMemoryContext};
	TimestampTz first;
	ListCell *cell;

	progress_read(view, SnapshotSelf, &progress);
	done = Max(done, progress.position);
	first = progress.due;
	foreach(cell, sources)
	{
		TimestampTz next = first_in_source(*(int64 *) lfirst(cell), done);

		first = Min(first, next);
	}
	return Max(first, done + 1);
}

/*
 * The arrival of the first thing that the old plan had yet to take, or TIME_MAX.
 * If the view is given, only the sources that it still has count.
 */
TimestampTz
standing_first_waiting(const Replacement *replacement, const View *view)
{
	List *sources = NIL;

	for (int i = 0; i < replacement->nsources; i++)
		if (view == NULL || find_by_id(view->sources, replacement->sources[i].id) != NULL)
			sources = lappend(sources, &replacement->sources[i].id);
	return first_waiting(replacement->view, replacement->position, sources);
}
