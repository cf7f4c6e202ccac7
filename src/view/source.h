/*
 * source.h
 *	  A stream, a captured table or the output of a view, as a worker holds it in memory.
 */
#ifndef STREAM_VIEW_SOURCE_H
#define STREAM_VIEW_SOURCE_H

#include "dataflow/driver.h"
#include "storage/registry.h"

/* What the views that read one edition of a stream share.  Usually they all read the same. */
typedef struct LoadedEdition
{
	MemoryContext context;
	const StreamDef *stream;
	Synopsis *synopses[2]; /* by the stream's own time, and by arrival */
	MemoryContext index_context;
	struct PredicateIndex *index; /* of its readers' conditions; NULL until it is next needed */
} LoadedEdition;

/* What a stream has in memory while any of its readers is loaded */
typedef struct LoadedStream
{
	MemoryContext context; /* NULL if the source is not loaded */
	const StreamDef *stream;
	List *editions; /* LoadedEditions */
} LoadedStream;

/* Where the step under way stands in a source */
typedef struct SourceStep
{
	TimestampTz taken;		/* the step's views have taken all that arrived by then */
	TimestampTz sliced;		/* the end of "slice" */
	Slice slice;			/* the transactions after "taken" and up to "sliced" */
	TimestampTz dispatched; /* the end of the last slice that went through the index */
	bool stragglers;		/* has "slice" any?  Known only if the stream has an index. */
	bool has_skipped;		/* some view has skipped a slice */
} SourceStep;

typedef struct Source
{
	Registration entry;	   /* must be first, for find_by_id */
	struct View *producer; /* NULL unless the source is a view's output */
	List *readers;		   /* Views */
	LogTotals totals;	   /* as of the last cut, or of the producer's last turn */
	LoadedStream loaded;
	SourceStep step;
	struct SourceSchedule *schedule; /* private to the scheduler */
} Source;

extern void *find_by_id(List *list, int64 id);

extern bool source_lock(const Source *source);
extern void source_prepare(Source *source);
extern Slice source_slice(Source *source, TimestampTz until);
extern void source_release_unused(Source *source);
extern void source_unload(Source *source);
extern LoadedEdition *source_edition(Source *source, Edition edition);

#endif
