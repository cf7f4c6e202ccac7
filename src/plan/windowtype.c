/*
 * windowtype.c
 *	  The WindowType of each kind of window.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/marker.h"
#include "plan/describe.h"
#include "plan/level.h"
#include "state/key.h"

#define MAX_OFFSET_DAYS 36525

static const WindowType *const types[] = {
#define WINDOW_TYPE(kind, type, create) [kind] = &type,
#include "plan/windowlist.h"
#undef WINDOW_TYPE
};

const WindowType *
window_type(WindowKind kind)
{
	return types[kind];
}

/* Returns false if the node is not a call of any window's marker. */
bool
window_kind_of_marker(const Node *marker, WindowKind *kind)
{
	for (*kind = 0; *kind < lengthof(types); (*kind)++)
		for (size_t i = 0; i < lengthof(types[*kind]->markers); i++)
			if (types[*kind]->markers[i] != NULL &&
				marker_is_call(marker, types[*kind]->markers[i]))
				return true;
	return false;
}

void
window_refuse(const WindowCall *call, const char *message, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg_internal("%s", message),
			errhint("%s", hint), parser_errposition(call->pstate, call->marker->location));
}

Datum
window_argument(const WindowCall *call, int index)
{
	if (marker_argument(call->marker, index)->constisnull)
		window_refuse(call, "an argument of a window must not be null", "Give it a value.");
	return marker_argument(call->marker, index)->constvalue;
}

