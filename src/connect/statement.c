/*
 * statement.c
 *	  CREATE, ALTER and DROP CONTINUOUS SOURCE and SINK.
 *
 * Each becomes the like command on the connector's foreign table, which PostgreSQL runs with its
 * own checks of names and privileges.
 */
#include "postgres.h"

#include <signal.h>

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "catalog/marker.h"
#include "catalog/options.h"
#include "catalog/ready.h"
#include "catalog/viewdef.h"
#include "command/execute.h"
#include "command/target.h"
#include "connect/catalog.h"
#include "connect/connector.h"
#include "connect/launch.h"
#include "connect/statement.h"
#include "support/role.h"
#include "syntax/clause.h"
#include "timeline.h"
#include "wakeup/wakeup.h"

#define CREATE_HINT \
	"Write CREATE CONTINUOUS SOURCE name INTO stream FROM SERVER server, or CREATE CONTINUOUS " \
	"SINK name FROM stream INTO SERVER server, then WITH (options)."
#define ALTER_HINT \
	"Write ALTER CONTINUOUS SOURCE or SINK, its name, then PAUSE, RESUME, SET (options) or " \
	"RESET (options)."
#define DROP_HINT "Write DROP CONTINUOUS SOURCE or SINK, then IF EXISTS if need be, then its name."

/* How long a statement lets the worker's transaction go on, before it ends the worker */
#define PATIENCE_MILLISECONDS 500
#define POLL_MILLISECONDS 2

static RangeVar *
take_name(Parser *parser)
{
	int location = parser->next->start;
	RangeVar *name = makeRangeVarFromNameList(clause_qualified_name(parser));

	name->location = location;
	return name;
}

static void
expect_end(const Parser *parser)
{
	if (parser->next->kind != TOKEN_END)
		statement_syntax_error(parser->statement, parser->next, parser->hint);
}

/* Options in parentheses, each with a String for its value.  One without a value is true. */
static List *
take_options(Parser *parser)
{
	ParseState *pstate = parser->statement->pstate;
	List *options = NIL;
	ListCell *cell;

	foreach(cell, castNode(CreateStmt, clause_parenthesis(parser, "CREATE TABLE t()WITH"))->options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (option->defnamespace != NULL || strcmp(option->defname, CONNECTOR_OPTION_KIND) == 0 ||
			strcmp(option->defname, CONNECTOR_OPTION_SETTINGS) == 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("unrecognized option \"%s\"", option->defname),
					parser_errposition(pstate, option->location));
		if (options_find(options, option->defname) != NULL)
			errorConflictingDefElem(option, pstate);
		option->arg = (Node *) makeString(option->arg != NULL ? defGetString(option) : "true");
		options = lappend(options, option);
	}
	return options;
}

static const ConnectorKind *
find_kind(const char *server, const char *noun)
{
	const ServerType *type = kinds_find_server_type(GetForeignServerByName(server, false)->fdwid);
	const ConnectorKind *kind = kinds_find(type, noun);

	if (kind == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("server \"%s\" cannot have a continuous %s", server, noun),
				errhint("A source needs a server of the wrapper kafka, and a sink one of kafka or "
						"webhook."));
	return kind;
}

static Constraint *
make_target_constraint(Oid target)
{
	Constraint *check = makeNode(Constraint);

	check->contype = CONSTR_CHECK;
	check->conname = CONNECTOR_CONSTRAINT;
	check->raw_expr = (Node *) marker_make_call(
		CONNECTOR_MARKER, list_make1(marker_make_literal(psprintf("%u", target), "regclass", -1)),
		-1);
	check->initially_valid = true;
	compat_enforce(check);
	check->location = -1;
	return check;
}

static void
create(Statement *statement, const char *noun, bool is_sink)
{
	Parser parser = {statement, statement->tokens + 3, CREATE_HINT};
	CreateForeignTableStmt *table = makeNode(CreateForeignTableStmt);
	Connector wanted = {.settings = viewdef_current_settings()};
	const Connector *connector;
	RangeVar *target;
	Oid schema;

	table->base.relation = take_name(&parser);
	clause_expect(&parser, is_sink ? "from" : "into");
	target = take_name(&parser);
	clause_expect(&parser, is_sink ? "into server" : "from server");
	if (!token_is_name(parser.next))
		statement_syntax_error(statement, parser.next, parser.hint);
	table->servername = pstrdup(parser.next++->value);
	if (clause_accept(&parser, "with"))
		wanted.options = take_options(&parser);
	expect_end(&parser);

	wanted.kind = find_kind(table->servername, noun);
	wanted.target = RangeVarGetRelid(target, AccessShareLock, false);
	schema = RangeVarGetCreationNamespace(table->base.relation);
	if (isAnyTempNamespace(schema) || get_rel_persistence(wanted.target) == RELPERSISTENCE_TEMP)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a continuous %s cannot be temporary, or use a temporary table", noun),
				errhint("Its worker could not reach your session's objects."));

	ready_create();
	table->base.tableElts = list_make1(make_target_constraint(wanted.target));
	table->options = connector_stored_options(&wanted);
	execute_utility(statement, (Node *) table);

	connector = connector_read(get_relname_relid(table->base.relation->relname, schema));
	connector->kind->check_target(connector);
	if (connector->kind->create != NULL)
		connector->kind->create(connector);
}

/*
 * Lock a connector against its worker's transactions.  Those are short, unless one waits for a
 * user's lock, perhaps for ours.  Ending the worker then loses nothing, and another takes its
 * place.
 */
