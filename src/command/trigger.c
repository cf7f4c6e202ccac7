/*
 * trigger.c
 *	  CREATE, ALTER and DROP CONTINUOUS TRIGGER.
 *
 * The statements have no likeness among PostgreSQL's, so each part is parsed by
 * itself, as part of some short statement, with the rest of the text blanked.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "commands/defrem.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_func.h"
#include "parser/parse_relation.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "catalog/streamdef.h"
#include "command/command.h"
#include "command/execute.h"
#include "consumer/consumer.h"
#include "ddl/trigger.h"
#include "key/digest.h"
#include "log/append.h"
#include "storage/registry.h"
#include "storage/triggers.h"
#include "support/role.h"
#include "syntax/clause.h"

#define CREATE_HINT \
	"Write CREATE CONTINUOUS TRIGGER name ON stream FOR EACH EVENT or FOR EACH TRANSACTION, " \
	"then PARTITION BY (columns), WHEN (condition) and WITH (options) if need be, " \
	"then EXECUTE FUNCTION name."
#define ALTER_HINT "Write ALTER CONTINUOUS TRIGGER name ON stream, then PAUSE, RESUME or RETRY."
#define DROP_HINT "Write DROP CONTINUOUS TRIGGER name ON stream."

/* "name ON stream" */
typedef struct Target
{
	const char *name;
	RangeVar *stream;
	Registration source; /* once the stream is found */
} Target;

static void
require(const Parser *parser, bool satisfied)
{
	if (!satisfied)
		statement_syntax_error(parser->statement, parser->next, parser->hint);
}

static Target
take_target(Parser *parser)
{
	Target target = {parser->next->value};
	int location;

	require(parser, token_is_name(parser->next));
	parser->next++;
	clause_expect(parser, "on");
	location = parser->next->start;
	target.stream = makeRangeVarFromNameList(clause_qualified_name(parser));
	target.stream->location = location;
	return target;
}

/* "(name, ...)", as Strings */
static List *
take_columns(Parser *parser)
{
	List *names = NIL;

	clause_expect(parser, "(");
	do
	{
		require(parser, token_is_name(parser->next));
		names = lappend(names, makeString(pstrdup(parser->next++->value)));
	} while (clause_accept(parser, ","));
	clause_expect(parser, ")");
	return names;
}

/*
 * Fill in target->source.  CREATE passes a lock mode that keeps two commands from making triggers
 * of one name, and does not block producers.
 */
static bool
find_stream(Target *target, LOCKMODE mode, bool missing_ok)
{
	Oid relid = RangeVarGetRelid(target->stream, AccessShareLock, true);

	if (!OidIsValid(relid) && missing_ok)
		return false;
	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("stream \"%s\" does not exist", target->stream->relname),
				errhint("stream.streams lists those that do."));
	if (!streamdef_is_stream(relid) || !registry_find(relid, &target->source))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a stream", target->stream->relname),
				errhint("A table or a continuous view takes ordinary triggers."));
	if (mode != NoLock && pg_class_aclcheck(relid, GetUserId(), ACL_TRIGGER) == ACLCHECK_OK)
		LockRelationOid(relid, mode);
	return true;
}

static Oid
find_function(List *name, Oid stream, bool per_transaction)
{
	Oid row = get_rel_type_id(stream);
	Oid type = per_transaction ? get_array_type(row) : row;
	Oid function = LookupFuncName(name, 1, &type, true);

	if (!OidIsValid(function))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
			errmsg("function %s(%s) does not exist", NameListToString(name), format_type_be(type)),
			errhint("FOR EACH EVENT passes one row of the stream, and FOR EACH TRANSACTION an "
					"array of them."));
	if (get_func_prokind(function) != PROKIND_FUNCTION || get_func_retset(function))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s is not a function that returns one value", NameListToString(name)),
				errhint("Its result is ignored, so it may as well return void."));
	return function;
}

