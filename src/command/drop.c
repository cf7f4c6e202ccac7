/*
 * drop.c
 *	  DROP STREAM and DROP CONTINUOUS VIEW, which are parsed as DROP TABLE.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/viewdef.h"
#include "command/command.h"
#include "command/execute.h"
#include "command/target.h"
#include "storage/inputs.h"
#include "storage/registry.h"
#include "storage/triggers.h"
#include "support/role.h"

#define DROP_HINT "Write DROP STREAM or DROP CONTINUOUS VIEW, then names, then CASCADE if need be."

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
		execute_own_command(statement, (Node *) drop);
}

static int
by_text(const ListCell *left, const ListCell *right)
{
	return strcmp(lfirst(left), lfirst(right));
}

/* A sentence for each view or trigger that reads an object, leaving out the views in "going" */
static List *
describe_readers(const Registration *entry, List *going)
{
	List *lines = NIL;
	Registration reader;
	ListCell *cell;

	foreach(cell, inputs_of_source(entry->id))
		if (((const Input *) lfirst(cell))->column_id == 0 &&
			registry_find_id(((const Input *) lfirst(cell))->view, SnapshotSelf, &reader) &&
			!list_member_oid(going, reader.relation))
			lines = lappend(lines, psprintf("%s \"%s\" reads it.",
											reader.kind == KIND_VIEW ? "Continuous view" : "Stream",
											get_rel_name(reader.relation)));
	foreach(cell, triggers_list(SnapshotSelf))
		if (((const TriggerEntry *) lfirst(cell))->source == entry->id)
			lines = lappend(lines, psprintf("Continuous trigger \"%s\" is on it.",
											NameStr(((const TriggerEntry *) lfirst(cell))->name)));
	list_sort(lines, by_text);
	return lines;
}

/*
 * Refuse to drop what others read.  PostgreSQL would refuse too, but its message would speak of
 * foreign tables and of the views that hold queries.
 */
static void
check_no_readers(Oid relid, List *going)
{
	StringInfoData detail;
	Registration entry;
	ListCell *cell;

	registry_find(relid, &entry);
	initStringInfo(&detail);
	foreach(cell, describe_readers(&entry, going))
		appendStringInfo(&detail, "%s%s", detail.len > 0 ? "\n" : "", (char *) lfirst(cell));
	if (detail.len > 0)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop %s \"%s\" because other objects depend on it",
					   target_noun(entry.kind == KIND_VIEW), get_rel_name(relid)),
				errdetail_internal("%s", detail.data),
				errhint("Use DROP ... CASCADE to drop the dependent objects too."));
}

/*
 * Drop the streams or the views' tables.  If some other object depends on one, keep PostgreSQL's
 * detail but word the message in our terms.
 */
static void
drop_tables(const Statement *statement, bool views, List *names, DropBehavior behavior)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		drop_relations(statement, views ? OBJECT_TABLE : OBJECT_FOREIGN_TABLE, names, behavior);
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (geterrcode() != ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST || behavior == DROP_CASCADE ||
			list_length(names) != 1)
			PG_RE_THROW();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		error->message = psprintf("cannot drop %s \"%s\" because other objects depend on it",
								  target_noun(views), strVal(llast(linitial(names))));
		ReThrowError(error);
	}
	PG_END_TRY();
}

static void
drop_owned(const Statement *statement, bool views, List *names, const DropStmt *parsed)
{
	List *going = NIL;
	List *relations = NIL;
	List *definitions = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		Registration entry;

		if (!target_find_owned(makeRangeVarFromNameList(lfirst(cell)), views, false,
							   AccessExclusiveLock, parsed->missing_ok, &entry))
			continue;
		going = lappend_oid(going, entry.relation);
		relations = lappend(relations, qualified_name(entry.relation));
		if (registration_is_view(&entry))
			definitions = lappend(definitions, qualified_name(entry.definition));
	}
	foreach(cell, parsed->behavior == DROP_RESTRICT ? going : NIL)
		check_no_readers(lfirst_oid(cell), going);

	/* Drop the queries without CASCADE, or ddl/hooks.c would drop their tables too. */
	drop_relations(statement, OBJECT_VIEW, definitions, DROP_RESTRICT);
	drop_tables(statement, views, relations, parsed->behavior);
}

/*
 * If "name" is another user's view that reads a relation of the current user's, return the view's
 * owner; otherwise InvalidOid.  The lookup needs no USAGE on the view's schema, since its owner
 * could otherwise hide it there.
 */
static Oid
owner_of_reader(List *name, Oid *relid)
{
	const RangeVar *given = makeRangeVarFromNameList(name);
	Registration entry;
	ListCell *cell;

	*relid = given->schemaname != NULL
				 ? get_relname_relid(given->relname, get_namespace_oid(given->schemaname, true))
				 : RelnameGetRelid(given->relname);
	if (!OidIsValid(*relid) || !registry_find(*relid, &entry) || !registration_is_view(&entry) ||
		entry.relation != *relid || role_acts_as_owner(*relid))
		return InvalidOid;
	foreach(cell, viewdef_relations(entry.definition, true))
		if (role_acts_as_owner(lfirst_oid(cell)))
			return role_owner_of(*relid);
	return InvalidOid;
}

/*
 * A view retains its sources' changes and blocks their owners' commands.  So the owner of a source
 * may drop the view, and does so in the name of the view's owner.
 */
void
command_drop(Statement *statement, bool views)
{
	const DropStmt *parsed;
	List *own = NIL;
	ListCell *cell;

	PreventCommandIfReadOnly(views ? "DROP CONTINUOUS VIEW" : "DROP STREAM");
	statement_overwrite(statement, statement->tokens + 1, statement->tokens + (views ? 2 : 1),
						"TABLE");
	parsed = castNode(DropStmt, statement_parse(statement, DROP_HINT));

	foreach(cell, parsed->objects)
	{
		Oid relid;
		Oid owner = owner_of_reader(lfirst(cell), &relid);
		RoleSwitch outside;

		if (!OidIsValid(owner))
		{
			own = lappend(own, lfirst(cell));
			continue;
		}
		outside = role_enter_safely(owner);
		drop_owned(statement, views, list_make1(qualified_name(relid)), parsed);
		role_leave(outside);
	}
	drop_owned(statement, views, own, parsed);
}
