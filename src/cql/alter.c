/*
 * alter.c
 *	  DROP STREAM, DROP CONTINUOUS VIEW and ALTER CONTINUOUS VIEW.
 *
 * Each is parsed as DROP TABLE, for the sake of its names.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"

#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "catalog/registry.h"
#include "cql/statement.h"
#include "log/append.h"

#define DROP_HINT "Write DROP STREAM or DROP CONTINUOUS VIEW, then names, then CASCADE if need be."
#define ALTER_HINT "Write ALTER CONTINUOUS VIEW name PAUSE, or RESUME."

static const char *
noun(bool view)
{
	return view ? "continuous view" : "stream";
}

/* Find and lock an object of ours that the user owns.  A derived stream may pass for a view. */
static bool
find_owned(List *names, bool view, bool derived_too, LOCKMODE mode, bool missing_ok,
		   Registration *entry)
{
	RangeVar *name = makeRangeVarFromNameList(names);
	Oid relid =
		RangeVarGetRelidExtended(name, mode, RVR_MISSING_OK, RangeVarCallbackOwnsRelation, NULL);
	bool ours;

	if (!OidIsValid(relid) && missing_ok)
	{
		ereport(NOTICE, errmsg("%s \"%s\" does not exist, skipping", noun(view), name->relname));
		return false;
	}
	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("%s \"%s\" does not exist", noun(view), name->relname),
				errhint("%s lists those that do.", view ? "stream.views" : "stream.streams"));

	ours = registry_find(relid, entry) && entry->relation == relid && entry->kind != KIND_TABLE;
	if (!ours ||
		((entry->kind == KIND_VIEW) != view && !(derived_too && registration_is_view(entry))))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a %s", name->relname, noun(view)),
				ours ? errhint("It is a %s.", noun(!view))
					 : errhint("Use the ordinary SQL command for it."));
	return true;
}

static List *
qualified_name(Oid relid)
{
	return list_make2(makeString(get_namespace_name(get_rel_namespace(relid))),
					  makeString(get_rel_name(relid)));
}

static void
drop_relations(const Statement *statement, ObjectType type, List *names, DropBehavior behavior)
{
	DropStmt *drop = makeNode(DropStmt);

	drop->removeType = type;
	drop->objects = names;
	drop->behavior = behavior;
	if (names != NIL)
		statement_run_utility(statement, (Node *) drop);
}

void
cql_drop(Statement *statement, bool views)
{
	List *relations = NIL;
	List *definitions = NIL;
	const DropStmt *parsed;
	ListCell *cell;

	PreventCommandIfReadOnly(views ? "DROP CONTINUOUS VIEW" : "DROP STREAM");
	statement_overwrite(statement, statement->tokens + 1, statement->tokens + (views ? 2 : 1),
						"TABLE");
	parsed = castNode(DropStmt, statement_parse(statement, DROP_HINT));
	foreach(cell, parsed->objects)
	{
		Registration entry;

		if (!find_owned(lfirst(cell), views, false, AccessExclusiveLock, parsed->missing_ok,
						&entry))
			continue;
		relations = lappend(relations, qualified_name(entry.relation));
		if (registration_is_view(&entry))
			definitions = lappend(definitions, qualified_name(entry.definition));
	}

	/* Without CASCADE, dropping a view's query leaves its table to us. */
	drop_relations(statement, OBJECT_VIEW, definitions, DROP_RESTRICT);
	drop_relations(statement, views ? OBJECT_TABLE : OBJECT_FOREIGN_TABLE, relations,
				   parsed->behavior);
}

void
cql_alter_view(Statement *statement)
{
	const Token *action = statement->tokens + 3;
	Registration entry;

	PreventCommandIfReadOnly("ALTER CONTINUOUS VIEW");
	for (action += action->kind != TOKEN_END; token_is(action, ".") && action[1].kind != TOKEN_END;)
		action += 2;
	if (token_is(action, "rename") || token_is(action, "owner") || token_is(action, "set") ||
		token_is(action, "reset"))
		statement_unsupported(statement, action,
							  psprintf("ALTER CONTINUOUS VIEW ... %s",
									   asc_toupper(action->value, strlen(action->value))));
	if ((!token_is(action, "pause") && !token_is(action, "resume")) || action[1].kind != TOKEN_END)
		statement_syntax_error(statement,
							   action + (token_is(action, "pause") || token_is(action, "resume")),
							   ALTER_HINT);

	statement_overwrite(statement, statement->tokens, statement->tokens + 2, "DROP TABLE");
	statement_overwrite(statement, action, action, "");

	/* The lock waits for a step that is under way, and lets readers be. */
	find_owned(linitial(castNode(DropStmt, statement_parse(statement, ALTER_HINT))->objects), true,
			   true, ShareRowExclusiveLock, false, &entry);
	entry.paused = token_is(action, "pause");
	entry.resumes += !entry.paused;
	registry_update(&entry);
	log_append_definitions_changed();
}
