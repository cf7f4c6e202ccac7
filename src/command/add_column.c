/*
 * add_column.c
 *	  ALTER STREAM ... ADD COLUMN.
 *
 * Stored events are never rewritten.  Those that are older than a column have
 * the value that its default had when it was added, as the rows of a table do.
 */
#include "postgres.h"

#include "access/table.h"
#include "common/pg_prng.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "command/add_column.h"
#include "command/execute.h"
#include "command/stream_key.h"
#include "command/stream_table.h"
#include "log/append.h"
#include "log/order.h"

/*
 * Stored events may still have the id of a dropped column, of which a dump keeps no trace.  Giving
 * that id to a new column would revive the old values.  So a new id is drawn at random, from a
 * range that CREATE STREAM never uses.
 */
#define FIRST_ADDED_ID 2048
#define LAST_ADDED_ID ((1 << 28) - 1)

static int
choose_id(Oid relid)
{
	const StreamDef *stream = streamdef_of(relid);
	bool taken;
	int id;

	do
	{
		id = (int) pg_prng_uint64_range(&pg_global_prng_state, FIRST_ADDED_ID, LAST_ADDED_ID);
		taken = false;
		for (int i = 0; i < stream->columns->natts; i++)
			taken |= stream->column_ids[i] == id;
	} while (taken);
	return id;
}

/* Does a stream retain any event?  add_column_to_stream()'s lock keeps other writers out. */
static bool
has_events(int64 source)
{
	bool found = log_has_own_events(source);
	LogEntry *unordered;
	int64 count;

	PushActiveSnapshot(GetLatestSnapshot());
	unordered = order_find_new(GetActiveSnapshot(), &count);
	for (int64 i = 0; i < count; i++)
		found |= unordered[i].source == source && unordered[i].transaction.events > 0;
	found |= cut_totals(source, GetActiveSnapshot()).events >
			 cut_trimmed(source, GetActiveSnapshot()).events;
	PopActiveSnapshot();
	return found;
}

/*
 * The new column's value in existing events: its default, unless that is generated or volatile and
 * so would differ from event to event.
 */
static Const *
value_for_old_events(Relation rel, Form_pg_attribute column)
{
	Node *value = build_column_default(rel, column->attnum);

	if (value != NULL && !column->attgenerated &&
		!contain_volatile_functions((Node *) expression_planner((Expr *) copyObject(value))))
		return (Const *) evaluate_expr(expression_planner((Expr *) value), column->atttypid,
									   column->atttypmod, column->attcollation);
	if (value != NULL && !column->attnotnull)
		ereport(NOTICE,
				errmsg("column \"%s\" is null in the events that stream \"%s\" already has",
					   NameStr(column->attname), RelationGetRelationName(rel)),
				errdetail("Only a default that is the same for all of them applies to them."));
	return makeNullConst(column->atttypid, column->atttypmod, column->attcollation);
}

static void
check_null(Relation rel, Form_pg_attribute column)
{
	if (column->attnotnull)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("column \"%s\" would be null in the events that stream \"%s\" already has",
					   NameStr(column->attname), RelationGetRelationName(rel)),
				errhint("Give it a constant default, or leave out NOT NULL."));
	if (getBaseType(column->atttypid) != column->atttypid)
		domain_check((Datum) 0, true, column->atttypid, NULL, NULL);
}

/* The digits of the column's "missing" option, or NULL for a null */
static char *
describe_missing(Oid relid, const char *name)
{
	Relation rel = table_open(relid, NoLock);
	Form_pg_attribute column = TupleDescAttr(RelationGetDescr(rel), get_attnum(relid, name) - 1);
	const Const *value = value_for_old_events(rel, column);
	char *digits = NULL;
	StringInfoData encoded;

	if (value->constisnull)
		check_null(rel, column);
	else
	{
		initStringInfo(&encoded);
		value_encode(value_codec(column->atttypid), value->constvalue, &encoded);
		digits = palloc0(2 * (Size) encoded.len + 1);
		hex_encode(encoded.data, encoded.len, digits);
	}
	table_close(rel, NoLock);
	return digits;
}

void
add_column_to_stream(const Statement *statement, const Registration *entry, AlterTableCmd *change)
{
	ColumnDef *column = castNode(ColumnDef, change->def);
	char *name = pstrdup(column->colname);
	List *elements = list_make1(column);
	List *keys = stream_key_extract(&elements);
	char *missing;

	Assert(CheckRelationOidLockedByMe(entry->relation, AccessExclusiveLock, false));
	if (change->missing_ok && get_attnum(entry->relation, name) > 0)
	{
		ereport(NOTICE, errcode(ERRCODE_DUPLICATE_COLUMN),
				errmsg("column \"%s\" of stream \"%s\" already exists, skipping", name,
					   get_rel_name(entry->relation)));
		return;
	}

	/* Our chunks in memory have the old layout, and must take no rows of the new one. */
	log_append_flush();
	stream_table_prepare_column(statement, column, choose_id(entry->relation));
	execute_alter_table(statement, entry->relation, AT_AddColumn, NULL, (Node *) column);
	if (has_events(entry->id) && (missing = describe_missing(entry->relation, name)) != NULL)
		execute_alter_table(statement, entry->relation, AT_AlterColumnGenericOptions, name,
							(Node *) list_make1(makeDefElem(COLUMN_OPTION_MISSING,
															(Node *) makeString(missing), -1)));
	stream_key_add(statement, entry->relation, keys);
}
