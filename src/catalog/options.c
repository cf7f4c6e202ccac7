/*
 * options.c
 *	  The WITH options of streams and continuous views.
 *
 * The same code checks options as typed and reads them back as stored.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "catalog/options.h"

static const char *const stream_options[] = {"event_time", "idle",	  "lateness", "max_future",
											 "retention",  "max_lag", "overload", NULL};
static const char *const view_options[] = {"emit",	 "grace",	 "every", "start", "retention",
										   "notify", "on_error", "force", NULL};
static const char *const duration_options[] = {"lateness", "max_future", "retention", "grace",
											   "idle",	   "every",		 "max_lag",	  NULL};

const char *const overload_names[NUM_OVERLOADS] = {"wait", "error", "shed"};

static bool
is_among(const char *name, const char *const *names)
{
	for (; *names != NULL; names++)
		if (strcmp(name, *names) == 0)
			return true;
	return false;
}

static int64
get_duration(ParseState *pstate, DefElem *option)
{
	ParseCallbackState position;
	int64 duration;

	setup_parser_errposition_callback(&position, pstate, option->location);
	duration = duration_from_interval(
		DatumGetIntervalP(DirectFunctionCall3(interval_in, CStringGetDatum(defGetString(option)),
											  ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1))),
		psprintf("option \"%s\"", option->defname));
	cancel_parser_errposition_callback(&position);
	return duration;
}

static int64
get_period(ParseState *pstate, DefElem *option, const char *hint)
{
	int64 period = get_duration(pstate, option);

	if (period == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" must be greater than zero", option->defname),
				errhint("%s", hint), parser_errposition(pstate, option->location));
	return period;
}

/* Is a two-valued option set to the value that is not its default? */
static bool
get_choice(ParseState *pstate, DefElem *option, const char *usual, const char *other)
{
	const char *value = defGetString(option);

	if (pg_strcasecmp(value, usual) != 0 && pg_strcasecmp(value, other) != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for option \"%s\": \"%s\"", option->defname, value),
				errhint("Valid values are '%s' and '%s'.", usual, other),
				parser_errposition(pstate, option->location));
	return pg_strcasecmp(value, other) == 0;
}

static Overload
get_overload(ParseState *pstate, DefElem *option)
{
	const char *value = defGetString(option);
	Overload overload = 0;

	while (overload < NUM_OVERLOADS && pg_strcasecmp(value, overload_names[overload]) != 0)
		overload++;
	if (overload == NUM_OVERLOADS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for option \"%s\": \"%s\"", option->defname, value),
				errhint("Valid values are 'wait', 'error' and 'shed'."),
				parser_errposition(pstate, option->location));
	return overload;
}

static const char *
get_channel(ParseState *pstate, DefElem *option)
{
	const char *channel = defGetString(option);

	if (channel[0] == '\0' || strlen(channel) >= NAMEDATALEN)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for option \"%s\": \"%s\"", option->defname, channel),
				errhint("The name of a channel has from 1 to %d bytes.", NAMEDATALEN - 1),
				parser_errposition(pstate, option->location));
	return channel;
}

DefElem *
options_find(List *options, const char *name)
{
	ListCell *cell;

	foreach(cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return lfirst(cell);
	return NULL;
}

static void
check_form(ParseState *pstate, List *options, DefElem *option)
{
	if (options_find(options, option->defname) != option)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("option \"%s\" is given more than once", option->defname),
				errhint("Remove one of them."), parser_errposition(pstate, option->location));
	if (option->defnamespace != NULL || option->arg == NULL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("malformed option \"%s\"", option->defname),
				errhint("Write each option as name = value."),
				parser_errposition(pstate, option->location));
}

static void
refuse_option(ParseState *pstate, DefElem *option, const char *valid)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized option \"%s\"", option->defname),
			errhint("Valid options are %s.", valid), parser_errposition(pstate, option->location));
}

StreamOptions
options_for_stream(ParseState *pstate, List *options)
{
	StreamOptions result = {
		.idle = -1, .max_future = 5 * USECS_PER_MINUTE, .retention = USECS_PER_DAY};
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		check_form(pstate, options, option);
		if (strcmp(option->defname, "event_time") == 0)
			result.event_time = option;
		else if (strcmp(option->defname, "lateness") == 0)
			result.lateness = get_duration(pstate, option);
		else if (strcmp(option->defname, "idle") == 0)
			result.idle = get_duration(pstate, option);
		else if (strcmp(option->defname, "max_future") == 0)
			result.max_future = get_duration(pstate, option);
		else if (strcmp(option->defname, "retention") == 0)
			result.retention = get_duration(pstate, option);
		else if (strcmp(option->defname, "max_lag") == 0)
			result.max_lag = get_period(pstate, option, "Leave it out to let readers lag freely.");
		else if (strcmp(option->defname, "overload") == 0)
			result.overload = get_overload(pstate, option);
		else
			refuse_option(
				pstate, option,
				"event_time, lateness, idle, max_future, retention, max_lag and overload");
	}
	return result;
}

