/*
 * error.c
 *	  Telling transient errors from lasting ones, and catching the latter.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/resowner.h"

#include "support/error.h"

/* A restore refreshes materialized views in any order, some of them after stream.ready. */
static bool
awaits_refresh(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE &&
		   error->message_id != NULL &&
		   strcmp(error->message_id, "materialized view \"%s\" has not been populated") == 0;
}

/* Is it worth trying again, with nothing changed? */
bool
error_may_pass(const ErrorData *error)
{
	switch (ERRCODE_TO_CATEGORY(error->sqlerrcode))
	{
		case ERRCODE_TRANSACTION_ROLLBACK:
		case ERRCODE_SYSTEM_ERROR:
		case ERRCODE_OPERATOR_INTERVENTION:
			return true;
		case ERRCODE_INSUFFICIENT_RESOURCES:
			return error->sqlerrcode != ERRCODE_CONFIGURATION_LIMIT_EXCEEDED;
		default:
			return error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE || awaits_refresh(error);
	}
}

static ErrorData *
run_apart(void (*action)(void *arg), void *arg, void (*finish)(void))
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		action(arg);
		finish();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return error;
}

/* Run an action in a subtransaction, and return its error or NULL. */
ErrorData *
error_try(void (*action)(void *arg), void *arg)
{
	return run_apart(action, arg, ReleaseCurrentSubTransaction);
}

/*
 * Run an action that only reads, and then give up the locks that it took.  Its errors are raised.
 * Code that visits every view would otherwise fill the lock table, and hold up migrations.
 */
void
error_run_unlocking(void (*action)(void *arg), void *arg)
{
	ErrorData *error = run_apart(action, arg, RollbackAndReleaseCurrentSubTransaction);

	if (error != NULL)
		ReThrowError(error);
}

/*
 * Run an action in a subtransaction, and return its error or NULL.  A transient error, by
 * error_may_pass(), is raised instead.  This is for code that goes through all the stored
 * definitions, where one that no longer makes sense must not stop the rest.
 */
ErrorData *
error_catch(void (*action)(void *arg), void *arg)
{
	ErrorData *error = error_try(action, arg);

	if (error != NULL && error_may_pass(error))
		ReThrowError(error);
	return error;
}
