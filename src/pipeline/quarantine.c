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
 * The file has to outlast the process, not the machine, and is never synced.
 */
#include "postgres.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/fd.h"

#include "pipeline/quarantine.h"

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

static void
on_fault(int signal_number)
{
	if (record.running != 0)
	{
		record.suspect = record.running;
		record.strikes = MAX_STRIKES;
		save_record();
	}
	signal(signal_number, SIG_DFL);
	raise(signal_number);
}

/* Each kind of worker has its own file.  Returns whoever has run out of strikes, or 0. */
int64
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
	}
	quarantine_watch(0);

	signal(SIGSEGV, on_fault);
	signal(SIGBUS, on_fault);
	signal(SIGILL, on_fault);
	return record.strikes >= MAX_STRIKES ? record.suspect : 0;
}

/* Say whose code is about to run; 0 for nobody's. */
void
quarantine_watch(int64 view)
{
	record.running = view;
	save_record();
}

/* The same, where it changes too often to be written.  Only a fault will show it. */
void
quarantine_note(int64 view)
{
	record.running = view;
}

void
quarantine_acquit(int64 view)
{
	if (record.suspect != view)
		return;
	record.suspect = record.strikes = 0;
	save_record();
}
