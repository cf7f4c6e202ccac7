/*
 * stream_table.c
 *	  Making the foreign table of a stream, whether derived or not.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/lsyscache.h"

#include "catalog/streamdef.h"
#include "command/execute.h"
#include "command/stream_table.h"
#include "compat.h"

void
stream_table_check_constraint(const Statement *statement, const Constraint *constraint)
{
	if (constraint->contype == CONSTR_EXCLUSION || constraint->contype == CONSTR_FOREIGN)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a stream cannot have foreign keys or exclusion constraints"),
				errhint("A stream can have NOT NULL and CHECK constraints, and one key."),
				parser_errposition(statement->pstate, constraint->location));
}

/* An unquoted name is parsed as a type, and "timestamp" gains a schema. */
const char *
stream_table_time_name(DefElem *option)
{
	if (option == NULL)
		return NULL;
	return IsA(option->arg, TypeName) ? strVal(llast(((TypeName *) option->arg)->names))
									  : defGetString(option);
}

/* Check a column's constraints, and give it the id that names it in stored events. */
void
stream_table_prepare_column(const Statement *statement, ColumnDef *column, int id)
{
	ListCell *cell;

	foreach(cell, column->constraints)
	{
		stream_table_check_constraint(statement, lfirst(cell));
		compat_store_generated(lfirst_node(Constraint, cell));
	}
	column->fdwoptions =
		list_make1(makeDefElem(COLUMN_OPTION_ID, (Node *) makeString(psprintf("%d", id)), -1));
}

static void
prepare_columns(const Statement *statement, List *elements, const char *event_time)
{
	int id = 0;
	ListCell *cell;

	foreach(cell, elements)
	{
		ColumnDef *column = lfirst(cell);

		if (!IsA(column, ColumnDef))
			continue;
		stream_table_prepare_column(statement, column, ++id);
		if (event_time != NULL && strcmp(column->colname, event_time) == 0)
			column->fdwoptions =
				lappend(column->fdwoptions,
						makeDefElem(COLUMN_OPTION_EVENT_TIME, (Node *) makeString("true"), -1));
	}
}

static void
check_event_time(const Statement *statement, Oid relid, DefElem *option)
{
	const char *name = stream_table_time_name(option);
	AttrNumber attnum = get_attnum(relid, name);

	if (attnum <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("event_time column \"%s\" does not exist", name),
				errhint("Name one of the stream's columns."),
				parser_errposition(statement->pstate, option->location));
	if (!streamdef_is_time_type(get_atttype(relid, attnum)))
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("event_time column \"%s\" must be of type timestamptz, timestamp or date", name),
			errhint("A generated column can compute the time from other columns."),
			parser_errposition(statement->pstate, option->location));
}

DefElem *
stream_table_zone_option(const char *zone)
{
	return makeDefElem("timezone", (Node *) makeString(pstrdup(zone)), -1);
}

/* A name such as serial is no type's, and is left for CREATE FOREIGN TABLE to judge. */
static bool
is_local_type(const TypeName *name)
{
	Oid type = LookupTypeNameOid(NULL, name, true);

	return OidIsValid(type) && streamdef_is_local_type(type);
}

/* The options to store.  A local event time is in the session's time zone, unless they give one. */
static List *
stored_options(const CreateStmt *table, const char *event_time)
{
	List *options = options_to_store(table->options);
	ListCell *cell;

	if (event_time == NULL || options_find(options, "timezone") != NULL)
		return options;
	foreach(cell, table->tableElts)
	{
		const ColumnDef *column = lfirst(cell);

		if (IsA(column, ColumnDef) && strcmp(column->colname, event_time) == 0 &&
			is_local_type(column->typeName))
			return lappend(options,
						   stream_table_zone_option(pg_get_timezone_name(session_timezone)));
	}
	return options;
}

/* Create the foreign table that has a CreateStmt's columns and options, and return its OID. */
Oid
stream_table_create(const Statement *statement, const CreateStmt *table)
{
	CreateForeignTableStmt *create = makeNode(CreateForeignTableStmt);
	DefElem *event_time = options_for_stream(statement->pstate, table->options).event_time;
	Oid relid;

	Assert(table->relation->schemaname != NULL);
	create->base = *table;
	create->base.type = T_CreateForeignTableStmt;
	prepare_columns(statement, create->base.tableElts, stream_table_time_name(event_time));
	create->servername = "stream";
	create->options = stored_options(table, stream_table_time_name(event_time));
	create->base.options = NIL;
	execute_utility(statement, (Node *) create);

	relid = RangeVarGetRelid(table->relation, NoLock, false);
	if (event_time != NULL)
		check_event_time(statement, relid, event_time);
	return relid;
}
