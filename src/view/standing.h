/*
 * standing.h
 *	  Where a view stands when its definition is replaced, and what a rebuild would lose.
 */
#ifndef STREAM_VIEW_STANDING_H
#define STREAM_VIEW_STANDING_H

#include "storage/replacement.h"
#include "view/replace.h"
#include "view/view.h"

/* Why history_would_drop_waiters() has a rebuild refused */
#define WAITERS_DETAIL "Events that are waiting for a row of a looked-up table would be dropped."

/* This stays true only while the view is locked against the worker. */
typedef struct Standing
{
	Progress progress;
	Replacement replacement;
	List *signature; /* of the old plan, once replace_match_signature has run */
	bool rebuilding; /* an earlier statement has asked for a rebuild, which is yet to come */
	bool is_new;	 /* the view has never run */
} Standing;

/* standing.c */
extern Standing *standing_read(const Redefinition *change);
extern List *standing_widened_tables(const Redefinition *change);
extern TimestampTz standing_first_waiting(const Replacement *replacement, const View *view);

/* replace.c */
extern void replace_hold_events(const ViewPlan *plan);
extern const char *replace_match_signature(const Redefinition *change, Standing *standing);
extern void replace_record_rebuild(const Redefinition *change, Standing *standing,
								   TimestampTz closed);

/* history.c */
extern TimestampTz history_closed_through(const Redefinition *change, const Standing *standing);
extern bool history_discards_events(const Redefinition *change);
extern Oid history_lost_stream(const Redefinition *change, const Standing *standing,
							   TimestampTz closed);
extern Oid history_kept_source(const Redefinition *change, const Standing *standing);
extern bool history_may_keep_rows(const ViewPlan *plan);
extern bool history_is_repeatable(const Redefinition *change, const Standing *standing);
extern bool history_would_drop_waiters(const Redefinition *change, const Standing *standing);
extern bool history_would_miss_a_period(const ViewPlan *plan);
extern bool history_looks_up_tables(const ViewPlan *plan);
extern const char *history_refresh_loss(const Redefinition *change, const Standing *standing,
										TimestampTz closed);
extern TimestampTz history_kept_through(const Redefinition *change, const Standing *standing,
										TimestampTz closed);

#endif
