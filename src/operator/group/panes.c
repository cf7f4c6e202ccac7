/*
 * panes.c
 *	  An aggregate's partial results, for each pane of a [RANGE d SLIDE s].
 *
 * A pane is a stretch of time whose events all enter the window at one boundary and
 * leave it at another.  It is known by its end.  Each group has a durable partial for
 * each pane in which it has events, and no rows.
 *
 * Merging all of a group's partials at each slide would cost as much as the window is
 * long.  So time is split at the multiples of d, and a window spans one split.  Each
 * partial remembers the merge of those between it and the split, and the group's value
 * is that of its oldest partial merged with that of its newest (van Herk's method).
 * A slide then costs three merges for each changed group, amortized.  The order of
 * the merges follows from the clock alone, and so does any rounding.
 *
 * All but the partials' own values is rebuilt on loading.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "operator/group/panes.h"
#include "plan/boundary.h"

typedef struct Pane
{
	dlist_node node;
	TimestampTz end;
	dlist_head partials; /* in order of creation, which is that of the output */
} Pane;

/* The payload of "series": one group's partials */
typedef struct Series
{
	dlist_head partials; /* in order of time */
	TimestampTz split;	 /* that they were merged towards */
} Series;

/* Follows the Group in the payload of "partials", whose keys are the pane's end and the group's */
typedef struct Partial
{
	int64 serial; /* from 1, in order of creation */
	StateEntry *entry;
	StateEntry *series;
	TimestampTz end;
	dlist_node in_pane;
	dlist_node in_series;
	bool merged;  /* "merge" is valid; so is that of each partial nearer the split */
	Group *merge; /* NULL if the partial is next to the split, and its own value will do */
} Partial;

struct Panes
{
	GroupShape *shape;
	GroupShape input_shape; /* for a batch that has the pane as a further first column */
	const WindowNode *window;
	State *groups;
	StateTable *partials;
	StateTable *series;
	int64 last_serial;

	TimestampTz boundary; /* that the window stands at */
	dlist_head inside;	  /* Panes, in order of time */
	dlist_head ahead;	  /* those that end after the boundary */

	int ncolumns;
	Batch *input;
};

static Partial *
partial_in(const Panes *self, const void *payload)
{
	return (Partial *) ((char *) payload + self->shape->size);
}

static Group *
own_value(const Panes *self, const Partial *partial)
{
	return state_payload(self->partials->state, partial->entry);
}

static Series *
series_of(const Panes *self, const Partial *partial)
{
	return state_payload(self->series->state, partial->series);
}

static void
free_merge(const Panes *self, Partial *partial)
{
	if (partial->merge != NULL)
	{
		group_methods.release(self->shape, partial->merge);
		pfree(partial->merge);
	}
	partial->merge = NULL;
	partial->merged = false;
}

/* The next partial on the same side of the split, going towards that or away from it; or NULL */
static Partial *
neighbour(const Panes *self, const Partial *partial, bool inwards)
{
	const Series *series = series_of(self, partial);
	bool before = partial->end <= series->split;
	dlist_node *node = before == inwards ? partial->in_series.next : partial->in_series.prev;
	Partial *other;

	if (node == &series->partials.head)
		return NULL;
	other = dlist_container(Partial, in_series, node);
	return (other->end <= series->split) == before ? other : NULL;
}

/*
 * A partial has changed, or is coming or going.  Forget the merges that include it: its own,
 * and those further from the split.
 */
static void
note_change(const Panes *self, Partial *partial)
{
	do
		free_merge(self, partial);
	while ((partial = neighbour(self, partial, false)) != NULL && partial->merged);
}

static void
touch_group(const Panes *self, const Partial *partial)
{
	state_touch_row(state_table(self->groups, NO_SECTION, true),
					state_keys(self->partials->state, partial->entry) + 1,
					partial->entry->nulls + 1);
}

