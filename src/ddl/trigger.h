/*
 * trigger.h
 *	  Registering and forgetting continuous triggers, and protecting their definitions.
 */
#ifndef STREAM_DDL_TRIGGER_H
#define STREAM_DDL_TRIGGER_H

#include "catalog/triggerdef.h"

extern void ddl_register_trigger(Oid definition, const TriggerDef *trigger, int64 source);
extern void ddl_forget_trigger(Oid relid);
extern void ddl_protect_triggers(const Node *command);

#endif