/* An interval or bigint argument; 0 if it is NULL, as only a slide may be. */
static int64
get_extent(const WindowCall *call, int index, int *months)
{
	const Const *argument = marker_argument(call->marker, index);
	const char *what = index == 0 ? "window size" : "window slide";
	ParseCallbackState position;
	int64 extent = 0;

	if (argument->constisnull && index > 0)
		return 0;
	setup_parser_errposition_callback(&position, call->pstate, argument->location);
	if (!argument->constisnull)
		extent = argument->consttype == INTERVALOID
					 ? duration_of_window(DatumGetIntervalP(argument->constvalue), what, months)
					 : DatumGetInt64(argument->constvalue);
	if (extent <= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be greater than zero", what), errhint("The least is 1."));
	cancel_parser_errposition_callback(&position);
	return extent;
}

static void
read_partition(WindowNode *window, const WindowCall *call)
{
	ListCell *cell;

	for_each_from(cell, call->marker->args, 1)
	{
		int column = IsA(lfirst(cell), Var) ? vars_position(call->vars, lfirst(cell)) : -1;
		ParseCallbackState position;

		if (column < 0 || column >= window->stream->columns->natts)
			plan_refuse(call->pstate, "PARTITION BY anything but the stream's columns",
						exprLocation(lfirst(cell)));
		window->partition = bms_add_member(window->partition, column);
		window->used = bms_add_member(window->used, column);

		/* This raises an error if the type has no equality. */
		setup_parser_errposition_callback(&position, call->pstate, exprLocation(lfirst(cell)));
		key_columns(key_select_columns(window->node.columns, window->partition), MATCH_EQUAL);
		cancel_parser_errposition_callback(&position);
	}
}

static void
read_size_and_slide(WindowNode *window, const WindowCall *call)
{
	window->size = get_extent(call, 0, &window->size_months);
	window->slide = get_extent(call, 1, &window->slide_months);
}

static bool
always(const WindowNode *window)
{
	return true;
}

static void
read_between(WindowNode *window, const WindowCall *call)
{
	if (!marker_is_call((const Node *) call->marker, MARKER_BETWEEN))
		return;
	window->earliest = DatumGetTimestampTz(window_argument(call, 0));
	window->latest = DatumGetTimestampTz(window_argument(call, 1));
	if (window->earliest > window->latest)
		window_refuse(call, "the window ends before it begins", "Put the earlier time first.");
}

static void
describe_unbounded(StringInfo out, const WindowNode *window)
{
	if (window->latest != TIME_MAX)
	{
		appendStringInfo(out, "BETWEEN '%s'", timestamptz_to_str(window->earliest));
		appendStringInfo(out, " AND '%s'", timestamptz_to_str(window->latest));
	}
	else if (window->earliest != TIME_MIN)
		appendStringInfo(out, "SINCE '%s'", timestamptz_to_str(window->earliest));
	else
		appendStringInfoString(out, "UNBOUNDED");
}

/* A stream without a window */
const WindowType no_window_type = {
	.markers = {MARKER_ALL},
	.describe = describe_unbounded,
	.can_share = always,
	.retraction = RETRACT_NEVER,
	.looks_up = true,
	.keeps_event_time = true,
};

const WindowType unbounded_window_type = {
	.markers = {MARKER_UNBOUNDED, MARKER_BETWEEN},
	.read = read_between,
	.describe = describe_unbounded,
	.can_share = always,
	.retraction = RETRACT_NEVER,
	.keeps_event_time = true,
};

static void
describe_now(StringInfo out, const WindowNode *window)
{
	appendStringInfoString(out, "NOW");
}

const WindowType now_window_type = {
	.markers = {MARKER_NOW},
	.describe = describe_now,
	.can_share = always,
	.retraction = RETRACT_ANY,
	.looks_up = true,
	.held_by_retention = true,
};

static void
describe_range(StringInfo out, const WindowNode *window)
{
	appendStringInfo(out, "RANGE %s", describe_duration(window->size, window->size_months));
	if (window->slide != 0)
		appendStringInfo(out, " SLIDE %s", describe_duration(window->slide, window->slide_months));
}

const WindowType range_window_type = {
	.markers = {MARKER_RANGE},
	.read = read_size_and_slide,
	.describe = describe_range,
	.follows_zone = true,
	.can_share = always,
	.retraction = RETRACT_OLDEST_FIRST,
	.held_by_retention = true,
};

static void
describe_rows(StringInfo out, const WindowNode *window)
{
	describe_columns(out, "PARTITION BY ", window->node.columns, window->partition);
	appendStringInfo(out, "%sROWS " INT64_FORMAT, window->partition != NULL ? " " : "",
					 window->size);
	if (window->slide != 0)
		appendStringInfo(out, " SLIDE " INT64_FORMAT, window->slide);
}

const WindowType rows_window_type = {
	.markers = {MARKER_ROWS},
	.read = read_size_and_slide,
	.describe = describe_rows,
	.can_share = always,
	.retraction = RETRACT_OLDEST_FIRST,
	.sees_every_event = true,
	.held_by_retention = true,
};

static void
read_partitioned_rows(WindowNode *window, const WindowCall *call)
{
	window->size = get_extent(call, 0, &window->size_months);
	read_partition(window, call);
}

const WindowType partition_window_type = {
	.markers = {MARKER_PARTITION},
	.read = read_partitioned_rows,
	.describe = describe_rows,
	.retraction = RETRACT_ANY,
	.sees_every_event = true,
	.stores_rows = true,
};

static bool
spans_whole_slides(const WindowNode *window)
{
	return window->size % window->slide == 0 &&
		   (window->size_months != 0) == (window->slide_months != 0);
}

static bool
slide_suits_zone(const WindowNode *window)
{
	return window->slide < USECS_PER_DAY || window->slide % USECS_PER_DAY == 0;
}

/* Read AT TIME ZONE. */
void
window_read_zone(WindowNode *window, const WindowCall *call)
{
	if ((window->zone = pg_tzset(TextDatumGetCString(window_argument(call, 0)))) == NULL)
		window_refuse(call, "time zone not recognized", "pg_timezone_names lists the zones.");
	if (!window_type(window->kind)->takes_zone)
		window_refuse(call, "only a TUMBLE or HOP window can have a time zone",
					  "Leave out AT TIME ZONE.");
}

/* Read OFFSET, which has no effect in so far as it is a multiple of the slide. */
void
window_read_offset(WindowNode *window, const WindowCall *call)
{
	const Interval *interval = DatumGetIntervalP(window_argument(call, 0));

	if (!window_type(window->kind)->takes_zone || window->slide == 0)
		window_refuse(call, "only a TUMBLE or HOP window can have an offset", "Leave out OFFSET.");
	if (interval->month != 0 && window->slide_months == 0)
		window_refuse(call, "only a window of months or years can have an offset in them",
					  "Give the offset in weeks, days or smaller units.");
	if (interval->day < -MAX_OFFSET_DAYS || interval->day > MAX_OFFSET_DAYS ||
		interval->time < -MAX_OFFSET_DAYS * USECS_PER_DAY ||
		interval->time > MAX_OFFSET_DAYS * USECS_PER_DAY)
		window_refuse(call, "window offset is out of range", "Give one of less than 100 years.");

	window->offset = interval->day * USECS_PER_DAY + interval->time;
	if (window->slide_months != 0)
		window->offset_months = interval->month % window->slide_months;
	else
		window->offset %= window->slide;
}

/*
 * Finish a window, given the zone of its stream or column, or NULL.  A window without AT TIME ZONE
 * takes that zone if its sizes suit a calendar.  Where the zone would move no boundary it is left
 * out, which is faster, and lets the window be joined section by section to one in UTC.
 */
void
window_finish(WindowNode *window, const WindowCall *call, pg_tz *zone)
{
	const WindowType *type = window_type(window->kind);

	if (window->zone == NULL && type->follows_zone && window->slide != 0 &&
		spans_whole_slides(window) && slide_suits_zone(window) &&
		window->size / window->slide <= MAX_HOP_WINDOWS &&
		zone_shifts_multiples(zone, window->slide))
		window->zone = zone;
	window->calendar = window->zone != NULL || window->slide_months != 0;
	if (type->finish != NULL)
		type->finish(window, call);
}

static void
finish_hop(WindowNode *window, const WindowCall *call)
{
	if (window->slide == 0 || window->size / window->slide > MAX_HOP_WINDOWS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("each event would fall in more than %d windows", MAX_HOP_WINDOWS),
				errhint("Lengthen the hop, or use a RANGE window."),
				parser_errposition(call->pstate, call->marker->location));
	if ((window->calendar || window->size_months != 0) && !spans_whole_slides(window))
		window_refuse(call, "the size of a calendar window must be a multiple of its hop",
					  "Give both in months, or both in fixed units.");
	if (window->zone != NULL && !slide_suits_zone(window))
		window_refuse(call,
					  "a window in a time zone that is longer than a day must have whole days",
					  "Leave out AT TIME ZONE.");
	window->fails_alike = true;
	window->deferred = call->view->options.emit_final;
}

static bool
tumbles(const WindowNode *window)
{
	return window->size == window->slide;
}

static void
describe_hop(StringInfo out, const WindowNode *window)
{
	appendStringInfo(out, "%s %s", tumbles(window) ? "TUMBLE" : "HOP",
					 describe_duration(window->size, window->size_months));
	if (!tumbles(window))
		appendStringInfo(out, " EVERY %s", describe_duration(window->slide, window->slide_months));
	if (window->offset != 0 || window->offset_months != 0)
	{
		Interval *offset = duration_to_interval(window->offset);

		offset->month = window->offset_months;
		appendStringInfo(
			out, " OFFSET '%s'",
			DatumGetCString(DirectFunctionCall1(interval_out, IntervalPGetDatum(offset))));
	}
}

const WindowType hop_window_type = {
	.markers = {MARKER_HOP},
	.read = read_size_and_slide,
	.finish = finish_hop,
	.describe = describe_hop,
	.can_share = tumbles,
	.retraction = RETRACT_NEVER,
	.looks_up = true,
	.sectioned = true,
	.closes = true,
	.takes_zone = true,
	.follows_zone = true,
};

static void
read_session(WindowNode *window, const WindowCall *call)
{
	window->size = get_extent(call, 0, NULL);
	read_partition(window, call);
}

static void
describe_session(StringInfo out, const WindowNode *window)
{
	appendStringInfo(out, "SESSION GAP %s", describe_duration(window->size, 0));
	describe_columns(out, " PARTITION BY ", window->node.columns, window->partition);
}

const WindowType session_window_type = {
	.markers = {MARKER_SESSION},
	.read = read_session,
	.describe = describe_session,
	.retraction = RETRACT_NEVER,
	.looks_up = true,
	.closes = true,
	.sees_every_event = true,
};
