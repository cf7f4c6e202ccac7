/*
 * usage.h
 *	  What each view has cost since the server started, and how fast each source's events come.
 */
#ifndef STREAM_STORAGE_USAGE_H
#define STREAM_STORAGE_USAGE_H

typedef struct NodeUsage
{
	int64 samples;	/* see dataflow/meter.c */
	int64 searches; /* of its state */
	int64 misses;	/* the searches that went on to the store */
} NodeUsage;

typedef struct Usage
{
	uint32 shape; /* a hash of the plan; under another plan the figures start again */
	int nnodes;
	int fill_percent; /* this one is replaced, and not added to */
	int64 cpu;		  /* in nanoseconds */
	int64 samples;	  /* those that fell in no operator */
	NodeUsage *nodes;
} Usage;

extern void usage_request_shmem(void);
extern void usage_attach_shmem(void);
extern void usage_add(int64 view, const Usage *usage);
extern Usage usage_read(int64 view);
extern void usage_count_events(int64 source, int64 first, int64 end);
extern double usage_event_rate(int64 source);
extern void usage_prune(void);

#endif
