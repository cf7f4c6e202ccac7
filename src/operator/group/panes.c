/*
 * panes.c
 *	  An aggregate's partial results, for each pane of a [RANGE d SLIDE s].
 *
 * A pane is a stretch of time whose events all enter the window at one boundary and leave it at
 * another.  It is known by its end, which is its section.  Each group has a partial for each
 * pane in which it has events, and no rows.
 *
 * Merging all of a group's partials at each slide would cost as much as the window is
 * long.  So time is split at the multiples of d, and a window spans one split.  Each
 * partial remembers the merge of those between it and the split, and the group's value
 * is that of its oldest partial merged with that of its newest (van Herk's method).
 * A slide then costs three merges for each changed group, amortized.  The order of
 * the merges follows from the clock alone, and so does any rounding.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "operator/group/panes.h"
#include "plan/boundary.h"
#include "plan/nodetype.h"
#include "state/rows.h"

/* Follows the Group in the payload of "groups" */
typedef struct Series
{
	RowList ends;	   /* as times: those of its panes that are in the window */
	TimestampTz split; /* that their partials were merged towards */

	/* The partials that end within these bounds have valid merges. */
	TimestampTz merged_from;
	TimestampTz merged_through;
} Series;

/* Follows the Group in the payload of "partials" */
typedef struct Partial
{
	Group *merge; /* NULL if the partial is next to the split, and its own value will do */
} Partial;

struct Panes
{
	GroupShape *shape;
	const WindowNode *window;
	State *groups;
	State *partials;
	HeldShape *no_columns;
	TimestampTz boundary; /* that the window stands at */

	/* The ends of the first pane, and of the first after the boundary; TIME_MAX if there is none */
	bool knows_ends;
	TimestampTz first_end;
	TimestampTz first_ahead;
};

static Series *
series_in(const Panes *self, const void *payload)
{
	return (Series *) ((char *) payload + self->shape->size);
}

static Partial *
partial_in(const Panes *self, const void *payload)
{
	return (Partial *) ((char *) payload + self->shape->size);
}

static void
free_merge(const Panes *self, Partial *partial)
{
	if (partial->merge == NULL)
		return;
	group_methods.release(self->shape, partial->merge);
	pfree(partial->merge);
	partial->merge = NULL;
}

/*
 * A group's partial for a pane has changed, or is entering the window or leaving it.  Forget the
 * merges that include it: its own, and those further from the split.
 */
static void
note_change(Panes *self, const StateEntry *partial, TimestampTz end, bool stays)
{
	StateTable *table = state_table(self->groups, NO_SECTION, true);
	Series *series = series_in(
		self,
		state_payload(self->groups,
					  state_touch_row(table, state_keys(self->partials, partial), partial->nulls)));
	int64 index = rows_search(&series->ends, end);
	bool is_listed =
		index < rows_count(&series->ends) && rows_at(&series->ends, index)->time == end;

	if (end <= series->split)
		series->merged_from = Max(series->merged_from, end + 1);
	else
		series->merged_through = Min(series->merged_through, end - 1);
	if (stays && !is_listed)
		rows_insert(&series->ends, index,
					held_create(self->no_columns, NULL, NULL, end, table->context),
					self->no_columns, table);
	else if (!stays && is_listed)
		pfree(rows_take(&series->ends, index));
}

static StateTable *
table_of_pane(Panes *self, TimestampTz end)
{
	self->first_end = Min(self->first_end, end);
	if (end > self->boundary)
		self->first_ahead = Min(self->first_ahead, end);
	return state_table(self->partials, end, true);
}

/* Add rows to their panes.  slide.c has left out late events, and those that no window holds. */
void
panes_add(Panes *self, const Batch *batch)
{
	int ncolumns = self->shape->aggregate->node->input->columns->natts;
	Batch rows = {.values = palloc(ncolumns * sizeof(Datum *)),
				  .nulls = palloc(ncolumns * sizeof(bool *))};
	StateEntry *entries[BATCH_ROWS];

	Assert(batch->events != NULL);
	for (int first = 0, next = 0; first < batch->nrows; first = next)
	{
		TimestampTz start = batch->events[first]->at.time;
		TimestampTz end = range_pane_end(self->window, start);

		while (next < batch->nrows && batch->events[next]->at.time >= start &&
			   batch->events[next]->at.time < end)
			next++;
		batch_slice(batch, ncolumns, first, next - first, &rows);
		group_add(self->shape, table_of_pane(self, end), &rows, entries);
		for (int row = 0; end <= self->boundary && row < rows.nrows; row++)
			note_change(self, entries[row], end, true);
	}
}

