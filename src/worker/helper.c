/*
 * helper.c
 *	  A background worker that runs parts of another's views: see parallel/README.md.
 */
#include "postgres.h"

#include "postmaster/bgworker.h"

#include "parallel/link.h"
#include "parallel/serve.h"
#include "worker/worker.h"

PGDLLEXPORT void stream_helper_main(Datum argument);

void
stream_helper_main(Datum argument)
{
	List *of_server = settings_of_server();

	worker_setup_signals();
	BackgroundWorkerInitializeConnectionByOid(link_attach(argument), InvalidOid, 0);
	settings_settle(of_server);
	serve_leader();
}
