/*
 * connectors.c
 *	  The calls from this library to that of the optional extension stream_connect.
 *
 * That library needs librdkafka and libcurl, so it is not preloaded.  A process loads it when it
 * first has to do with a connector.
 */
#include "postgres.h"

#include <signal.h>

#include "commands/extension.h"
#include "fmgr.h"
#include "postmaster/bgworker.h"
#include "storage/proc.h"

#include "catalog/connectors.h"

typedef const ConnectorsLibrary *(*LibraryFunction)(void);

/* Returns NULL if this database does not have the extension. */
const ConnectorsLibrary *
connectors_library(void)
{
	LibraryFunction library;

	if (!OidIsValid(get_extension_oid(CONNECTORS_EXTENSION, true)))
		return NULL;
	library = (LibraryFunction) load_external_function("$libdir/" CONNECTORS_EXTENSION,
													   "stream_connect_library", true, NULL);
	return library();
}

/*
 * Call this after wakeup_hold_database().  A worker that connects too late to be found here sees
 * that hold, and exits by itself.
 */
void
connectors_stop_workers(Oid database)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const PGPROC *process = &ProcGlobal->allProcs[i];
		pid_t pid = process->pid;
		const char *type;

		if (pid != 0 && process->databaseId == database &&
			(type = GetBackgroundWorkerTypeByPid(pid)) != NULL &&
			strcmp(type, CONNECTORS_WORKER_TYPE) == 0)
			kill(pid, SIGTERM);
	}
}