/* A group's partial for a pane, and its table, for the caller to merge into */
Group *
panes_open_partial(Panes *self, TimestampTz end, const Datum *keys, const bool *nulls,
				   StateTable **table)
{
	StateEntry *entry = state_touch_row(*table = table_of_pane(self, end), keys, nulls);

	if (end <= self->boundary)
		note_change(self, entry, end, true);
	return state_payload(self->partials, entry);
}

static void
find_ends(Panes *self)
{
	if (self->knows_ends)
		return;
	state_first_section(self->partials, TIME_MIN, &self->first_end);
	state_first_section(self->partials, self->boundary + 1, &self->first_ahead);
	self->knows_ends = true;
}

/* The panes that end within two bounds enter the window, or leave it. */
static void
move_panes(Panes *self, TimestampTz from, TimestampTz through, bool enter)
{
	StateCursor cursor;

	for (state_open_scan(&cursor, self->partials, from, through);
		 operator_next(self->shape->aggregate, &cursor);)
		for (int i = 0; i < cursor.count; i++)
			note_change(self, cursor.entries[i], cursor.table->section, enter);
}

/* Move the window to the last boundary that the clock has reached. */
void
panes_slide(Panes *self, TimestampTz now)
{
	TimestampTz before = self->boundary;
	TimestampTz start;

	if ((self->boundary = boundary_floor(self->window, now)) == before)
		return;
	start = range_start(self->window, self->boundary);
	move_panes(self, TIME_MIN, Min(start, before), false);
	state_drop_tables(self->partials, start);
	move_panes(self, before + 1, self->boundary, true);
	self->knows_ends = false;
}

/* The next boundary at which a pane enters or leaves, or TIME_MAX */
TimestampTz
panes_due(Panes *self)
{
	TimestampTz entry;
	TimestampTz exit;

	find_ends(self);
	entry = self->first_ahead != TIME_MAX ? boundary_after(self->window, self->first_ahead - 1)
										  : TIME_MAX;
	exit = self->first_end <= self->boundary ? range_exit(self->window, self->first_end - 1)
											 : TIME_MAX;
	return Min(entry, exit);
}

/* A group's partial for the pane at an index of its series */
static StateEntry *
find_partial(const Panes *self, const StateEntry *group, int64 index, StateTable **table)
{
	const Series *series = series_in(self, state_payload(self->groups, group));
	StateEntry *entry;

	*table = state_table(self->partials, rows_at(&series->ends, index)->time, true);
	if ((entry = state_find(*table, state_keys(self->groups, group), group->nulls)) == NULL)
		bytes_corrupt();
	return entry;
}

static Group *
merged_value(const Panes *self, const StateEntry *entry)
{
	Group *own = state_payload(self->partials, entry);

	return partial_in(self, own)->merge != NULL ? partial_in(self, own)->merge : own;
}

/* Set a partial's merge, given that of its neighbour towards the split, or NULL if it has none. */
static Group *
merge_partial(const Panes *self, StateTable *table, StateEntry *entry, const Group *inner,
			  bool is_earlier)
{
	Group *own = state_payload(self->partials, entry);
	Partial *partial = partial_in(self, own);

	if (inner == NULL && partial->merge == NULL)
		return own;
	state_amend_entry(table, entry);
	free_merge(self, partial);
	if (inner == NULL)
		return own;
	partial->merge = MemoryContextAllocZero(table->context, self->shape->size);
	group_merge(self->shape, partial->merge, is_earlier ? own : inner, table->context);
	group_merge(self->shape, partial->merge, is_earlier ? inner : own, table->context);
	return partial->merge;
}

/*
 * Merge the partials from the one next to the split to the outermost on that side, by their
 * indexes.  If a merge raises an error, the merges already finished stay valid.
 */
