/*
 * lookup_input.h
 *	  The part of a lookup that has to do with the order: see lookup/README.md.
 */
#ifndef STREAM_DATAFLOW_LOOKUP_INPUT_H
#define STREAM_DATAFLOW_LOOKUP_INPUT_H

#include "dataflow/window.h"
#include "lookup/misses.h"
#include "lookup/past.h"

/* What a LookupInput knows for one snapshot of one step, in TopTransactionContext */
typedef struct LookupStep
{
	uint64 step;	/* Dataflow.step */
	uint64 number;	/* differs for every LookupStep */
	Query *query;	/* the lookup's, rewritten */
	Past *past;		/* NULL if the tables are read as they are */
	bool planned;	/* is the next field set? */
	MissPlan *miss; /* NULL if no event can miss */

	/* For finding the arrival of an event that has a time of its own */
	int64 first_fresh; /* the events from this ordinal on follow Past.last_change; or -1 */
	Shelf *transactions;
	TimestampTz read_to;
	int64 next_event; /* the ordinal after those of "transactions" */
} LookupStep;

typedef struct LookupInput
{
	Operator base;
	Window *window;	  /* if its rows come straight from events, and so have their places */
	State *unmatched; /* the events that wait for a row; NULL if none can */
	Sorter *woken;	  /* those of them that the transaction in hand may have brought a row for */
	LookupStep now;

	/* The ordinals of the last events that had a result and that missed, or -1 */
	int64 last_matched;
	int64 last_missed;
} LookupInput;

/* lookup_input.c, for the operator */
extern bool lookup_input_is_exact(const Dataflow *dataflow, const PlanNode *node);
extern void lookup_input_init(LookupInput *self);
extern LookupStep *lookup_input_step(LookupInput *self);
extern const MissPlan *lookup_input_misses(LookupInput *self);
extern TimestampTz lookup_input_arrival(LookupInput *self, const Event *event);
extern bool lookup_input_is_fresh(LookupInput *self, const Event *event);

/* and for the driver */
extern List *lookup_inputs_open(const Dataflow *dataflow);
extern bool lookup_inputs_need_flush(const Dataflow *dataflow);
extern TimestampTz lookup_inputs_horizon(const Dataflow *dataflow, int64 source, bool is_table);
extern int64 lookup_inputs_build_time(const Dataflow *dataflow);

/* unmatched.c */
extern void unmatched_create(LookupInput *self);
extern void unmatched_add(LookupInput *self, const Event *event, const uint32 *hashes);
extern void unmatched_note_result(LookupInput *self, const Event *event);
extern void unmatched_give_up(Operator *base, TimestampTz now);
extern TimestampTz unmatched_due(Operator *base);
extern TimestampTz unmatched_oldest(const LookupInput *self);
extern bool unmatched_wake(const Dataflow *dataflow, List *log_inputs);
extern void unmatched_retry(const Dataflow *dataflow);

/* The arrival of an event, if that takes no reading; otherwise TIME_MIN */
static inline TimestampTz
lookup_input_known_arrival(const LookupInput *self, const Event *event)
{
	const Window *window = self->window;
	const LogTransaction *current = window->log_input.current;

	if (window->methods == NULL || !streamdef_has_event_time(window->plan->stream))
		return event->at.time;
	return current != NULL && event->at.ordinal >= current->first_event ? current->arrival
																		: TIME_MIN;
}

/* Is it plain that two events are from one transaction? */
static inline bool
lookup_input_came_together(const LookupInput *self, const Event *one, const Event *other)
{
	TimestampTz arrival = lookup_input_known_arrival(self, one);

	return arrival != TIME_MIN && arrival == lookup_input_known_arrival(self, other);
}

#endif
