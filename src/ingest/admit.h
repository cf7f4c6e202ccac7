/*
 * admit.h
 *	  What a producer does about a stream's max_lag.
 */
#ifndef STREAM_INGEST_ADMIT_H
#define STREAM_INGEST_ADMIT_H

#include "catalog/streamdef.h"

/* One statement's dealings with a stream that has a max_lag */
typedef struct Admission Admission;

extern void admit_init(void);
extern Admission *admit_begin(const StreamDef *stream);
extern int64 admit_event(Admission *admission);

#endif
