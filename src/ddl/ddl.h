/*
 * ddl.h
 *	  Keeping ordinary SQL commands from harming streams and views.
 */
#ifndef STREAM_DDL_DDL_H
#define STREAM_DDL_DDL_H

#include "catalog/objectaddress.h"

#include "plan/plan.h"

/* The command that one of our statements is running, which may do what others may not */
extern const Node *ddl_own_command;

extern void ddl_init(void);

/* adopt.c */
extern bool ddl_has_unstarted(void);

/* register.c */
extern int64 ddl_register_view(Oid definition);
extern void ddl_register_inputs(int64 view, const ViewPlan *plan);
extern void ddl_check_may_capture(const ViewPlan *plan);
extern List *ddl_plans_using(Oid class, Oid object);

/* types.c */
extern void ddl_check_type_change(Oid type);
extern void ddl_check_field_change(Oid relid);
extern void ddl_check_domain_constraint(Oid domain);
extern void ddl_check_renamed(const ObjectAddress *object);

/* follow.c */
extern void ddl_before_member_drop(Oid class, Oid object, List **done);
extern void ddl_follow_tables(const Node *command);
extern void ddl_follow_rename(Oid relid, AttrNumber attnum);

/* protect.c */
extern void ddl_check_command(const Node *command);
extern void ddl_follow_command(const Node *command);

typedef struct ColumnLoss ColumnLoss;

extern ColumnLoss *ddl_note_column_loss(Oid relid, AttrNumber attnum);
extern void ddl_check_column_loss(const ColumnLoss *loss);

#endif
