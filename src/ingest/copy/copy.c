/*
 * copy.c
 *	  Running the common forms of COPY into a stream with our own reader of lines.
 *
 * A command that we decline, as we do all of them when stream.fast_copy is off, runs as usual and
 * reaches the same routines of insert.c.  The two ways must differ in nothing but speed.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "commands/progress.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/parse_relation.h"
#include "pgstat.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "catalog/streamdef.h"
#include "compat.h"
#include "ingest/copy/copy.h"
#include "ingest/copy/lines.h"
#include "ingest/insert.h"

static bool fast_copy = true;

/* A command that will be refused is declined, so that PostgreSQL says why. */
static bool
takes_command(const CopyStmt *command)
{
	Oid role = command->is_program ? ROLE_PG_EXECUTE_SERVER_PROGRAM : ROLE_PG_READ_SERVER_FILES;

	return fast_copy && command->is_from && command->whereClause == NULL &&
		   lines_support(command->options) && !XactReadOnly && !IsInParallelMode() &&
		   (command->filename == NULL || has_privs_of_role(GetUserId(), role));
}

/* The command's stream, if nothing but insert.c acts on its rows; or NULL */
static Relation
open_stream(const CopyStmt *command)
{
	Oid relid = RangeVarGetRelid(command->relation, RowExclusiveLock, true);
	const TupleConstr *constraints;
	FdwRoutine ours;
	Relation rel;

	if (!OidIsValid(relid) || !streamdef_is_stream(relid))
		return NULL;
	rel = table_open(relid, NoLock);
	constraints = RelationGetDescr(rel)->constr;
	ingest_insert_routines(&ours);
	if (GetFdwRoutineForRelation(rel, false)->ExecForeignInsert == ours.ExecForeignInsert &&
		rel->trigdesc == NULL && (constraints == NULL || !constraints->has_generated_stored))
		return rel;
	table_close(rel, NoLock);
	return NULL;
}

/* Check the privilege to insert the columns, and make the stream the executor's target. */
static ResultRelInfo *
begin_target(EState *estate, ParseState *parser, Relation rel, List *columns)
{
	ParseNamespaceItem *item =
		addRangeTableEntryForRelation(parser, rel, RowExclusiveLock, NULL, false, false);
	ResultRelInfo *target = makeNode(ResultRelInfo);
	Bitmapset *inserted = NULL;
	ListCell *cell;

	foreach(cell, CopyGetAttnums(RelationGetDescr(rel), rel, columns))
		inserted = bms_add_member(inserted, lfirst_int(cell) - FirstLowInvalidHeapAttributeNumber);
	compat_permissions_of(item)->requiredPerms = ACL_INSERT;
	compat_permissions_of(item)->insertedCols = inserted;
	compat_check_and_use_range_table(estate, parser);
	ExecInitResultRelation(estate, target, 1);
	return target;
}

static uint64
insert_rows(EState *estate, ResultRelInfo *target, CopyFromState copy)
{
	ErrorContextCallback where = {error_context_stack, CopyFromErrorCallback, copy};
	ExprContext *context = GetPerTupleExprContext(estate);
	LineReader *reader = lines_begin(copy);
	TupleTableSlot *slot =
		ExecInitExtraTupleSlot(estate, RelationGetDescr(target->ri_RelationDesc), &TTSOpsVirtual);
	int64 count = 0;

	slot->tts_tableOid = RelationGetRelid(target->ri_RelationDesc);
	target->ri_FdwRoutine->BeginForeignInsert(NULL, target);
	error_context_stack = &where;
	for (;;)
	{
		MemoryContext caller;
		bool found;

		CHECK_FOR_INTERRUPTS();
		ExecClearTuple(slot);
		ResetExprContext(context);
		caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
		found = lines_next(reader, context, slot->tts_values, slot->tts_isnull);
		MemoryContextSwitchTo(caller);
		if (!found)
			break;
		if (target->ri_FdwRoutine->ExecForeignInsert(estate, target, ExecStoreVirtualTuple(slot),
													 NULL))
			pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, ++count);
	}
	error_context_stack = where.previous;
	return count - ingest_insert_end(target);
}

static uint64
run_copy(const CopyStmt *command, const char *text, Relation rel)
{
	ParseState *parser = make_parsestate(NULL);
	EState *estate = CreateExecutorState();
	ResultRelInfo *target;
	CopyFromState copy;
	uint64 count;

	parser->p_sourcetext = text;
	target = begin_target(estate, parser, rel, command->attlist);
	copy = BeginCopyFrom(parser, rel, NULL, command->filename, command->is_program, NULL,
						 command->attlist, command->options);
	count = insert_rows(estate, target, copy);
	EndCopyFrom(copy);

	ExecResetTupleTable(estate->es_tupleTable, false);
	ExecCloseResultRelations(estate);
	ExecCloseRangeTableRelations(estate);
	FreeExecutorState(estate);
	free_parsestate(parser);
	return count;
}

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only, ProcessUtilityContext context,
		   ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *destination,
		   QueryCompletion *completion)
{
	const CopyStmt *command = (const CopyStmt *) statement->utilityStmt;
	Relation rel = IsA(command, CopyStmt) && takes_command(command) ? open_stream(command) : NULL;
	uint64 count;

	if (rel == NULL)
	{
		standard_ProcessUtility(statement, text, read_only, context, parameters, environment,
								destination, completion);
		return;
	}
	ereport(DEBUG1, errmsg_internal("COPY into stream \"%s\" uses the quick reader",
									RelationGetRelationName(rel)));
	count = run_copy(command, text, rel);
	table_close(rel, NoLock);
	if (completion != NULL)
		SetQueryCompletion(completion, CMDTAG_COPY, count);
	CommandCounterIncrement();
}

/*
 * A utility hook that was set before ours would never hear of the commands that we run, and it may
 * be there to audit them.  So we install on_utility() only if there is no such hook.
 */
void
ingest_copy_init(void)
{
	DefineCustomBoolVariable("stream.fast_copy", "Enables the quick reader for COPY into streams.",
							 "When off, PostgreSQL's own reader takes every line.", &fast_copy,
							 true, PGC_USERSET, 0, NULL, NULL, NULL);
	if (ProcessUtility_hook == NULL)
		ProcessUtility_hook = on_utility;
	else
		ereport(
			LOG, errmsg("COPY into streams will use the general, slower reader"),
			errdetail("A library that was loaded before stream watches utility commands."),
			errhint(
				"List stream first in shared_preload_libraries, unless the other library has to be, as Citus does."));
}