/* New panes and partials are mostly the latest, so these two search from the end. */
static Pane *
find_pane(Panes *self, TimestampTz end)
{
	dlist_head *list = end <= self->boundary ? &self->inside : &self->ahead;
	dlist_node *after = list->head.prev;
	Pane *pane;

	while (after != &list->head && dlist_container(Pane, node, after)->end > end)
		after = after->prev;
	if (after != &list->head && dlist_container(Pane, node, after)->end == end)
		return dlist_container(Pane, node, after);

	pane = MemoryContextAlloc(self->partials->context, sizeof(Pane));
	pane->end = end;
	dlist_init(&pane->partials);
	dlist_insert_after(after, &pane->node);
	return pane;
}

static void
link_partial(Panes *self, StateEntry *entry)
{
	Partial *partial = partial_in(self, state_payload(self->partials->state, entry));
	const Datum *keys = state_keys(self->partials->state, entry);
	dlist_head *list;
	dlist_node *after;

	partial->entry = entry;
	partial->end = DatumGetTimestampTz(keys[0]);
	partial->series = state_touch_row(self->series, keys + 1, entry->nulls + 1);
	dlist_push_tail(&find_pane(self, partial->end)->partials, &partial->in_pane);

	list = &series_of(self, partial)->partials;
	if (dlist_is_empty(list))
		dlist_init(list);
	after = list->head.prev;
	while (after != &list->head && dlist_container(Partial, in_series, after)->end > partial->end)
		after = after->prev;
	dlist_insert_after(after, &partial->in_series);
}

/* Add rows to their panes.  slide.c has left out late events, and those that no window holds. */
void
panes_add(Panes *self, const Batch *batch)
{
	StateEntry *entries[BATCH_ROWS];
	TimestampTz start = TIME_MAX;
	TimestampTz end = TIME_MIN;
	Batch input = *batch;

	Assert(batch->events != NULL);
	input.values = self->input->values;
	input.nulls = self->input->nulls;
	memcpy(input.values + 1, batch->values, self->ncolumns * sizeof(Datum *));
	memcpy(input.nulls + 1, batch->nulls, self->ncolumns * sizeof(bool *));
	for (int row = 0; row < batch->nrows; row++)
	{
		TimestampTz time = batch->events[row]->at.time;

		if (time < start || time >= end)
			end = range_pane_end(self->window, start = time);
		input.values[0][row] = TimestampTzGetDatum(end);
		input.nulls[0][row] = false;
	}
	group_add(&self->input_shape, self->partials, &input, entries);

	for (int row = 0; row < batch->nrows; row++)
	{
		Partial *partial = partial_in(self, state_payload(self->partials->state, entries[row]));

		if (partial->serial == 0)
		{
			partial->serial = ++self->last_serial;
			link_partial(self, entries[row]);
		}
		if (partial->end <= self->boundary)
		{
			note_change(self, partial);
			touch_group(self, partial);
		}
	}
}

static void
drop_pane(Panes *self, Pane *pane, bool was_inside)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &pane->partials)
	{
		Partial *partial = dlist_container(Partial, in_pane, iter.cur);

		if (was_inside)
			touch_group(self, partial);
		note_change(self, partial);
		dlist_delete(&partial->in_series);
		if (dlist_is_empty(&series_of(self, partial)->partials))
			state_remove(self->series, partial->series);
		state_remove(self->partials, partial->entry);
	}
	pfree(pane);
}

/* The first pane of a list, or NULL */
static Pane *
first_pane(dlist_head *list)
{
	return dlist_is_empty(list) ? NULL : dlist_head_element(Pane, node, list);
}

/* Remove and return the first pane of a list, if it ends by a time. */
static Pane *
take_pane(dlist_head *list, TimestampTz through)
{
	Pane *pane = first_pane(list);

	if (pane == NULL || pane->end > through)
		return NULL;
	CHECK_FOR_INTERRUPTS();
	dlist_delete(&pane->node);
	return pane;
}

