/*
 * dependents.h
 *	  Widening the views that rest on a column.
 */
#ifndef STREAM_COMMAND_DEPENDENTS_H
#define STREAM_COMMAND_DEPENDENTS_H

#include "catalog/objectaddress.h"

#include "syntax/statement.h"

extern List *dependents_find(List *relations);
extern char *dependents_name_reader(List *dependents, Oid relid, AttrNumber attnum);
extern void dependents_prepare(List *dependents);
extern List *dependents_detach(List *dependents, Oid relid, AttrNumber attnum);
extern void dependents_attach(List *detached);
extern void dependents_widen(const Statement *statement, List *dependents);

#endif
