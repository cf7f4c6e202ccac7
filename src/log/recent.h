/*
 * recent.h
 *	  The last few transactions in the order, which wait in the head for rows of their own.
 */
#ifndef STREAM_LOG_RECENT_H
#define STREAM_LOG_RECENT_H

#include "log/cut.h"

#define RECENT_SIZE 256

/* Encoded LogEntries, in order of arrival for each source.  The head has them. */
typedef struct Recent
{
	int size;
	char data[RECENT_SIZE];
} Recent;

extern bool recent_encode(Recent *recent, const LogEntry *entries, int64 count);
extern int recent_decode(const Recent *recent, LogEntry *entries);

#endif
