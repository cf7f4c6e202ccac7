/*
 * progress.h
 *	  How far a view has come.  It commits with the view's output and state.
 */
#ifndef STREAM_PROGRESS_H
#define STREAM_PROGRESS_H

#include "catalog/registry.h"
#include "window/window.h"

#define PROGRESS_TEXT_SIZE 1024

/* For stream.explain */
typedef struct OperatorCounters
{
	int64 rows_out;
	int64 bytes;
} OperatorCounters;

typedef struct Progress
{
	int64 step;			  /* 0 if nothing has been recorded */
	bool filled;		  /* has it taken the events from before its creation? */
	TimestampTz position; /* the arrival of the last transaction taken */
	WindowProgress window;
	TimestampTz horizon; /* it still needs the events from this time on */
	TimestampTz due;	 /* when the wall clock will move it */
	Tally tally;
	int64 state_bytes;
	OperatorCounters counters[MAX_PLAN_NODES];

	bool behind; /* it commits apart from the other views of its stream */
	bool stopped;
	int32 stopped_at_resume;
	char waiting_for[PROGRESS_TEXT_SIZE];
	char last_error[PROGRESS_TEXT_SIZE];
} Progress;

extern void progress_read(int64 view, Snapshot snapshot, Progress *progress);
extern void progress_write(int64 view, Progress *progress);
extern void progress_set_text(char *field, const char *text);

static inline bool
progress_has_failed(const Progress *progress, const Registration *entry)
{
	return progress->stopped && progress->stopped_at_resume == entry->resumes;
}

#endif
