/*
 * format1.h
 *	  What the files of this folder share.
 */
#ifndef STREAM_CONVERT_FORMAT1_H
#define STREAM_CONVERT_FORMAT1_H

#include "aggregate/accumulator.h"
#include "convert/convert.h"

/* stream_catalog.state.operator is a state's id times this, plus the number of a part. */
#define FORMAT1_PARTS 10000

/* A node that 0.1 put between a node and its input, to store the input's rows */
typedef enum Keeper
{
	KEEPER_NONE,
	KEEPER_JOURNAL, /* rows that never leave */
	KEEPER_RETAIN	/* rows that can, from windows that the node above outlives */
} Keeper;

typedef struct Reader Reader;

/* Starts in the Reader's own memory context */
typedef void (*ReaderMethod)(Reader *self);

/*
 * An operator outside the plan, which reads one old state.  What it emits is pushed to an input of
 * its target.  The view's own operators are not busy meanwhile, so each operator_make_room() and
 * operator_next() on the Reader may evict any of their entries.
 */
struct Reader
{
	Operator base;
	Operator *target; /* whose state this is to be */
	int id;			  /* of the old state */
	ReaderMethod method;
};

/* Reads an old payload into a new one, which is zeros unless the record is an amendment */
typedef void (*PayloadReader)(void *arg, void *payload, ByteReader *in, StateTable *table);

/* Moves past an old payload */
typedef void (*PayloadSkipper)(void *arg, ByteReader *in);

typedef void (*ChunkVisitor)(void *arg, TimestampTz section, ByteReader in);

/* plan.c */
extern Keeper format1_keeper(const ViewPlan *plan, const PlanNode *node, int input);
extern bool format1_has_state(const PlanNode *node);
extern int *format1_ids(const ViewPlan *plan);

/* reader.c */
extern void reader_run(Operator *target, int input, int id, ReaderMethod method);
extern void reader_visit_chunks(Reader *self, int part, ChunkVisitor visit, void *arg);
extern void reader_import(Reader *self, int part, PayloadReader read, void *arg);
extern void reader_import_panes(Reader *self, int part, PayloadReader read, void *arg);
extern State *reader_stage(Reader *self, int part, TupleDesc keys, KeyMatch match,
						   PayloadSkipper skip, void *arg);
extern ByteReader reader_staged(const State *state, const StateEntry *entry);
extern void reader_open_scan(Reader *self, StateCursor *cursor, State *state);

/* accumulators.c */
extern RowCodec *format1_input_codec(const Accumulator *acc);
extern void format1_read_accumulator(Accumulator *acc, const RowCodec *inputs, char *group,
									 ByteReader *in, StateTable *table);

/* groups.c */
extern void import_aggregate(Reader *self);
extern void import_sessions(Reader *self);

/* queues.c */
extern void import_timejoin(Reader *self);
extern void import_over(Reader *self);
extern void import_pattern(Reader *self);

/* journal.c */
extern void push_journal(Reader *self);

/* rows.c */
extern void import_counts(Reader *self);
extern void import_pinned(Reader *self);
extern void import_setop(Reader *self);
extern void import_bags(Reader *self);
extern void tidy_bags(Reader *self);
extern void import_partition_window(Reader *self);
extern void push_top(Reader *self);
extern void push_retained(Reader *self);

#endif
