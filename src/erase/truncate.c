/*
 * truncate.c
 *	  TRUNCATE on a stream.
 *
 * It only begins an edition that starts after the events so far.  Readers that have yet to take
 * those, or to retract them, still find them in the log, and retention removes them afterwards.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "erase/erase.h"
#include "key/keys.h"
#include "log/append.h"
#include "log/conflict.h"
#include "log/edition.h"
#include "storage/inputs.h"
#include "storage/replacement.h"
#include "view/progress.h"

static bool
awaits_fill(int64 view)
{
	Progress progress = {CurrentMemoryContext};

	progress_read(view, SnapshotSelf, &progress);
	return !progress.filled || replacement_read(view, SnapshotSelf).method == REPLACE_REBUILD;
}

/*
 * A scan numbers our own events by counting those that its snapshot sees.  If that missed any, the
 * events that we insert after the TRUNCATE would seem to come before it.
 */
static void
check_snapshot(int64 source)
{
	PushCopiedSnapshot(GetTransactionSnapshot());
	if (edition_next_event(source, GetActiveSnapshot()) !=
		edition_current(source, SnapshotSelf).first_event)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not serialize access due to concurrent insert"));
	PopActiveSnapshot();
}

static void
truncate_stream(const StreamDef *stream)
{
	ListCell *cell;

	foreach(cell, inputs_of_source(stream->id))
		if (awaits_fill(((const Input *) lfirst(cell))->view))
			edition_pin(((const Input *) lfirst(cell))->view, stream->id);
	edition_truncate(stream->id);
	if (IsolationUsesXactSnapshot())
		check_snapshot(stream->id);
	keys_free_all(stream->id);
	conflict_note_write(stream->relid);
}

/* The relations are locked exclusively, which keeps out their producers and their views' steps. */
static void
truncate_streams(List *relations, DropBehavior behavior, bool restart_sequences)
{
	ListCell *cell;

	tables_require_up_to_date();
	foreach(cell, relations)
		truncate_stream(streamdef_get(lfirst(cell)));

	/* This has the worker apply retention. */
	log_append_definitions_changed();
}

void
erase_truncate_routines(FdwRoutine *routines)
{
	routines->ExecForeignTruncate = truncate_streams;
}
