/*
 * replace_view.h
 *	  CREATE OR REPLACE CONTINUOUS VIEW, where the view exists; and changing its options.
 */
#ifndef STREAM_COMMAND_REPLACE_VIEW_H
#define STREAM_COMMAND_REPLACE_VIEW_H

#include "plan/plan.h"
#include "storage/registry.h"
#include "syntax/statement.h"

extern void replace_view_begin(const Registration *entry, ViewDef *view);
extern void replace_view_finish(const Statement *statement, const Registration *entry,
								const CreateTableAsStmt *parsed, const ViewPlan *plan);
extern void replace_view_options(const Statement *statement, const Registration *entry,
								 List *options);

#endif