/* Move the window to the last boundary that the clock has reached. */
void
panes_slide(Panes *self, TimestampTz now)
{
	TimestampTz start;
	dlist_iter iter;
	Pane *pane;

	self->boundary = boundary_floor(self->window, now);
	start = range_start(self->window, self->boundary);
	while ((pane = take_pane(&self->inside, start)) != NULL)
		drop_pane(self, pane, true);
	while ((pane = take_pane(&self->ahead, start)) != NULL)
		drop_pane(self, pane, false);
	while ((pane = take_pane(&self->ahead, self->boundary)) != NULL)
	{
		dlist_push_tail(&self->inside, &pane->node);
		dlist_foreach(iter, &pane->partials)
			touch_group(self, dlist_container(Partial, in_pane, iter.cur));
	}
}

/* The next boundary at which a pane enters or leaves, or TIME_MAX */
TimestampTz
panes_due(Panes *self)
{
	const Pane *entering = first_pane(&self->ahead);
	const Pane *leaving = first_pane(&self->inside);
	TimestampTz entry =
		entering != NULL ? boundary_after(self->window, entering->end - 1) : TIME_MAX;
	TimestampTz exit = leaving != NULL ? range_exit(self->window, leaving->end - 1) : TIME_MAX;

	return Min(entry, exit);
}

static Group *
merged_value(const Panes *self, const Partial *partial)
{
	return partial->merge != NULL ? partial->merge : own_value(self, partial);
}

/*
 * Merge a partial with all those between it and the split.  If a merge raises an error, the
 * merges already finished stay valid.
 */
static Group *
merge_to_split(const Panes *self, Partial *outermost)
{
	MemoryContext context = self->partials->context;
	bool before = outermost->end <= series_of(self, outermost)->split;
	Partial *partial = outermost;
	Partial *inner;

	while (!partial->merged && (inner = neighbour(self, partial, true)) != NULL)
		partial = inner;
	if (!partial->merged)
		free_merge(self, partial);
	partial->merged = true;

	while (partial != outermost)
	{
		const Group *rest = merged_value(self, partial);

		CHECK_FOR_INTERRUPTS();
		partial = neighbour(self, partial, false);
		free_merge(self, partial);
		partial->merge = MemoryContextAllocZero(context, self->shape->size);
		group_merge(self->shape, partial->merge, before ? own_value(self, partial) : rest, context);
		group_merge(self->shape, partial->merge, before ? rest : own_value(self, partial), context);
		partial->merged = true;
	}
	return merged_value(self, outermost);
}

/* A group's value over the window, or NULL if it has no pane there.  May raise an error. */
Group *
panes_merge(Panes *self, const StateEntry *group)
{
	StateEntry *entry = state_find(self->series, state_keys(self->groups, group), group->nulls);
	TimestampTz split = time_floor(self->boundary, self->window->size);
	Series *series;
	Partial *oldest;
	Partial *newest;
	dlist_iter iter;
	const Group *earlier;

	if (entry == NULL)
		return NULL;
	series = state_payload(self->series->state, entry);
	oldest = dlist_head_element(Partial, in_series, &series->partials);
	newest = dlist_tail_element(Partial, in_series, &series->partials);
	if (oldest->end > self->boundary)
		return NULL;
	while (newest->end > self->boundary)
		newest = dlist_container(Partial, in_series, newest->in_series.prev);

	if (series->split != split)
		dlist_foreach(iter, &series->partials)
			free_merge(self, dlist_container(Partial, in_series, iter.cur));
	series->split = split;
	if (newest->end <= split)
		return merge_to_split(self, oldest);
	if (oldest->end > split)
		return merge_to_split(self, newest);

	earlier = merge_to_split(self, oldest);
	return group_combine(self->shape, earlier, merge_to_split(self, newest));
}

static void
release_partial(void *owner, void *payload)
{
	free_merge(owner, partial_in(owner, payload));
	group_methods.release(((Panes *) owner)->shape, payload);
}

