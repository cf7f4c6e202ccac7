/*
 * transfer.h
 *	  Deciding how a view gets from one definition to the next.
 */
#ifndef STREAM_TRANSFER_H
#define STREAM_TRANSFER_H

#include "catalog/registry.h"
#include "plan/compare.h"

typedef struct Redefinition
{
	Registration entry;
	const ViewPlan *before;
	const ViewPlan *after;
	QueryChange change;
	bool force;
	Oid unlogged; /* a table whose waiting changes lack columns that the view will read */
} Redefinition;

extern void transfer_await_tables(Redefinition *change);
extern void transfer_record(const Redefinition *change);

#endif
