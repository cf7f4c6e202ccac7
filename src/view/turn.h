/*
 * turn.h
 *	  What a view does in a step, and the methods by which its turns can differ.
 *
 * A turn takes one slice of the order.  There are three ways to do so:
 *
 *   plain    the view's own driver reads every event (turn.c)
 *   indexed  it reads only the events that the predicate index has matched, and
 *            skips a slice that has none (multiquery/indexed.c)
 *   shared   one driver reads for several views at once (multiquery/share.c)
 *
 * A view is plain while it is not loaded, and when view_load has just built it.
 */
#ifndef STREAM_VIEW_TURN_H
#define STREAM_VIEW_TURN_H

#include "view/view.h"

/* All but "take" may be NULL. */
typedef struct TurnMethods
{
	/* Is the view likely to skip its slices?  If so, the step locks it only for a turn. */
	bool (*may_skip)(const View *view);

	/* Skip a slice that has transactions, or return false.  The view need not be locked. */
	bool (*skip)(View *view, Slice slice, TimestampTz until);

	/* Take all that arrived by "until", and set progress.position.  The view is entered. */
	void (*take)(View *view, TimestampTz until);

	/* The step is ending, so give the operators all that is held back.  The view is entered. */
	void (*finish)(View *view);

	/* The view's part of the memory of an operator that runs outside its dataflow */
	int64 (*shared_bytes)(const View *view, int number);

	/* The view cannot keep pace with the running views.  This may unload it. */
	void (*withdraw)(View *view);

	/* The view is to have other methods, or is being unloaded. */
	void (*release)(View *view);
} TurnMethods;

extern const TurnMethods plain_turn;

extern void view_set_turn(View *view, const TurnMethods *methods, void *state);
extern void view_withdraw(View *view);
extern void view_fill(View *view, TimestampTz until);
extern void view_take_slice(View *view, TimestampTz until);
extern void view_publish_output(View *view);
extern void view_yield(View *view);
extern void view_finish_step(View *view);

static inline bool
view_may_skip(const View *view)
{
	return view->loaded.turn->may_skip != NULL && view->loaded.turn->may_skip(view);
}

#endif
