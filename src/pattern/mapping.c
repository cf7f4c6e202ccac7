/*
 * mapping.c
 *	  Finding the rows of a variable in a match.
 */
#include "postgres.h"

#include "pattern/mapping.h"

/* The caller holds the only reference, and gives it up with run_release(). */
Run *
run_create(Run *before, int64 first, int variable, MemoryContext context)
{
	Run *run = MemoryContextAlloc(context, sizeof(Run));

	*run = (Run){run_share(before), first, variable, 1};
	return run;
}

int64
mapping_count(const Mapping *mapping, int variable)
{
	int64 count = 0;

	if (variable == ANY_VARIABLE)
		return mapping->end - mapping->start;
	for (Mapping part = *mapping; part.last != NULL; part = mapping_shorten(part))
		if (part.last->variable == variable)
			count += part.end - part.last->first;
	return count;
}

/* A variable's row at an offset from its first, or NO_ROW */
int64
mapping_first(const Mapping *mapping, int variable, int64 offset)
{
	int64 count = mapping_count(mapping, variable);

	return offset < count ? mapping_last(mapping, variable, count - 1 - offset) : NO_ROW;
}

/* For each run with rows from a given one on, latest first, the Mapping that ends with it */
List *
mapping_split(const Mapping *mapping, int64 from)
{
	List *parts = NIL;

	for (Mapping part = *mapping; part.last != NULL && part.end > from;
		 part = mapping_shorten(part))
		parts = lappend(parts, memcpy(palloc(sizeof(Mapping)), &part, sizeof(Mapping)));
	return parts;
}
