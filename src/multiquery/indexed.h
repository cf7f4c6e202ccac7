/*
 * indexed.h
 *	  The views that read a stream through its predicate index.
 */
#ifndef STREAM_MULTIQUERY_INDEXED_H
#define STREAM_MULTIQUERY_INDEXED_H

#include "multiquery/predicate_index.h"
#include "view/turn.h"

/* The turn_state of a loaded view that has tests on its one stream */
typedef struct IndexedView
{
	PredicateEntry entry;
	LoadedEdition *edition; /* whose index has the entry */
	int resting;			/* slices until the entry opens again */
	int last_rest;			/* the length of its last rest, or 0 if it has had none */

	/* As of the view's last turn */
	TimestampTz wanted; /* the stream's clock at which time alone gives the view work */
	int64 next_event;

	LogTransaction skipped; /* stands for all the slices skipped since that turn */
} IndexedView;

/* indexed.c */
extern const TurnMethods indexed_turn;
extern void indexed_load(View *view);
extern void indexed_dispatch(Source *source, TimestampTz until);
extern void indexed_rewind(View *view);

/* skip.c */
extern bool skip_is_possible(const View *view);
extern bool skip_finds_stragglers(const Source *source, Slice slice);
extern bool skip_slice(View *view, Slice slice, TimestampTz until);
extern void skip_catch_up(View *view);
extern void skip_record(Source *source, TimestampTz until);

/* NULL if the view's turns are of another kind */
static inline IndexedView *
indexed_view(const View *view)
{
	return view->loaded.turn == &indexed_turn ? view->loaded.turn_state : NULL;
}

#endif
