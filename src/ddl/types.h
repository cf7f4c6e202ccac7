/*
 * types.h
 *	  Refusing the changes to a type that would spoil the values stored of it.
 */
#ifndef STREAM_DDL_TYPES_H
#define STREAM_DDL_TYPES_H

#include "catalog/objectaddress.h"

#include "plan/plan.h"

/* Has a view rebuilt, unless that would lose history.  command/retype.c sets this. */
extern bool (*ddl_rebuild_view)(const ViewPlan *plan);

extern void ddl_check_type_change(Oid type);
extern void ddl_check_field_change(Oid relid);
extern void ddl_check_domain_constraint(Oid domain);
extern void ddl_check_renamed(const ObjectAddress *object);

#endif
