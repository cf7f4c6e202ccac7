/*
 * quarantine.h
 *	  Finding the view or trigger whose code takes the worker down.
 */
#ifndef STREAM_VIEW_QUARANTINE_H
#define STREAM_VIEW_QUARANTINE_H

extern void quarantine_start(const char *worker);
extern void quarantine_watch(int64 view);
extern void quarantine_note(int64 view);
extern void quarantine_acquit(int64 view);
extern bool quarantine_holds(int64 view);
extern void quarantine_release(int64 view);

#endif
