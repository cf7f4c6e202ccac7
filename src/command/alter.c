/*
 * alter.c
 *	  ALTER STREAM and ALTER CONTINUOUS VIEW, which are parsed as ALTER TABLE.
 *
 * Renames, owners and dropped columns are then left to PostgreSQL, and to the
 * hooks in src/ddl/ that watch over the ordinary commands too.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "catalog/streamdef.h"
#include "command/add_column.h"
#include "command/command.h"
#include "command/execute.h"
#include "command/replace_view.h"
#include "command/stream_key.h"
#include "command/target.h"
#include "command/view_query.h"
#include "log/append.h"
#include "log/cut.h"
#include "view/refresh.h"

#define STREAM_HINT \
	"Write ALTER STREAM name, then ADD COLUMN, DROP COLUMN, ALTER COLUMN ... TYPE, ADD PRIMARY KEY, ADD UNIQUE, DROP CONSTRAINT, RENAME, OWNER TO, SET (options) or RESET (options)."
#define VIEW_HINT \
	"Write ALTER CONTINUOUS VIEW name, then PAUSE, RESUME, REFRESH, ACCEPT, RENAME, OWNER TO, SET (options) or RESET (options)."

/* Stored options, after a SET or a RESET of some */
static List *
merge_options(List *stored, List *given, bool resets)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, stored)
		if (options_find(given, lfirst_node(DefElem, cell)->defname) == NULL)
			result = lappend(result, lfirst(cell));
	return resets ? result : list_concat(result, given);
}

static void
set_stream_options(const Statement *statement, const Registration *entry, List *given, bool resets)
{
	List *stored = GetForeignTable(entry->relation)->options;
	List *actions = NIL;
	ListCell *cell;
	bool derived = registration_is_view(entry);

	/* A derived stream that follows its query's clock has no lateness of its own. */
	if (!resets)
		options_check_stream(statement->pstate, given,
							 derived ? viewdef_read(entry->definition)->options.own_clock
									 : streamdef_has_event_time(streamdef_of(entry->relation)),
							 derived);
	foreach(cell, stored)
		actions = lappend(actions, makeDefElemExtended(NULL, lfirst_node(DefElem, cell)->defname,
													   NULL, DEFELEM_DROP, -1));
	actions = list_concat(actions, options_to_store(merge_options(stored, given, resets)));
	if (actions != NIL)
		execute_alter_table(statement, entry->relation, AT_GenericOptions, NULL, (Node *) actions);

	/*
	 * The clock may now run otherwise, so give the views a step.  An empty stream would turn
	 * dormant.
	 */
	if (!derived && cut_totals(entry->id, SnapshotSelf).events > 0 &&
		(options_find(given, "lateness") != NULL || options_find(given, "idle") != NULL))
		log_append_mark(entry->id, TIME_MIN);
}

/* The option "force" in any SET of a statement, or NULL.  A RESET has no other way to get it. */
static DefElem *
find_force(List *changes)
{
	DefElem *force = NULL;
	ListCell *cell;

	foreach(cell, changes)
		if (force == NULL && lfirst_node(AlterTableCmd, cell)->subtype == AT_SetRelOptions)
			force = options_find((List *) lfirst_node(AlterTableCmd, cell)->def, "force");
	return force;
}

static void
change_options(const Statement *statement, Registration *entry, List *given, bool resets,
			   DefElem *force)
{
	List *for_stream = NIL;
	List *for_view = NIL;
	ListCell *cell;

	foreach(cell, given)
		options_check_alter(statement->pstate, lfirst(cell), entry->kind == KIND_STREAM,
							registration_is_view(entry), resets);
	if (entry->kind == KIND_VIEW)
		for_view = given;
	else if (registration_is_view(entry))
		options_divide(given, &for_stream, &for_view);
	else
		for_stream = given;

	if (for_stream != NIL)
		set_stream_options(statement, entry, for_stream, resets);
	if (for_view != NIL)
	{
		List *options =
			merge_options(viewdef_read(entry->definition)->stored_options, for_view, resets);

		if (force != NULL && options_find(options, force->defname) == NULL)
			options = lappend(options, force);
		replace_view_options(statement, entry, options);
	}
	registry_find(entry->relation, entry);
}

static bool
changes_column(const AlterTableCmd *change)
{
	return change->subtype == AT_AddColumn || change->subtype == AT_DropColumn ||
		   change->subtype == AT_AlterColumnType;
}

static bool
is_allowed(const AlterTableCmd *change, bool view)
{
	if (change->subtype == AT_AddConstraint || change->subtype == AT_DropConstraint)
		return !view && (change->def == NULL || stream_key_is_key(change->def));
	return change->subtype == AT_ChangeOwner || change->subtype == AT_SetRelOptions ||
		   change->subtype == AT_ResetRelOptions || (!view && changes_column(change));
}

static void
refuse_action(const Statement *statement, const Token *action, bool view)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("ALTER %s cannot make this change", view ? "CONTINUOUS VIEW" : "STREAM"),
			errhint("%s", view ? VIEW_HINT : STREAM_HINT),
			parser_errposition(statement->pstate, action->start));
}