/* Raise the errors that an ordinary trigger's WHEN condition would get, with their positions. */
static void
check_condition(const Statement *statement, Oid stream, Node *condition)
{
	Relation rel = relation_open(stream, NoLock);

	addNSItemToQuery(statement->pstate,
					 addRangeTableEntryForRelation(statement->pstate, rel, AccessShareLock,
												   makeAlias("new", NIL), false, false),
					 false, true, true);
	transformWhereClause(statement->pstate, copyObject(condition), EXPR_KIND_TRIGGER_WHEN, "WHEN");
	relation_close(rel, NoLock);
}

static void
check_key(const Target *target, List *key, bool per_transaction)
{
	ListCell *cell;

	if (key != NIL && per_transaction)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a trigger FOR EACH TRANSACTION cannot have PARTITION BY"),
				errhint("One transaction may have events of many keys. Use FOR EACH EVENT."));
	foreach(cell, key)
		if (get_attnum(target->source.relation, strVal(lfirst(cell))) <= 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("column \"%s\" of stream \"%s\" does not exist", strVal(lfirst(cell)),
						   target->stream->relname),
					errhint("PARTITION BY takes columns of the trigger's stream."));
}

/* Like the index of a constraint, the view has the trigger's own name if that is free. */
static RangeVar *
name_definition(const Target *target)
{
	Oid schema = get_rel_namespace(target->source.relation);
	char *name = pstrdup(target->name);

	if (!DatumGetBool(DirectFunctionCall2(has_schema_privilege_id, ObjectIdGetDatum(schema),
										  CStringGetTextDatum("CREATE"))))
		schema = RangeVarGetCreationNamespace(makeRangeVar(NULL, name, -1));
	if (isAnyTempNamespace(schema))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("continuous triggers cannot be temporary"),
				errhint("Put a schema in which you may create first in search_path."));
	if (OidIsValid(get_relname_relid(name, schema)) ||
		SearchSysCacheExists2(TYPENAMENSP, CStringGetDatum(name), ObjectIdGetDatum(schema)))
		name = ChooseRelationName(name, target->stream->relname, "trigger", schema, false);
	return makeRangeVar(get_namespace_name(schema), name, -1);
}

static void
create_definition(const Statement *statement, const Target *target, SelectStmt *query)
{
	ViewStmt *view = makeNode(ViewStmt);
	const TriggerDef *trigger;
	Oid definition;

	view->view = name_definition(target);
	view->query = (Node *) query;
	execute_utility(statement, (Node *) view);
	definition = RangeVarGetRelid(view->view, NoLock, false);

	/* Raise now the errors that the worker would meet: failing constants, and privileges. */
	trigger = triggerdef_read(definition);
	ExecInitExpr(expression_planner(trigger->condition), NULL);
	if (trigger->key != NULL)
		digest_check_key(trigger->stream, trigger->key, TRIGGER_KEY_NOUN);
	ddl_register_trigger(definition, trigger, target->source.id);
}