ContinuousOptions
options_for_view(ParseState *pstate, List *options)
{
	ContinuousOptions result = {
		.first_columns = INT_MAX, .grace = USECS_PER_MINUTE, .retention = -1};
	DefElem *grace = options_find(options, "grace");
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		check_form(pstate, options, option);
		if (strcmp(option->defname, "emit") == 0)
			result.emit_final = get_choice(pstate, option, "updates", "final");
		else if (strcmp(option->defname, "start") == 0)
			result.start_now = get_choice(pstate, option, "earliest", "now");
		else if (strcmp(option->defname, "on_error") == 0)
			result.stop_on_error = get_choice(pstate, option, "reject", "stop");
		else if (option == grace)
			result.grace = get_duration(pstate, option);
		else if (strcmp(option->defname, "retention") == 0)
			result.retention = get_duration(pstate, option);
		else if (strcmp(option->defname, "every") == 0)
			result.every = get_period(pstate, option, "Leave it out to see every change.");
		else if (strcmp(option->defname, "notify") == 0)
			result.notify = get_channel(pstate, option);
		else if (strcmp(option->defname, OPTION_OWN_CLOCK) == 0 && option->location < 0)
			result.own_clock = true;
		else if (strcmp(option->defname, OPTION_FIRST_COLUMNS) == 0 && option->location < 0)
			result.first_columns = pg_strtoint16(defGetString(option)) & PG_INT16_MAX;
		else if (strcmp(option->defname, "force") == 0)
			result.force = defGetBoolean(option);
		else
			refuse_option(pstate, option,
						  "emit, grace, every, start, retention, notify, on_error and force");
	}

	if (result.emit_final && grace != NULL && result.grace > 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a view with emit = 'final' has no grace"),
				errhint("To wait for delayed events, give the stream a lateness."),
				parser_errposition(pstate, grace->location));
	if (result.emit_final)
		result.grace = 0;
	return result;
}

/* A trigger has two of a view's options, with the other defaults. */
ContinuousOptions
options_for_trigger(ParseState *pstate, List *options)
{
	ContinuousOptions result = {.start_now = true, .stop_on_error = true};
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		check_form(pstate, options, option);
		if (strcmp(option->defname, "start") == 0)
			result.start_now = get_choice(pstate, option, "earliest", "now");
		else if (strcmp(option->defname, "on_error") == 0)
			result.stop_on_error = get_choice(pstate, option, "reject", "stop");
		else
			refuse_option(pstate, option, "start and on_error");
	}
	return result;
}

bool
options_is_for_stream(const char *name)
{
	return is_among(name, stream_options);
}

bool
options_is_for_view(const char *name)
{
	return is_among(name, view_options);
}

/* A derived stream takes both kinds of option. */
void
options_divide(List *options, List **for_stream, List **for_view)
{
	ListCell *cell;

	*for_stream = *for_view = NIL;
	foreach(cell, options)
	{
		const char *name = lfirst_node(DefElem, cell)->defname;
		List **list = is_among(name, stream_options) ? for_stream : for_view;

		if (strcmp(name, "max_lag") == 0 || strcmp(name, "overload") == 0)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("a derived stream cannot have option \"%s\"", name),
					errhint("Set it on the stream that producers write to. The readers of "
							"streams derived from that count as its own."));
		*list = lappend(*list, lfirst(cell));
	}
	if (options_find(options, "event_time") != NULL)
		*for_view =
			lappend(*for_view, makeDefElem(OPTION_OWN_CLOCK, (Node *) makeString("on"), -1));
}

/* Checked options as strings whose meaning depends on no setting. */
List *
options_to_store(List *options)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);
		char *value = is_among(option->defname, duration_options)
						  ? duration_to_string(get_duration(NULL, option))
						  : defGetString(option);

		if (strcmp(option->defname, "event_time") != 0 && strcmp(option->defname, "force") != 0)
			result = lappend(result, makeDefElem(option->defname, (Node *) makeString(value), -1));
	}
	return result;
}
