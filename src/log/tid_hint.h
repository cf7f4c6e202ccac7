/*
 * tid_hint.h
 *	  Finding a small transaction's one chunk without the index.
 */
#ifndef STREAM_LOG_TID_HINT_H
#define STREAM_LOG_TID_HINT_H

#include "log/cut.h"

extern void tid_hint_note(const TableScan *log);
extern bool tid_hint_fetch(TableScan *log, const LogTransaction *transaction, int64 source);

#endif
