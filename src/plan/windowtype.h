/*
 * windowtype.h
 *	  What the rest of the engine needs to know about each kind of window.
 *
 * windowlist.h names the WindowTypes.  syntax/bracket.c parses a window into a call of
 * its marker function, which catalog/marker.h explains.
 */
#ifndef STREAM_PLAN_WINDOWTYPE_H
#define STREAM_PLAN_WINDOWTYPE_H

#include "plan/plan.h"

/* A call of a window's marker, in the query that is being planned */
typedef struct WindowCall
{
	const FuncExpr *marker;
	List *vars; /* what each of the window's columns is in the query */
	const ViewDef *view;
	ParseState *pstate; /* only at CREATE */
} WindowCall;

typedef struct WindowType
{
	const char *markers[2]; /* the functions that spell it; the second is optional */

	/* Optional: take the marker's arguments, and later check them along with any time zone. */
	void (*read)(WindowNode *window, const WindowCall *call);
	void (*finish)(WindowNode *window, const WindowCall *call);

	/* Append what the user wrote between the brackets, less the modifiers. */
	void (*describe)(StringInfo out, const WindowNode *window);

	/* Can views share one operator for it?  By default, no. */
	bool (*can_share)(const WindowNode *window);

	Retraction retraction;
	bool looks_up;			/* see PlanNode */
	bool sectioned;			/* likewise */
	bool closes;			/* it has window_start and window_end, and is final after the grace */
	bool keeps_event_time;	/* operators that need rows in time order may read it */
	bool takes_zone;		/* AT TIME ZONE and OFFSET are allowed */
	bool follows_zone;		/* if it slides, its boundaries go by its stream's time zone */
	bool sees_every_event;	/* an event that the query filters out still affects the others */
	bool held_by_retention; /* the log keeps its events for as long as it has them */
	bool stores_rows;		/* its operator stores the events that it has */
} WindowType;

#define WINDOW_TYPE(kind, type, create) extern const WindowType type;
#include "plan/windowlist.h"
#undef WINDOW_TYPE

extern const WindowType *window_type(WindowKind kind);
extern bool window_kind_of_marker(const Node *marker, WindowKind *kind);

/* For reading a WindowCall */
extern Datum window_argument(const WindowCall *call, int index);
extern void window_read_zone(WindowNode *window, const WindowCall *call);
extern void window_read_offset(WindowNode *window, const WindowCall *call);
extern void window_finish(WindowNode *window, const WindowCall *call, pg_tz *zone);
extern void window_refuse(const WindowCall *call, const char *message, const char *hint)
	pg_attribute_noreturn();

#endif
