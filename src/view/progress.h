/*
 * progress.h
 *	  How far a view has come.  It commits with the view's output and state.
 */
#ifndef STREAM_VIEW_PROGRESS_H
#define STREAM_VIEW_PROGRESS_H

#include "dataflow/operator.h"
#include "storage/registry.h"

#define PROGRESS_TEXT_SIZE 1024

typedef struct Numbers
{
	int count;
	int64 *items;
} Numbers;

typedef struct Progress
{
	MemoryContext context; /* for the Numbers; the caller sets it, and zeroes the rest */
	int64 step;			   /* 0 if nothing has been recorded */
	bool filled;		   /* has it taken what came before its creation? */
	TimestampTz filled_at; /* the arrival time as of which it has */
	TimestampTz position;  /* it has taken all that arrived by then */
	TimestampTz clock;
	bool begun;			/* has there been an instant? */
	Numbers marks;		/* where each of its windows stands */
	Numbers horizons;	/* for each source, the time from which it still needs the events */
	TimestampTz due;	/* when the wall clock will move it */
	TimestampTz wanted; /* when its streams' clocks will */
	TimestampTz held;	/* see Waiting */
	Tally tally;
	int64 state_bytes;
	Numbers counters; /* for each operator, its rows out and its bytes */
	StoreMark store;
	bool unconverted; /* its state is as version 0.1 stored it */
	bool repair;	  /* its state or its table was found wrong, so the next load replays it */

	bool behind; /* it commits apart from the other views of its pipeline */
	bool stopped;
	int32 stopped_at_resume;
	char waiting_for[PROGRESS_TEXT_SIZE];
	char last_error[PROGRESS_TEXT_SIZE];
} Progress;

extern void progress_read(int64 view, Snapshot snapshot, Progress *progress);
extern void progress_write(int64 view, Progress *progress);
extern void progress_record_success(int64 view, Progress *progress);
extern void progress_free(Progress *progress);
extern int64 *progress_resize(Progress *progress, Numbers *numbers, int count);
extern void progress_set_text(char *field, const char *text);

/* The id under which skip_record keeps one position for the views that read only this source */
static inline int64
progress_shared_id(int64 source)
{
	return source - 1;
}

static inline int64
progress_number(const Numbers *numbers, int index, int64 otherwise)
{
	return index < numbers->count ? numbers->items[index] : otherwise;
}

/* Does the view need a step up to an arrival time, even if nothing has arrived? */
static inline bool
progress_needs_step(const Progress *progress, TimestampTz until)
{
	return progress->behind || progress->unconverted || progress->due <= until;
}

static inline bool
progress_has_failed(const Progress *progress, const Registration *entry)
{
	return progress->stopped && progress->stopped_at_resume == entry->resumes;
}

#endif
