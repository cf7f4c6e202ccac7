/*
 * execute.c
 *	  Running the SQL commands that carry out a statement.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"

#include "command/execute.h"
#include "command/target.h"
#include "compat.h"
#include "ddl/protect.h"

static void
run_planned(const Statement *statement, PlannedStmt *planned)
{
	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	if (planned->utilityStmt != NULL)
		ProcessUtility(planned, statement->text, false, PROCESS_UTILITY_QUERY, NULL, NULL,
					   None_Receiver, NULL);
	else
	{
		QueryDesc *query = CreateQueryDesc(planned, statement->text, GetActiveSnapshot(),
										   InvalidSnapshot, None_Receiver, NULL, NULL, 0);

		ExecutorStart(query, 0);
		ExecutorRun(query, ForwardScanDirection, 0 UNTIL_17(true));
		ExecutorFinish(query);
		ExecutorEnd(query);
		FreeQueryDesc(query);
	}
	PopActiveSnapshot();
	CommandCounterIncrement();
}

/* Run a utility command as if the user had typed it. */
void
execute_utility(const Statement *statement, Node *utility)
{
	PlannedStmt *planned = makeNode(PlannedStmt);

	planned->commandType = CMD_UTILITY;
	planned->utilityStmt = utility;
	planned->stmt_location = -1;
	run_planned(statement, planned);
}

/* Run a utility command that ddl/protect.c would refuse from anyone else. */
void
execute_own_command(const Statement *statement, Node *utility)
{
	const Node *outer = ddl_own_command;

	ddl_own_command = utility;
	PG_TRY();
	{
		execute_utility(statement, utility);
	}
	PG_FINALLY();
	{
		ddl_own_command = outer;
	}
	PG_END_TRY();
}

/* Run a statement of a block that is plain SQL, discarding any rows. */
void
execute_ordinary(Statement *statement)
{
	ListCell *parsed;
	ListCell *cell;

	foreach(parsed, statement_parse_raw(statement))
	{
		RawStmt *raw = lfirst(parsed);
		List *plans;

		if (IsA(raw->stmt, TransactionStmt) ||
			(IsA(raw->stmt, CopyStmt) && ((CopyStmt *) raw->stmt)->filename == NULL))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("%s cannot be used in a cql block", CreateCommandName(raw->stmt)),
					errhint("Run it outside the block, which is part of the caller's transaction."),
					parser_errposition(statement->pstate, statement->tokens->start));

		PushActiveSnapshot(GetTransactionSnapshot());
		plans =
			pg_plan_queries(pg_analyze_and_rewrite_fixedparams(raw, statement->text, NULL, 0, NULL),
							statement->text, CURSOR_OPT_PARALLEL_OK, NULL);
		PopActiveSnapshot();
		foreach(cell, plans)
			run_planned(statement, lfirst(cell));
	}
}

/* Run ALTER TABLE with one subcommand, as our own command. */
void
execute_change(const Statement *statement, Oid relid, AlterTableCmd *change)
{
	AlterTableStmt *alter = makeNode(AlterTableStmt);

	alter->relation = target_name(relid);
	alter->cmds = list_make1(change);
	alter->objtype = OBJECT_TABLE;
	execute_own_command(statement, (Node *) alter);
}

void
execute_alter_table(const Statement *statement, Oid relid, AlterTableType type, char *name,
					Node *detail)
{
	AlterTableCmd *change = makeNode(AlterTableCmd);

	change->subtype = type;
	change->name = name;
	change->def = detail;
	execute_change(statement, relid, change);
}
