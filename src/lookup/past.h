/*
 * past.h
 *	  The captured tables of one lookup's query, as they were at any place in the order.
 */
#ifndef STREAM_LOOKUP_PAST_H
#define STREAM_LOOKUP_PAST_H

#include "lookup/overlay.h"

/* It is good for one snapshot of one step. */
typedef struct Past
{
	List *overlays;
	List *inputs;			 /* the view's */
	TimestampTz last_change; /* to any of the tables */
	int nbuilt;				 /* how many of the overlays have been needed */
	int64 build_time;		 /* the microseconds that building them has taken */

	/* Of the snapshot */
	TransactionId xmax;
	uint32 xcnt;
	CommandId curcid;
} Past;

extern Past *past_create(int64 view, Query *query);
extern bool past_is_current(const Past *past);
extern void past_enter(const Past *past);
extern TimestampTz past_settle(Past *past, TimestampTz place, TimestampTz now);
extern bool past_move(Past *past, TimestampTz place);
extern void past_substitute(const Past *past, Query *query);
extern void past_check_members(const Past *past);

#endif
