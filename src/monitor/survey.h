/*
 * survey.h
 *	  How far views have come, by the committed tables alone.
 *
 * Any process can make a survey, so nothing that rests on one depends on which worker runs a view.
 */
#ifndef STREAM_MONITOR_SURVEY_H
#define STREAM_MONITOR_SURVEY_H

#include "utils/hsearch.h"

#include "log/order.h"

/* What a view has yet to do, together with the views that it reads */
typedef struct Arrears
{
	TimestampTz oldest; /* the arrival of the first transaction or timer, or TIME_MAX */
	TimestampTz held;	/* see Waiting */
	bool fills;			/* one of the views has yet to be filled */
} Arrears;

/* What is known of a view, or of another source.  The functions below fill it in as needed. */
typedef struct Reader
{
	int64 id;
	List *readers;		 /* of its output: see survey_readers */
	TimestampTz skipped; /* how far those have skipped; 0 until that is read */
	int64 reached;		 /* for the caller, to mark the Readers that a walk has come to */

	bool looked_up; /* survey_look_up has set the next fields */
	List *sources;	/* NIL if it is a source and no view */
	bool runs;		/* it makes progress without a RESUME, of itself or of a view that it reads */
	bool filled;
	TimestampTz position; /* if it is not filled, its start; TIME_MIN until a cut has placed that */
	TimestampTz due;
	TimestampTz held;
	int depth; /* the longest chain of views that ends in it; 0 if it is no view */

	bool has_arrears;
	Arrears arrears;
	TimestampTz unplaced;	/* see survey_unplaced; 0 until that is known */
	TimestampTz last_input; /* see last_input(); 0 until that is known */
} Reader;

typedef struct Survey
{
	Snapshot snapshot;
	HTAB *readers; /* by id */
	bool knows_readers;
	bool knows_unplaced;
	UnplacedEvents unplaced;
} Survey;

extern Survey *survey_begin(Snapshot snapshot);
extern Reader *survey_find(Survey *survey, int64 id);
extern List *survey_readers(Survey *survey, Reader *source);
extern Reader *survey_look_up(Survey *survey, Reader *reader);
extern List *survey_look_up_all(Survey *survey, List *entries);
extern Arrears survey_arrears(Survey *survey, Reader *view);
extern bool survey_are_through(Survey *survey, List *views, TimestampTz *through, int *layers);
extern TimestampTz survey_unplaced(Survey *survey, Reader *reader);

#endif
