/*
 * lines.h
 *	  Reading the rows of a COPY in text or CSV format.
 */
#ifndef STREAM_INGEST_COPY_LINES_H
#define STREAM_INGEST_COPY_LINES_H

#include "commands/copy.h"

typedef struct LineReader LineReader;

extern bool lines_support(List *options);
extern LineReader *lines_begin(CopyFromState copy);
extern bool lines_next(LineReader *reader, ExprContext *context, Datum *values, bool *nulls);

#endif
