/*
 * quarantine.c
 *	  Finding the view or trigger whose code takes the worker down.
 *
 * A function that crashes would do so again after every restart, and each time
 * take the whole server with it.  So a small file says whose code is running.
 * A worker that finds a view named there counts a strike against it, and a
 * step that commits clears its strikes.  A fault in the process convicts at
 * once; a kill or a PANIC may be nobody's fault, and must happen several times running.
 *
 * A conviction is an empty file of its own, since after the restart another worker may
 * get the view.  The files have to outlast the process, not the machine, and are never synced.
 */
#include "postgres.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "common/file_perm.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/fd.h"

#include "view/quarantine.h"

#define MAX_STRIKES 5

static int file = -1;
static struct
{
	int64 running;
	int64 suspect;
	int64 strikes;
} record;

/* Also called from a signal handler.  If it fails we only lose the safeguard. */
static void
save_record(void)
{
	if (file >= 0 && pwrite(file, &record, sizeof(record), 0) != sizeof(record))
		file = -1;
}

static const char *
conviction_path(int64 view)
{
	static char path[MAXPGPATH];

	snprintf(path, sizeof(path), "%s/stream_%u_" INT64_FORMAT ".convicted", PG_STAT_TMP_DIR,
			 MyDatabaseId, view);
	return path;
}

/* Also called from a signal handler. */
static void
convict_running(void)
{
	int conviction = open(conviction_path(record.running), O_WRONLY | O_CREAT, pg_file_create_mode);

	if (conviction >= 0)
		close(conviction);
	record.suspect = record.running;
	record.running = record.strikes = 0;
	save_record();
}

static void
on_fault(int signal_number)
{
	if (record.running != 0)
		convict_running();
	signal(signal_number, SIG_DFL);
	raise(signal_number);
}

/* Open this worker's file, and count a strike against the view or trigger that it names. */
void
quarantine_start(const char *worker)
{
	char *path = psprintf("%s/stream_%u_%s.attempt", PG_STAT_TMP_DIR, MyDatabaseId, worker);

	ReserveExternalFD();
	if ((file = BasicOpenFile(path, O_RDWR | O_CREAT | PG_BINARY)) < 0)
		ereport(LOG, errcode_for_file_access(), errmsg("could not open file \"%s\": %m", path));
	else if (pread(file, &record, sizeof(record), 0) != sizeof(record))
		memset(&record, 0, sizeof(record));

	if (record.running != 0)
	{
		record.strikes = record.suspect == record.running ? record.strikes + 1 : 1;
		record.suspect = record.running;
		if (record.strikes >= MAX_STRIKES)
			convict_running();
	}
	quarantine_watch(0);

	signal(SIGSEGV, on_fault);
	signal(SIGBUS, on_fault);
	signal(SIGILL, on_fault);
}

/* Say whose code is about to run; 0 for nobody's. */
void
quarantine_watch(int64 view)
{
	record.running = view;
	save_record();
}

/* quarantine_watch without the write, for frequent changes.  Only on_fault sees this id. */
void
quarantine_note(int64 view)
{
	record.running = view;
}

/* A step or run has committed, so clear the strikes. */
void
quarantine_acquit(int64 view)
{
	if (record.suspect != view)
		return;
	record.suspect = record.strikes = 0;
	save_record();
}

/* Has the view or trigger been convicted? */
bool
quarantine_holds(int64 view)
{
	return access(conviction_path(view), F_OK) == 0;
}

/* Remove a conviction, once it has been committed that the view or trigger is stopped. */
void
quarantine_release(int64 view)
{
	unlink(conviction_path(view));
}