static void
lock_out_worker(Oid id)
{
	pid_t worker;

	for (int waited = 0; waited < PATIENCE_MILLISECONDS; waited += POLL_MILLISECONDS)
	{
		if (ConditionalLockRelationOid(id, AccessExclusiveLock))
			return;
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 POLL_MILLISECONDS, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	if ((worker = launch_find_worker(id)) != 0)
		kill(worker, SIGTERM);
	LockRelationOid(id, AccessExclusiveLock);
}

/* Find and lock a connector of the user's. */
static const Connector *
find_owned(const RangeVar *name, const char *noun, bool missing_ok)
{
	Oid id = RangeVarGetRelid(name, NoLock, true);
	const Connector *connector = connector_read(id);

	if (OidIsValid(id) && (connector == NULL || strcmp(connector_noun(connector->kind), noun) != 0))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a continuous %s", name->relname, noun),
				errhint("stream.connectors lists the sources and sinks."));
	if (connector != NULL && !role_acts_as_owner(id))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of continuous %s \"%s\"", noun, name->relname));
	if (connector != NULL)
	{
		lock_out_worker(id);
		connector = connector_read(id);
	}
	if (connector == NULL && !missing_ok)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("continuous %s \"%s\" does not exist", noun, name->relname),
				errhint("stream.connectors lists those that do."));
	return connector;
}

static void
change_options(const Statement *statement, const Connector *before, List *given, bool resets)
{
	AlterTableStmt *alter = makeNode(AlterTableStmt);
	AlterTableCmd *change = makeNode(AlterTableCmd);
	const Connector *after;
	List *actions = NIL;
	ListCell *cell;

	foreach(cell, given)
	{
		DefElem *action = copyObject(lfirst_node(DefElem, cell));
		bool is_set = options_find(before->options, action->defname) != NULL;

		action->defaction = resets ? DEFELEM_DROP : is_set ? DEFELEM_SET : DEFELEM_ADD;
		if (is_set || !resets)
			actions = lappend(actions, action);
	}
	change->subtype = AT_GenericOptions;
	change->def = (Node *) actions;
	alter->relation = target_name(before->id);
	alter->cmds = list_make1(change);
	alter->objtype = OBJECT_FOREIGN_TABLE;
	execute_utility(statement, (Node *) alter);

	after = connector_read(before->id);
	if (OidIsValid(after->target))
	{
		LockRelationOid(after->target, AccessShareLock);
		after->kind->check_target(after);
	}
	if (after->kind->alter != NULL)
		after->kind->alter(before, after, given);
}

static void
alter(Statement *statement, const char *noun)
{
	Parser parser = {statement, statement->tokens + 3, ALTER_HINT};
	const RangeVar *name = take_name(&parser);
	bool pauses = clause_accept(&parser, "pause");
	bool resumes = !pauses && clause_accept(&parser, "resume");
	bool resets = !pauses && !resumes && clause_accept(&parser, "reset");
	const Connector *connector;
	ConnectorState state;
	List *given = NIL;

	if (!pauses && !resumes)
	{
		if (!resets)
			clause_expect(&parser, "set");
		given = take_options(&parser);
	}
	expect_end(&parser);

	connector = find_owned(name, noun, false);
	if (given != NIL)
		change_options(statement, connector, given, resets);
	if (resumes && connector->kind->resume != NULL)
		connector->kind->resume(connector);

	/* A connector that stays paused keeps the reason for which it paused itself. */
	state = catalog_read_state(connector->id);
	if (!state.paused || resumes)
		state = (ConnectorState){.paused = pauses,
								 .changes = state.changes,
								 .messages = state.messages,
								 .retry_at = TIME_MIN,
								 .since = GetCurrentTimestamp()};
	state.changes++;
	catalog_write_state(connector->id, &state);
	wakeup_at_commit(WAKEUP_CONNECTORS);
}

static void
drop(Statement *statement, const char *noun)
{
	Parser parser = {statement, statement->tokens + 3, DROP_HINT};
	bool missing_ok = clause_accept(&parser, "if exists");
	const RangeVar *name = take_name(&parser);
	DropStmt *command = makeNode(DropStmt);
	const Connector *connector;

	command->behavior = clause_accept(&parser, "cascade") ? DROP_CASCADE : DROP_RESTRICT;
	if (command->behavior == DROP_RESTRICT)
		clause_accept(&parser, "restrict");
	expect_end(&parser);
	if ((connector = find_owned(name, noun, missing_ok)) == NULL)
	{
		ereport(NOTICE,
				errmsg("continuous %s \"%s\" does not exist, skipping", noun, name->relname));
		return;
	}
	command->removeType = OBJECT_FOREIGN_TABLE;
	command->objects =
		list_make1(list_make2(makeString(get_namespace_name(get_rel_namespace(connector->id))),
							  makeString(pstrdup(connector->name))));
	execute_utility(statement, (Node *) command);
}

/* The statement's first words are CREATE, ALTER or DROP, CONTINUOUS, and SOURCE or SINK. */
void
statement_run_connector(Statement *statement)
{
	const char *noun = statement->tokens[2].value;
	const char *command = psprintf("%s continuous %s", statement->tokens->value, noun);

	PreventCommandIfReadOnly(asc_toupper(command, strlen(command)));
	if (token_is(statement->tokens, "create"))
		create(statement, noun, token_is(statement->tokens + 2, "sink"));
	else if (token_is(statement->tokens, "alter"))
		alter(statement, noun);
	else
		drop(statement, noun);
}