static void
apply_change(const Statement *statement, Registration *entry, AlterTableCmd *change, DefElem *force)
{
	if (changes_column(change) && registration_is_view(entry))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change the columns of derived stream \"%s\"",
					   get_rel_name(entry->relation)),
				errhint("They are those of its query. Derive another stream."));
	if (change->subtype == AT_AddColumn)
		add_column_to_stream(statement, entry, change);
	else if (change->subtype == AT_AddConstraint)
		stream_key_add(statement, entry->relation, list_make1(change->def));
	else if (change->subtype == AT_SetRelOptions || change->subtype == AT_ResetRelOptions)
		change_options(statement, entry, (List *) change->def,
					   change->subtype == AT_ResetRelOptions, force);
	else
		execute_change(statement, entry->relation, change);
}

/*
 * Changing only a view's options must keep the worker out, but need not block the view's readers.
 */
static LOCKMODE
lock_for(List *changes, bool view)
{
	ListCell *cell;

	foreach(cell, changes)
		if (!view || lfirst_node(AlterTableCmd, cell)->subtype == AT_ChangeOwner)
			return AccessExclusiveLock;
	return ShareRowExclusiveLock;
}

static void
run_changes(const Statement *statement, const AlterTableStmt *alter, const Token *action, bool view)
{
	Registration entry;
	ListCell *cell;

	foreach(cell, alter->cmds)
		if (!is_allowed(lfirst(cell), view))
			refuse_action(statement, action, view);
	if (!target_find_owned(alter->relation, view, view, lock_for(alter->cmds, view),
						   alter->missing_ok, &entry))
		return;
	foreach(cell, alter->cmds)
		apply_change(statement, &entry, lfirst(cell), find_force(alter->cmds));
	foreach(cell, view ? NIL : alter->cmds)
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_SetRelOptions)
			stream_key_check_options(statement, entry.relation,
									 (List *) lfirst_node(AlterTableCmd, cell)->def);
	log_append_definitions_changed();
}

static void
run_rename(const Statement *statement, RenameStmt *rename, bool view)
{
	RenameStmt *query = makeNode(RenameStmt);
	Registration entry;

	if (!target_find_owned(rename->relation, view, view, AccessExclusiveLock, rename->missing_ok,
						   &entry))
		return;
	rename->relation = target_name(entry.relation);
	execute_utility(statement, (Node *) rename);
	if (rename->renameType != OBJECT_TABLE || !registration_is_view(&entry))
		return;

	query->renameType = OBJECT_VIEW;
	query->relation = target_name(entry.definition);
	query->newname = view_query_choose_name(entry.relation);
	execute_utility(statement, (Node *) query);
}

/*
 * PAUSE, RESUME, REFRESH [FORCE] or ACCEPT.  The statement is parsed as DROP TABLE, only to get at
 * the name.
 */
static void
run_verb(Statement *statement, const Token *action, bool view)
{
	bool force = token_starts(action, "refresh force");
	const DropStmt *parsed;
	Registration entry;

	if (action[1 + force].kind != TOKEN_END)
		statement_syntax_error(statement, action + 1 + force, VIEW_HINT);
	statement_overwrite(statement, statement->tokens, statement->tokens + 1 + view, "DROP TABLE");
	statement_overwrite(statement, action, action + force, "");
	parsed = castNode(DropStmt, statement_parse(statement, VIEW_HINT));

	/* The lock waits for a step that is under way, and does not block the view's readers. */
	if (!target_find_owned(makeRangeVarFromNameList(linitial(parsed->objects)), true, true,
						   ShareRowExclusiveLock, parsed->missing_ok, &entry))
		return;
	if (token_is(action, "refresh"))
		refresh_on_request(entry.relation, force);
	else if (token_is(action, "accept"))
		problems_clear_lasting(entry.id);
	else
	{
		entry.paused = token_is(action, "pause");
		entry.resumes += !entry.paused;
		registry_update(&entry);
		log_append_definitions_changed();
	}
}

void
command_alter(Statement *statement, bool view)
{
	const char *hint = view ? VIEW_HINT : STREAM_HINT;
	const Token *name = statement->tokens + 2 + view;
	const Token *action;
	Node *parsed;

	PreventCommandIfReadOnly(view ? "ALTER CONTINUOUS VIEW" : "ALTER STREAM");
	name += token_starts(name, "if exists") ? 2 : 0;
	if (!token_is_name(name))
		statement_syntax_error(statement, name, hint);
	for (action = name + 1; token_is(action, ".") && action[1].kind != TOKEN_END;)
		action += 2;
	if (token_is(action, "pause") || token_is(action, "resume") || token_is(action, "refresh") ||
		token_is(action, "accept"))
	{
		run_verb(statement, action, view);
		return;
	}

	statement_overwrite(statement, statement->tokens + 1, statement->tokens + 1 + view, "TABLE");
	parsed = statement_parse(statement, hint);
	if (IsA(parsed, AlterTableStmt))
		run_changes(statement, (AlterTableStmt *) parsed, action, view);
	else if (IsA(parsed, RenameStmt))
		run_rename(statement, (RenameStmt *) parsed, view);
	else
		refuse_action(statement, action, view);
}
