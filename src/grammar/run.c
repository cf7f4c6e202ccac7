/*
 * run.c
 *	  Making a bare statement's errors and command tag its own, not a DO's.
 */
#include "postgres.h"

#include "commands/proclang.h"
#include "mb/pg_wchar.h"
#include "tcop/utility.h"

#include "grammar/bare.h"

static ProcessUtility_hook_type next_process_utility;

typedef struct Running
{
	const char *source; /* what was parsed: this statement, and perhaps others */
	const char *text;
	int start;
	MemoryContext context;
} Running;

/* The option that has the command's text, if it is a bare statement */
static const DefElem *
bare_body(const Node *command)
{
	const List *options = IsA(command, DoStmt) ? ((const DoStmt *) command)->args : NIL;
	const DefElem *body;
	const DefElem *language;

	if (list_length(options) != 2)
		return NULL;
	body = linitial_node(DefElem, options);
	language = lsecond_node(DefElem, options);
	if (body->location < 0 || language->location >= 0 ||
		strcmp(strVal(language->arg), BARE_LANGUAGE) != 0)
		return NULL;
	return body;
}

/*
 * The handler looks for its block between quotes in the client's text.  Not
 * finding it, it reports the block as an internal query, which we undo.  Other
 * internal queries, such as a function's, are left as they are.
 */
static void
restore_error_position(void *arg)
{
	const Running *running = arg;
	MemoryContext caller;
	ErrorData *error;

	if (getinternalerrposition() <= 0)
		return;

	caller = MemoryContextSwitchTo(running->context);
	error = CopyErrorData();
	MemoryContextSwitchTo(caller);
	if (error->internalquery != NULL && strcmp(error->internalquery, running->text) == 0)
	{
		errposition(pg_mbstrlen_with_len(running->source, running->start) + error->internalpos);
		internalerrposition(0);
		internalerrquery(NULL);
	}
	FreeErrorData(error);
}

static void
on_utility(PlannedStmt *statement, const char *source, bool read_only,
		   ProcessUtilityContext context, ParamListInfo parameters, QueryEnvironment *environment,
		   DestReceiver *destination, QueryCompletion *completion)
{
	ProcessUtility_hook_type run =
		next_process_utility ? next_process_utility : standard_ProcessUtility;
	const DefElem *body = bare_body(statement->utilityStmt);
	Running running;
	ErrorContextCallback callback = {error_context_stack, restore_error_position, &running};
	List *found = body != NULL ? bare_find(strVal(body->arg)) : NIL;

	if (found == NIL)
	{
		run(statement, source, read_only, context, parameters, environment, destination,
			completion);
		return;
	}

	if (!OidIsValid(get_language_oid(BARE_LANGUAGE, true)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"stream\" is not installed in this database"),
				errhint("Run CREATE EXTENSION stream as a superuser."));

	running = (Running){source, strVal(body->arg), body->location, CurrentMemoryContext};
	error_context_stack = &callback;
	run(statement, source, read_only, context, parameters, environment, destination, completion);
	error_context_stack = callback.previous;

	if (completion != NULL)
		SetQueryCompletion(completion, ((const BareStatement *) linitial(found))->tag, 0);
}

void
bare_run_init(void)
{
	next_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}
