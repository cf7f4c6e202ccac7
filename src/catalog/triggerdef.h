/*
 * triggerdef.h
 *	  A continuous trigger's definition, as read from the view that stores it.
 *
 * Like a continuous query (see marker.h), a trigger is spelled as an ordinary
 * view, so that its owner, its dependencies, renames and dumps come from PostgreSQL:
 *
 *		SELECT new.customer FROM orders new
 *		WHERE stream.continuous_trigger(name, condition, function(new.*), options, settings)
 *
 * The columns, if any, are those of PARTITION BY.  FOR EACH TRANSACTION is function(ARRAY[new.*]).
 * This is a stored format.
 */
#ifndef STREAM_CATALOG_TRIGGERDEF_H
#define STREAM_CATALOG_TRIGGERDEF_H

#include "catalog/keydef.h"
#include "catalog/viewdef.h"

/* For digest_check_key */
#define TRIGGER_KEY_NOUN "a trigger's PARTITION BY"

typedef struct TriggerDef
{
	const char *name;
	Oid stream;
	Oid owner;
	bool per_transaction;
	KeyDef *key; /* the columns of PARTITION BY, or NULL */
	FuncExpr *call;
	Expr *condition; /* of relation 1, or NULL */
	ContinuousOptions options;
	List *settings; /* DefElems: the settings at the moment of creation */
} TriggerDef;

extern SelectStmt *triggerdef_wrap(const char *name, Oid stream, bool per_transaction, List *key,
								   Node *condition, List *function, List *options);
extern TriggerDef *triggerdef_read(Oid definition);
extern void triggerdef_check_privileges(const TriggerDef *trigger);

#endif
