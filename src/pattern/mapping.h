/*
 * mapping.h
 *	  Which variable each row of a match, or of a partial one, is mapped to.
 *
 * Rows are known by their numbers within a partition.
 */
#ifndef STREAM_PATTERN_MAPPING_H
#define STREAM_PATTERN_MAPPING_H

#include "pattern/automaton.h"

#define NO_ROW (-1)

/*
 * Consecutive rows of one variable.  A run does not know its end, so mappings
 * with a common beginning share it, and a further row of it costs nothing.
 */
typedef struct Run
{
	struct Run *before;
	int64 first;
	int variable;
	int users;
	int64 number; /* from 1, only while it is being stored */
} Run;

/* The rows from "start" up to but excluding "end" */
typedef struct Mapping
{
	Run *last; /* NULL if there are no rows */
	int64 start;
	int64 end;
} Mapping;

extern Run *run_create(Run *before, int64 first, int variable, MemoryContext context);
extern int64 mapping_count(const Mapping *mapping, int variable);
extern int64 mapping_first(const Mapping *mapping, int variable, int64 offset);
extern List *mapping_split(const Mapping *mapping, int64 from);

static inline Run *
run_share(Run *run)
{
	if (run != NULL)
		run->users++;
	return run;
}

static inline void
run_release(Run *run)
{
	while (run != NULL && --run->users == 0)
	{
		Run *before = run->before;

		pfree(run);
		run = before;
	}
}

/* A mapping without its last run */
static inline Mapping
mapping_shorten(Mapping mapping)
{
	Assert(mapping.last != NULL);
	return (Mapping){mapping.last->before, mapping.start, mapping.last->first};
}

/* A variable's row at an offset back from its last, or NO_ROW */
static inline int64
mapping_last(const Mapping *mapping, int variable, int64 offset)
{
	if (variable == ANY_VARIABLE)
		return offset < mapping->end - mapping->start ? mapping->end - 1 - offset : NO_ROW;
	for (Mapping part = *mapping; part.last != NULL; part = mapping_shorten(part))
	{
		if (part.last->variable != variable)
			continue;
		if (offset < part.end - part.last->first)
			return part.end - 1 - offset;
		offset -= part.end - part.last->first;
	}
	return NO_ROW;
}

#endif