static void
encode_partial(void *owner, const void *payload, StringInfo out)
{
	bytes_put_uint(out, partial_in(owner, payload)->serial);
	group_methods.encode(((Panes *) owner)->shape, payload, out);
}

static void
decode_partial(void *owner, void *payload, ByteReader *in, MemoryContext context)
{
	partial_in(owner, payload)->serial = (int64) bytes_get_uint(in);
	group_methods.decode(((Panes *) owner)->shape, payload, in, context);
}

static const PayloadMethods partial_methods = {release_partial, encode_partial, decode_partial};

static int
by_pane_and_serial(const void *left, const void *right, void *arg)
{
	const Panes *self = arg;
	const State *state = self->partials->state;
	const StateEntry *a = *(StateEntry *const *) left;
	const StateEntry *b = *(StateEntry *const *) right;
	int64 order =
		DatumGetTimestampTz(state_keys(state, a)[0]) - DatumGetTimestampTz(state_keys(state, b)[0]);

	if (order == 0)
		order = partial_in(self, state_payload(state, a))->serial -
				partial_in(self, state_payload(state, b))->serial;
	return (order > 0) - (order < 0);
}

static void
link_loaded(Panes *self)
{
	int64 count = self->partials->count;
	StateEntry **entries = MemoryContextAllocHuge(CurrentMemoryContext, count * sizeof(*entries));
	MemoryContext caller = MemoryContextSwitchTo(self->shape->aggregate->scratch);
	StateScan scan = {self->partials};

	for (int64 i = 0; i < count; i++)
		entries[i] = state_scan_next(&scan);
	qsort_interruptible(entries, count, sizeof(*entries), by_pane_and_serial, self);
	for (int64 i = 0; i < count; i++)
	{
		const Partial *partial = partial_in(self, state_payload(self->partials->state, entries[i]));

		link_partial(self, entries[i]);
		self->last_serial = Max(self->last_serial, partial->serial);
	}
	panes_slide(self, self->shape->aggregate->dataflow->clock);
	MemoryContextSwitchTo(caller);
	pfree(entries);
}

static void
prepare_input(Panes *self)
{
	const GroupShape *shape = self->shape;

	self->ncolumns = shape->aggregate->node->input->columns->natts;
	self->input = batch_create(1 + self->ncolumns, bms_make_singleton(0));
	self->input_shape = *shape;
	self->input_shape.items = palloc(shape->count * sizeof(AggregateItem *));
	for (int i = 0; i < shape->count; i++)
	{
		AggregateItem *item = palloc(sizeof(AggregateItem));

		*item = *shape->items[i];
		item->first_argument += item->first_argument >= 0;
		item->filter += item->filter >= 0;
		self->input_shape.items[i] = item;
	}
}

Panes *
panes_create(GroupShape *shape, State *groups)
{
	Panes *self = palloc0(sizeof(Panes));
	TupleDesc keys = CreateTemplateTupleDesc(1 + groups->nkeys);
	State *partials;

	self->shape = shape;
	self->window = shape->aggregate->node->window;
	self->groups = groups;
	self->boundary = TIME_MIN;
	dlist_init(&self->inside);
	dlist_init(&self->ahead);
	prepare_input(self);

	TupleDescInitEntry(keys, 1, "pane", TIMESTAMPTZOID, -1, 0);
	for (AttrNumber key = 1; key <= groups->nkeys; key++)
		TupleDescCopyEntry(keys, key + 1, groups->key_columns, key);
	partials = state_create(keys, MATCH_EQUAL, shape->size + (int) sizeof(Partial),
							&partial_methods, self, false);
	operator_make_durable(shape->aggregate, partials, PART_PANES);
	self->partials = state_table(partials, NO_SECTION, true);
	self->series = state_table(
		state_create(groups->key_columns, MATCH_EQUAL, sizeof(Series), NULL, NULL, false),
		NO_SECTION, true);
	link_loaded(self);
	return self;
}
