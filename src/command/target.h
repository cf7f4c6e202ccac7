/*
 * target.h
 *	  Finding and naming the stream or continuous view that a statement acts on.
 */
#ifndef STREAM_COMMAND_TARGET_H
#define STREAM_COMMAND_TARGET_H

#include "storage/lockdefs.h"

#include "storage/registry.h"
#include "syntax/statement.h"

extern const char *target_noun(bool view);
extern bool target_find_owned(const RangeVar *name, bool view, bool derived_too, LOCKMODE mode,
							  bool missing_ok, Registration *entry);
extern RangeVar *target_name(Oid relid);
extern bool target_skips_existing(RangeVar *name, bool if_not_exists, const Statement *statement);

#endif
