/*
 * window.h
 *	  Windows: the operators that turn a stream's events into changes.
 *
 * driver.c steps a window through time.  Each kind of window says when it next
 * changes, and makes the change.
 */
#ifndef STREAM_DATAFLOW_WINDOW_H
#define STREAM_DATAFLOW_WINDOW_H

#include "dataflow/log_input.h"
#include "plan/boundary.h"
#include "synopsis/cursor.h"

/* A window's place is stored in the view's progress as this many integers, its marks. */
#define WINDOW_MARKS 10

typedef struct Window Window;

typedef struct WindowMethods
{
	Size size;							/* of the struct that begins with the Window */
	int64 first_note;					/* Window.note of a new view */
	void (*prepare)(Window *self);		/* optional */
	const OperatorMethods *as_operator; /* optional; nothing is pushed to a window */

	/* Take stragglers: events at or before the clock.  A "move" to the same clock follows. */
	void (*straggle)(Window *self, Event *events, int count);

	/* When the window next changes.  If not by "limit", any later time will do. */
	TimestampTz (*next)(Window *self, TimestampTz limit);

	/* Optional: when a window that has events, or will have by then, next ends */
	TimestampTz (*next_end)(Window *self);

	/* Emit the changes up to a time.  Instants on the way are run together. */
	void (*move)(Window *self, TimestampTz time);

	/* Optional: after a flush, emit changes that need one more.  Returns whether it did. */
	bool (*follow)(Window *self);

	/* Optional: in a replay, emit the rows that the window holds, if they will ever leave. */
	void (*replay)(Window *self);

	/* The window will never again read an event at or before this position. */
	Position (*horizon)(const Window *self);
} WindowMethods;

struct Window
{
	Operator base;
	LogInput log_input;
	const WindowMethods *methods; /* NULL for a stream without a window */
	const WindowNode *plan;
	EventRange visible;
	TimestampTz clock; /* how far it has been moved */
	LogTotals totals;  /* of its stream, after the last transaction taken */
	bool takes_early;  /* it may be moved ahead of the view's clock */

	/*
	 * Cursors see all of a transaction's stragglers, but those after this time are not yet pushed.
	 */
	TimestampTz pushed_through;

	Cursor head; /* events up to here have entered */
	Cursor tail; /* events up to here have left */
	Cursor lead; /* ROWS with SLIDE: events up to here are at or below the clock */
	int64 note;	 /* each kind of window has its own use; stored with the marks */

	int64 oldest; /* about the ordinal of its oldest event, or -1: see window_span() */

	struct Retry *retry;   /* the events that retry.c is holding back, or NULL */
	struct Filter *filter; /* NULL if it takes every event */
	Event entering[BATCH_ROWS];
	Event leaving[BATCH_ROWS];
	Batch *output;
	int last_column; /* of those that are decoded into that */
};

#define WINDOW_TYPE(kind, type, create) \
	extern Operator *create(Dataflow *dataflow, const PlanNode *node);
#include "plan/windowlist.h"
#undef WINDOW_TYPE

/* window_filter.c */
extern void window_filter_cursors(Window *self);
extern void window_require_filter(Window *self);
extern int window_filter(Window *self, Event *events, int count, bool reports);

/* window.c */
extern Operator *window_create(Dataflow *dataflow, const PlanNode *node,
							   const WindowMethods *methods);
extern void window_use_columns(Window *self, const Bitmapset *columns);
extern void window_skip_columns(Window *self, const Bitmapset *columns);
extern void window_save_marks(const Window *self, int64 *marks);
extern void window_restore_marks(Window *self, const int64 *marks);
extern Position window_horizon(const Window *self);
extern int64 window_span(Window *self);
extern void window_reject_late(Window *self, const Event *event);
extern void window_miss(Window *self, const Event *event);
extern Batch *window_decode(Window *self, Event *events, int count, int weight);
extern void window_emit(Window *self, const Batch *batch);
extern void window_push(Window *self, Event *events, int count, int weight);
extern int64 window_push_through(Window *self, Cursor *cursor, Position through, int64 limit,
								 int weight);
extern int64 window_push_held(Window *self);
extern int window_push_stragglers(Window *self, Event *events, int count, int64 *ahead);
extern TimestampTz window_next_event(Window *self, TimestampTz limit);
extern Position window_head(const Window *self);
extern Position window_tail(const Window *self);

#endif
