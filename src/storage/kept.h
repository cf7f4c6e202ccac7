/*
 * kept.h
 *	  Which views hold the effects of rows that their sources no longer have.
 */
#ifndef STREAM_STORAGE_KEPT_H
#define STREAM_STORAGE_KEPT_H

extern void kept_record(int64 view, int64 source);
extern int64 kept_source(int64 view);
extern void kept_forget(int64 view);

#endif
