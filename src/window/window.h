/*
 * window.h
 *	  Windows: the first operator of a view, which turns events into changes.
 *
 * clock.c steps a window through time.  Each kind of window says when it next
 * changes, and makes the change.
 */
#ifndef STREAM_WINDOW_H
#define STREAM_WINDOW_H

#include "operator/operator.h"
#include "synopsis/cursor.h"

#define WINDOW_MARKS 7

/* The part of a view's progress that its window moves */
typedef struct WindowProgress
{
	EventRange visible;
	TimestampTz clock;
	bool begun; /* has there been an instant? */
	bool marked;
	int64 marks[WINDOW_MARKS]; /* the cursors, and one number of the kind's own */
} WindowProgress;

typedef struct Window Window;

typedef struct WindowMethods
{
	Size size;
	void (*prepare)(Window *self); /* optional */

	/* Take events at or below the clock.  A move to the clock follows them. */
	void (*straggle)(Window *self, Event *events, int count);

	/* The next instant.  Any later time will do if there is none by "limit". */
	TimestampTz (*next)(Window *self, TimestampTz limit);

	/* Become the window at a time.  Instants on the way are run together. */
	void (*move)(Window *self, TimestampTz time);

	/* Optional: make a further instant's changes, if there are any. */
	bool (*follow)(Window *self);

	/* Optional: push the rows that it holds, if they will ever leave. */
	void (*replay)(Window *self);

	/* It will not read the synopsis up to here again. */
	Position (*horizon)(const Window *self);
} WindowMethods;

struct Window
{
	Operator base;
	const WindowMethods *methods; /* NULL if the view is untimed */
	const WindowNode *plan;
	WindowProgress *progress;
	bool exact; /* the output shows every instant */

	Cursor head; /* events up to here have entered */
	Cursor tail; /* events up to here have left */
	Cursor lead; /* ROWS with SLIDE: events up to here are at or below the clock */
	int64 note;	 /* for the kind to use; starts as 0 */

	Event entering[BATCH_ROWS];
	Event leaving[BATCH_ROWS];
	Batch *output;
};

extern const WindowMethods range_window;
extern const WindowMethods now_window;
extern const WindowMethods rows_window;
extern const WindowMethods partition_window;
extern const WindowMethods hop_window;

/* window.c */
extern Window *window_create(Runtime *runtime, WindowProgress *progress, const Synopsis *synopsis);
extern void window_save_marks(const Window *self);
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

/* clock.c */
extern void window_replay(Window *self);
extern void window_take(Window *self, LogReader *reader, const LogTransaction *transaction);
extern void window_fill(Window *self, LogReader *reader, TimestampTz start,
						const LogTotals *totals);
extern void window_advance(Window *self, TimestampTz clock);
extern void window_end_step(Window *self);
extern TimestampTz window_due(Window *self);
extern Position window_horizon(const Window *self);

#endif
