/*
 * waiting.c
 *	  Saying which stream's clock holds a view's output back.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "log/cut.h"
#include "monitor/waiting.h"

static const char *
show_time(TimestampTz time)
{
	return DatumGetCString(DirectFunctionCall1(timestamptz_out, TimestampTzGetDatum(time)));
}

/*
 * The stream whose clock a running view waits for, or NULL if its table shows all that it has been
 * sent.  Rows that will only expire do not count, since most windows always have some.  *at is set
 * to that clock.
 */
const StreamDef *
waiting_for_stream(const ViewPlan *plan, const Progress *progress, TimestampTz *at)
{
	const ContinuousOptions *options = &plan->view->options;
	bool holds = options->emit_final || options->every > 0;
	const StreamDef *deciding = NULL;
	ListCell *cell;

	foreach(cell, progress->wanted != TIME_MAX ? plan->windows : NIL)
	{
		const WindowNode *window = lfirst(cell);
		LogTotals totals;
		TimestampTz clock;

		if (window->kind == WINDOW_NONE)
			continue;
		totals = cut_totals_at(window->stream->id, GetActiveSnapshot(), progress->position);
		holds |= totals.time.high > progress->clock && !plan_takes_early_events(plan, window);
		clock = clock_read(plan->clock, window->stream, &totals,
						   (WallClock){progress->position, progress->position});
		if (!clock_is_dormant(&totals) && (window->awaited || plan->clock.runs_ahead) &&
			(deciding == NULL || (plan->clock.runs_ahead ? clock > *at : clock < *at)))
		{
			deciding = window->stream;
			*at = clock;
		}
	}
	return holds ? deciding : NULL;
}

/* A stream for want of whose first event a view holds back its other sources' rows, or NULL */
static const StreamDef *
awaited_first(const ViewPlan *plan, const Progress *progress)
{
	const WindowNode *timed = plan_timed_window(plan);

	if (timed == NULL || !viewdef_awaits_clock(plan->view) || !progress->filled ||
		progress->clock != TIME_MIN)
		return NULL;
	return plan_has_untimed_sources(plan) ? timed->stream : NULL;
}

/* What a view waits for, in words that complete "waiting for" */
const char *
waiting_for_clock(const ViewPlan *plan, const Progress *progress)
{
	TimestampTz at = TIME_MAX;
	const StreamDef *deciding = waiting_for_stream(plan, progress, &at);
	const char *name;

	if (deciding == NULL && (deciding = awaited_first(plan, progress)) == NULL)
		return NULL;
	name = DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(deciding->relid)));
	if (TIMESTAMP_NOT_FINITE(at))
		return psprintf("the first event of stream %s, which has no clock until then", name);
	return psprintf("the clock of stream %s, which is at %s, to reach %s", name, show_time(at),
					show_time(progress->wanted));
}
