/*
 * trigger.h
 *	  Continuous triggers, as a trigger worker holds them for one transaction.
 *
 * Nothing but the pace is kept from one run to the next.  README has the design.
 */
#ifndef STREAM_TRIGGER_TRIGGER_H
#define STREAM_TRIGGER_TRIGGER_H

#include "nodes/execnodes.h"

#include "catalog/triggerdef.h"
#include "log/cursor.h"
#include "storage/triggers.h"

typedef struct ContinuousTrigger
{
	TriggerEntry entry; /* with PARTITION BY, its progress is that of one lane */
	Oid locked_stream;	/* set once we have its lock, and its stream's */
	bool dropped;		/* as we found once we had its lock */
	bool moved;			/* its progress has to be written */
	bool chained;		/* it has been called for events of this transaction */

	/* Once it is loaded */
	const TriggerDef *definition;
	const StreamDef *stream;
	TupleTableSlot *slot;
	ExprState *condition;
	ExprContext *context;
	FmgrInfo function;
	bool *key_columns; /* for each of the stream's columns: is it in PARTITION BY? */

	/* If the log has events for it */
	LogCursor *cursor;
	const Event *next; /* NULL at the horizon */
	bool has_chained;  /* it may have had some of them already */

	int64 meeting;	  /* a lane stops before this ordinal */
	List *rejects;	  /* that are yet to be numbered and stored */
	int64 next_retry; /* the number of the next reject to call it for; 0 if there is none */
} ContinuousTrigger;

/* An event that a trigger is to be called for */
typedef struct CallEvent
{
	Datum record;
	int64 ordinal; /* NO_ORDINAL if a call has sent it, and no cut has placed it yet */
} CallEvent;

#define NO_ORDINAL (-1)

/* An event from outside, as one trigger gets it.  All that its call causes is its workflow. */
typedef struct Origin
{
	ContinuousTrigger *trigger;
	int64 event; /* its ordinal; in a retry, the negated number of its reject */
} Origin;

/* One transaction of calls.  It is in a memory context that outlasts an abort. */
typedef struct Run
{
	TimestampTz horizon;
	bool keyed;		/* it is of one lane, and not of the triggers without PARTITION BY */
	List *triggers; /* in order of name */
	MemoryContext context;
	MemoryContext scratch; /* reset after each call */
	bool careful;		   /* a call that may be rejected gets a subtransaction */
	int done;			   /* outside events whose workflows are complete */
	int rejected;		   /* calls */
	bool exhausted;		   /* no call is left before the horizon */

	/* What run_choose has found */
	bool has_triggers;
	bool has_keyed;
	bool claimed;		/* we have a lane */
	TimestampTz oldest; /* see PaceResult */

	/* What an error is to be put down to */
	ContinuousTrigger *running;
	bool calling;  /* its function or its condition is running */
	Origin origin; /* of the workflow in hand */
	bool runaway;  /* that has grown too deep or too large */
} Run;

/* load.c */
extern void trigger_lock_ahead(List *triggers);
extern bool trigger_lock(ContinuousTrigger *trigger);
extern void trigger_load(Run *run, ContinuousTrigger *trigger);
extern void trigger_enter(Run *run, ContinuousTrigger *trigger);
extern void trigger_leave(Run *run);

/* call.c */
extern CallEvent *trigger_decode(Run *run, ContinuousTrigger *trigger, ByteReader row,
								 int64 ordinal);
extern void trigger_call(Run *run, ContinuousTrigger *trigger, List *events);

/* reject.c */
extern void trigger_reject(Run *run, ContinuousTrigger *trigger, List *events,
						   const ErrorData *error);
extern void trigger_store_rejects(ContinuousTrigger *trigger);
extern void trigger_find_retry(ContinuousTrigger *trigger);
extern List *trigger_take_retry(Run *run, ContinuousTrigger *trigger);

/* chain.c */
extern void chain_init(void);
extern void chain_begin(Run *run);
extern void chain_note_call(int depth);
extern void chain_follow(Run *run);
extern void chain_end(void);
extern bool chain_has_record(int64 trigger, const LogTransaction *transaction, Snapshot snapshot);
extern void chain_remove_record(int64 trigger, const LogTransaction *transaction);

/* lane.c */
extern void lane_choose(Run *run, List *entries);
extern bool lane_seek(Run *run, ContinuousTrigger *trigger);

/* watch.c */
extern void watch_init(void);
extern void watch_begin(const Run *run);
extern bool watch_end(void);

/* run.c */
extern TimestampTz run_next_arrival(const Run *run, int64 source, Place place);
extern void run_choose(Run *run);
extern void run_open(Run *run);
extern bool run_next_event(Run *run);
extern void run_close(Run *run);

/* pace.c */
extern const ErrorData *pace_verdict(Origin origin);

#endif