void
command_create_trigger(Statement *statement)
{
	Parser parser = {statement, statement->tokens + 3, CREATE_HINT};
	Target target = take_target(&parser);
	Node *condition = NULL;
	List *options = NIL;
	List *key = NIL;
	bool per_transaction;
	FuncExpr call = {0};
	List *function;
	Oid stream;

	PreventCommandIfReadOnly("CREATE CONTINUOUS TRIGGER");
	clause_expect(&parser, "for each");
	per_transaction = clause_accept(&parser, "transaction");
	require(&parser, per_transaction || clause_accept(&parser, "event"));
	if (clause_accept(&parser, "partition by"))
		key = take_columns(&parser);
	if (clause_accept(&parser, "when"))
		condition = castNode(SelectStmt, clause_parenthesis(&parser, "SELECT WHERE"))->whereClause;
	if (clause_accept(&parser, "with"))
		options =
			castNode(CreateStmt, clause_parenthesis(&parser, "CREATE TABLE t()WITH"))->options;
	clause_expect(&parser, "execute function");
	function = clause_qualified_name(&parser);
	clause_accept(&parser, "( )");
	require(&parser, parser.next->kind == TOKEN_END);
	options_for_trigger(statement->pstate, options);

	find_stream(&target, ShareUpdateExclusiveLock, false);
	stream = target.source.relation;
	check_key(&target, key, per_transaction);
	call.funcid = find_function(function, stream, per_transaction);
	triggerdef_check_privileges(&(TriggerDef){.stream = stream, .call = &call});
	if (triggers_find_name(target.source.id, target.name) != NULL)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("continuous trigger \"%s\" on stream \"%s\" already exists", target.name,
					   target.stream->relname),
				errhint("Drop it first, or choose another name."));
	if (isAnyTempNamespace(get_func_namespace(call.funcid)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a continuous trigger cannot call a temporary function"),
				errhint("Create the function in an ordinary schema."));
	if (condition != NULL)
		check_condition(statement, stream, condition);
	create_definition(
		statement, &target,
		triggerdef_wrap(target.name, stream, per_transaction, key, condition, function, options));
}

/*
 * Find and lock a trigger of the user's, or of the user's stream.  A worker that is calling it
 * notices that we wait, and gives way: see trigger/watch.c.
 */
static TriggerEntry *
find_owned(Target *target, LOCKMODE mode, bool missing_ok)
{
	TriggerEntry *entry = find_stream(target, NoLock, missing_ok)
							  ? triggers_find_name(target->source.id, target->name)
							  : NULL;

	if (entry != NULL && !role_acts_as_owner(entry->definition) &&
		!role_acts_as_owner(target->source.relation))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("must be owner of continuous trigger \"%s\" or of its stream", target->name));
	if (entry != NULL)
	{
		LockRelationOid(entry->definition, mode);
		entry = triggers_find_id(entry->id, SnapshotSelf);
	}
	if (entry == NULL && !missing_ok)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("continuous trigger \"%s\" on stream \"%s\" does not exist", target->name,
					   target->stream->relname),
				errhint("stream.triggers lists those that do."));
	return entry;
}

void
command_alter_trigger(Statement *statement)
{
	Parser parser = {statement, statement->tokens + 3, ALTER_HINT};
	Target target = take_target(&parser);
	bool pause = clause_accept(&parser, "pause");
	bool retry = !pause && clause_accept(&parser, "retry");
	TriggerEntry *entry;

	require(&parser,
			(pause || retry || clause_accept(&parser, "resume")) && parser.next->kind == TOKEN_END);
	PreventCommandIfReadOnly("ALTER CONTINUOUS TRIGGER");
	entry = find_owned(&target, ShareRowExclusiveLock, false);
	if (retry)
	{
		/* Keep retention from deleting the rejects until it can see that they are wanted. */
		consumer_lock_start(entry->source);
		entry->retry_through = entry->progress.failed;
	}
	else
	{
		entry->paused = pause;
		entry->resumes += !pause;
	}
	triggers_remove(entry->id);
	triggers_insert(entry);
	log_append_definitions_changed();
}

void
command_drop_trigger(Statement *statement)
{
	Parser parser = {statement, statement->tokens + 3, DROP_HINT};
	bool missing_ok = clause_accept(&parser, "if exists");
	Target target = take_target(&parser);
	const TriggerEntry *entry;

	require(&parser, parser.next->kind == TOKEN_END);
	PreventCommandIfReadOnly("DROP CONTINUOUS TRIGGER");
	if ((entry = find_owned(&target, AccessExclusiveLock, missing_ok)) == NULL)
	{
		ereport(NOTICE,
				errmsg("continuous trigger \"%s\" on stream \"%s\" does not exist, skipping",
					   target.name, target.stream->relname));
		return;
	}
	performDeletion(&(ObjectAddress){RelationRelationId, entry->definition, 0}, DROP_RESTRICT, 0);
	CommandCounterIncrement();
}
