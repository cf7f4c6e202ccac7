/*
 * accumulator.h
 *	  The ways of keeping one aggregate's value for one group.
 *
 * Each kind owns a fixed number of bytes in the group, which start as zeros.
 * What they point to is allocated in the context passed in, or in that of the table; the
 * current context is for garbage and results.
 */
#ifndef STREAM_AGGREGATE_ACCUMULATOR_H
#define STREAM_AGGREGATE_ACCUMULATOR_H

#include "nodes/primnodes.h"

#include "log/event.h"
#include "state/state.h"

/* How rows leave a relation */
typedef enum Retraction
{
	RETRACT_NEVER,
	RETRACT_OLDEST_FIRST, /* in order of Position */
	RETRACT_ANY
} Retraction;

/* Rows for an accumulator to take in, or to give up if their weight is -1 */
typedef struct AccumulatorInput
{
	int nrows;
	char *const *groups;
	const int32 *weights; /* 0: the row has been rejected */
	Event *const *events; /* NULL unless they can serve to tell the rows apart */
	Datum *const *values; /* the arguments, by column */
	bool *const *nulls;
	const Datum *filter; /* never NULL-valued; NULL without FILTER */
	StateTable *table;	 /* that has the groups */
} AccumulatorInput;

typedef struct Accumulator Accumulator;

typedef struct AccumulatorKind
{
	uint8 tag; /* names it in stored state */
	int size;
	bool needs_filter;	/* unless set, a filtered row's arguments are NULL instead */
	bool ignores_order; /* of its rows, and their events */
	bool result_can_fail;
	bool result_is_costly; /* it calls the aggregate's functions, or may fetch */
	void (*prepare)(Accumulator *acc);

	/* Either add, which cannot fail on account of a row, or stage and commit. */
	void (*add)(Accumulator *acc, const AccumulatorInput *input);
	void (*stage)(Accumulator *acc, const AccumulatorInput *input, int row);
	void (*commit)(Accumulator *acc, const AccumulatorInput *input, int row);

	Datum (*result)(Accumulator *acc, void *state, bool *isnull);
	void (*release)(Accumulator *acc, void *state);

	void (*encode)(Accumulator *acc, void *state, StringInfo out);
	void (*decode)(Accumulator *acc, void *state, ByteReader *in, StateTable *table);

	/*
	 * Where rows never leave: merge another state in; or for a kind that keeps them, take its
	 * inputs.
	 */
	void (*merge)(Accumulator *acc, void *state, const void *later, MemoryContext context);
	void (*absorb)(Accumulator *acc, void *state, void *other, StateTable *table);
} AccumulatorKind;

/* What is to be computed, and how: the part that belongs to the plan */
typedef struct AccumulatorPlan
{
	const AccumulatorKind *kind;
	Aggref *aggref;
	Retraction retraction;
	Oid type;		 /* of the first argument */
	bool average;	 /* avg rather than sum */
	bool minimum;	 /* min rather than max */
	bool distinct;	 /* the operator must pass it each value only once */
	bool mergeable;	 /* partial results can be merged */
	bool recomputed; /* each change costs as much as the whole group */
} AccumulatorPlan;

struct Accumulator
{
	AccumulatorPlan plan;
	int offset; /* of its state within a group */
	void *private;
};

extern AccumulatorPlan accumulator_choose(Aggref *aggref, Retraction retraction);
extern AccumulatorPlan accumulator_choose_merging(Aggref *aggref);
extern Datum accumulator_read_integer_sum(ByteReader *in);

extern const AccumulatorKind count_accumulator;
extern const AccumulatorKind integer_accumulator;
extern const AccumulatorKind bigint_accumulator;
extern const AccumulatorKind float_accumulator;
extern const AccumulatorKind exact_float_accumulator;
extern const AccumulatorKind numeric_accumulator;
extern const AccumulatorKind extreme_accumulator;
extern const AccumulatorKind sliding_extreme_accumulator;
extern const AccumulatorKind running_accumulator;
extern const AccumulatorKind tree_accumulator;
extern const AccumulatorKind sorted_accumulator;

/* Does its state grow with its rows? */
static inline bool
accumulator_keeps_inputs(const AccumulatorPlan *plan)
{
	return plan->distinct || plan->kind == &tree_accumulator || plan->kind == &sorted_accumulator;
}

/* Loop over the rows that count and whose first argument is not NULL. */
#define foreach_argument(row, input) \
	for (int row = 0; row < (input)->nrows; row++) \
		if ((input)->weights[row] != 0 && !(input)->nulls[0][row])

static inline void *
accumulator_state(const Accumulator *acc, const AccumulatorInput *input, int row)
{
	return input->groups[row] + acc->offset;
}

#endif