static Group *
merge_side(const Panes *self, const StateEntry *group, int64 innermost, int64 outermost,
		   bool is_earlier)
{
	Series *series = series_in(self, state_payload(self->groups, group));
	int outwards = is_earlier ? -1 : 1;
	int64 valid =
		is_earlier ? Min(rows_search(&series->ends, series->merged_from), innermost + 1)
				   : Max(rows_search(&series->ends, series->merged_through + 1) - 1, innermost - 1);
	StateTable *table;
	Group *value = NULL;

	if (valid != innermost - outwards)
		value = merged_value(self, find_partial(self, group, valid, &table));
	while (valid != outermost)
	{
		StateEntry *entry = find_partial(self, group, valid += outwards, &table);

		CHECK_FOR_INTERRUPTS();
		value = merge_partial(self, table, entry, value, is_earlier);
		*(is_earlier ? &series->merged_from : &series->merged_through) = table->section;
	}
	return value;
}

/* A group's value over the window, or NULL if it has no pane there.  May raise an error. */
Group *
panes_merge(Panes *self, const StateEntry *group)
{
	Series *series = series_in(self, state_payload(self->groups, group));
	TimestampTz split = time_floor(self->boundary, self->window->size);
	int64 count = rows_count(&series->ends);
	int64 before;
	Group *earlier;
	Group *later;

	if (count == 0)
		return NULL;
	if (series->split != split)
	{
		series->split = series->merged_through = split;
		series->merged_from = split + 1;
	}
	before = rows_search(&series->ends, split + 1);
	earlier = before > 0 ? merge_side(self, group, before - 1, 0, true) : NULL;
	later = before < count ? merge_side(self, group, before, count - 1, false) : NULL;
	if (earlier == NULL || later == NULL)
		return earlier != NULL ? earlier : later;
	return group_combine(self->shape, earlier, later);
}

static void
release_series(void *owner, void *payload)
{
	rows_clear(&series_in(owner, payload)->ends);
	group_methods.release(((Panes *) owner)->shape, payload);
}

static void
encode_series(void *owner, void *payload, StringInfo out)
{
	const Panes *self = owner;
	Series *series = series_in(self, payload);

	group_methods.encode(self->shape, payload, out);
	rows_encode(&series->ends, self->no_columns, out);
	bytes_put_int(out, series->split);
	bytes_put_int(out, series->merged_from - series->split);
	bytes_put_int(out, series->merged_through - series->split);
}

static void
decode_series(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	const Panes *self = owner;
	Series *series = series_in(self, payload);

	group_methods.decode(self->shape, payload, in, table);
	rows_decode(&series->ends, self->no_columns, in, table);
	series->split = bytes_get_int(in);
	series->merged_from = series->split + bytes_get_int(in);
	series->merged_through = series->split + bytes_get_int(in);
}

static void
encode_partial(void *owner, void *payload, StringInfo out)
{
	const Panes *self = owner;
	Group *merge = partial_in(self, payload)->merge;

	group_methods.encode(self->shape, payload, out);
	if (merge != NULL)
		group_methods.encode(self->shape, merge, out);
}

static void
decode_partial(void *owner, void *payload, ByteReader *in, StateTable *table)
{
	const Panes *self = owner;

	group_methods.decode(self->shape, payload, in, table);
	if (!bytes_done(in))
		group_methods.decode(self->shape,
							 partial_in(self, payload)->merge =
								 MemoryContextAllocZero(table->context, self->shape->size),
							 in, table);
}

Panes *
panes_create(GroupShape *shape)
{
	static const PayloadMethods series_methods = {release_series, encode_series, decode_series};
	static const PayloadMethods partial_methods = {.encode = encode_partial,
												   .decode = decode_partial};
	Operator *aggregate = shape->aggregate;
	TupleDesc keys = node_partition_columns(aggregate->node);
	Panes *self = palloc0(sizeof(Panes));

	self->shape = shape;
	self->window = aggregate->node->window;
	self->boundary = boundary_floor(self->window, aggregate->dataflow->clock);
	self->no_columns = held_shape(CreateTemplateTupleDesc(0));
	self->groups = state_create(keys, MATCH_EQUAL, shape->size + (int) sizeof(Series),
								&series_methods, self, true);
	self->partials = state_create(keys, MATCH_EQUAL, shape->size + (int) sizeof(Partial),
								  &partial_methods, self, false);
	self->partials->keeps_past_sections = true;
	operator_keep(aggregate, self->groups, PART_GROUPS, NO_INPUT);
	operator_keep(aggregate, self->partials, PART_PANES, NO_INPUT);
	return self;
}

State *
panes_groups(const Panes *self)
{
	return self->groups;
}
