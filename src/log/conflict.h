/*
 * conflict.h
 *	  Reporting the reads and writes of streams under SERIALIZABLE.
 */
#ifndef STREAM_LOG_CONFLICT_H
#define STREAM_LOG_CONFLICT_H

#include "utils/snapshot.h"

#include "catalog/streamdef.h"

extern void conflict_note_read(const StreamDef *stream, Snapshot snapshot);
extern void conflict_note_write(Oid stream);

#endif
