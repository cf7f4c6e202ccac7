/*
 * options.c
 *	  The WITH options of streams, continuous views and continuous triggers.
 *
 * As with PostgreSQL's reloptions, one table describes them all, and the same code checks
 * options as typed and reads them back as stored.  A new option is an entry in option_defs
 * and a field in StreamOptions or ContinuousOptions.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "catalog/options.h"
#include "settings.h"

typedef enum OptionScope
{
	SCOPE_STREAM = 0x01, /* its field is in StreamOptions */
	SCOPE_VIEW = 0x02,	 /* the others' are in ContinuousOptions */
	SCOPE_TRIGGER = 0x04,
	SCOPE_ANY = SCOPE_STREAM | SCOPE_VIEW | SCOPE_TRIGGER
} OptionScope;

/* What an option's value looks like, and the C type of its field */
typedef enum OptionType
{
	TYPE_BOOLEAN,	/* bool */
	TYPE_SWITCH,	/* bool: the first of two words is false, and the second true */
	TYPE_ENUM,		/* an enum, whose values are the positions of the words */
	TYPE_COUNT,		/* int, up to PG_INT16_MAX */
	TYPE_PROCESSES, /* int, from 1 to MAX_PARALLEL_WORKERS; or PARALLEL_AUTO */
	TYPE_DURATION,	/* int64: microseconds, up to MAX_DURATION */
	TYPE_ZONE,		/* pg_tz *, which is NULL by default */
	TYPE_CHANNEL,	/* const char *, which is NULL by default */
	TYPE_COLUMN		/* DefElem *, which is NULL by default; the statement finds the column */
} OptionType;

typedef enum OptionStorage
{
	STORED_IN_LIST,	  /* among a stream's FDW options, or in the marker of a view or trigger */
	STORED_HIDDEN,	  /* likewise, but only we set it: the user cannot type it */
	STORED_ON_COLUMN, /* as an FDW option of the column that it names */
	STORED_NOWHERE	  /* it applies only to the statement that has it */
} OptionStorage;

typedef struct OptionDef
{
	const char *name;
	OptionScope scope;
	OptionType type;
	size_t offset; /* of its field */
	int64 default_value;
	const char *const *words; /* for TYPE_SWITCH and TYPE_ENUM; a NULL ends them */
	const char *zero_hint;	  /* if set, a duration of zero is refused with this hint */
	bool may_be_off;		  /* a duration may be 'off', which is OPTION_OFF */
	OptionStorage storage;
	OptionChange change;	/* what ALTER has to do when the value changes */
	const char *fixed_hint; /* if set, ALTER refuses the option with this hint */
	bool needs_event_time;
	bool for_producers; /* a derived stream has no producers, and so refuses it */
} OptionDef;

const char *const overload_names[NUM_OVERLOADS + 1] = {"wait", "error", "shed", NULL};
static const char *const on_duplicate_words[] = {"error", "skip", NULL};
static const char *const emit_words[] = {"updates", "final", NULL};
static const char *const start_words[] = {"earliest", "now", NULL};
static const char *const lookup_words[] = {"exact", "current", NULL};
static const char *const departure_words[] = {"remove", "keep", NULL};
static const char *const commit_words[] = {"auto", "together", "alone", NULL};
static const char *const on_error_words[] = {"reject", "stop", NULL};

#define STREAM_OPTION(name, type, field) name, SCOPE_STREAM, type, offsetof(StreamOptions, field)
#define VIEW_OPTION(name, type, field) name, SCOPE_VIEW, type, offsetof(ContinuousOptions, field)
#define TRIGGER_OPTION(name, type, field) \
	name, SCOPE_TRIGGER, type, offsetof(ContinuousOptions, field)

/*
 * Hints list the options in this order.  Entries that share a name must agree in type and
 * storage, because options_to_store() is not told the scope.
 */
static const OptionDef option_defs[] = {
	{STREAM_OPTION("event_time", TYPE_COLUMN, event_time), .storage = STORED_ON_COLUMN,
	 .fixed_hint = "Derive a stream that has the other time, with CREATE STREAM "
				   "... WITH (event_time = column) AS SELECT ..."},
	{STREAM_OPTION("timezone", TYPE_ZONE, timezone), .needs_event_time = true,
	 .fixed_hint = "The events that the stream has stored are timed by it."},
	{STREAM_OPTION("lateness", TYPE_DURATION, lateness), .needs_event_time = true},
	{STREAM_OPTION("idle", TYPE_DURATION, idle), .default_value = IDLE_IF_LIVE, .may_be_off = true,
	 .needs_event_time = true},
	{STREAM_OPTION("max_future", TYPE_DURATION, max_future), .default_value = 5 * USECS_PER_MINUTE,
	 .needs_event_time = true},
	{STREAM_OPTION("retention", TYPE_DURATION, retention), .default_value = USECS_PER_DAY},
	{STREAM_OPTION("max_lag", TYPE_DURATION, max_lag),
	 .zero_hint = "Leave it out to let readers lag freely.", .for_producers = true},
	{STREAM_OPTION("overload", TYPE_ENUM, overload), .default_value = OVERLOAD_WAIT,
	 .words = overload_names, .for_producers = true},
	{STREAM_OPTION("dedup_for", TYPE_DURATION, dedup_for), .for_producers = true},
	{STREAM_OPTION("on_duplicate", TYPE_SWITCH, skips_duplicates), .words = on_duplicate_words,
	 .for_producers = true},

	{VIEW_OPTION("emit", TYPE_SWITCH, emit_final), .words = emit_words,
	 .change = OPTION_CHANGES_INPUTS},
	{VIEW_OPTION("grace", TYPE_DURATION, grace), .default_value = USECS_PER_MINUTE,
	 .change = OPTION_CHANGES_STATE},
	{VIEW_OPTION("every", TYPE_DURATION, every), .zero_hint = "Leave it out to see every change.",
	 .change = OPTION_CHANGES_STATE},
	{VIEW_OPTION("start", TYPE_SWITCH, start_now), .words = start_words,
	 .fixed_hint = "It says how a view begins. Use CREATE OR REPLACE."},
	{VIEW_OPTION("retention", TYPE_DURATION, retention), .default_value = -1,
	 .change = OPTION_CHANGES_STATE},
	{VIEW_OPTION("notify", TYPE_CHANNEL, notify)},
	{VIEW_OPTION("on_error", TYPE_SWITCH, stop_on_error), .words = on_error_words},
	{VIEW_OPTION("lookup", TYPE_SWITCH, lookup_current), .words = lookup_words},
	{VIEW_OPTION("lookup_wait", TYPE_DURATION, lookup_wait), .default_value = -1},
	{VIEW_OPTION("on_expire", TYPE_ENUM, on_expire), .default_value = DEPARTURE_UNSET,
	 .words = departure_words},
	{VIEW_OPTION("on_detach", TYPE_ENUM, on_detach), .words = departure_words},
	{VIEW_OPTION("parallel", TYPE_PROCESSES, parallel)},
	{VIEW_OPTION("commit", TYPE_ENUM, commit), .words = commit_words},
	{VIEW_OPTION("force", TYPE_BOOLEAN, force), .storage = STORED_NOWHERE},
	{VIEW_OPTION(OPTION_OWN_CLOCK, TYPE_BOOLEAN, own_clock), .storage = STORED_HIDDEN},
	{VIEW_OPTION(OPTION_REVISES_SEQUENCES, TYPE_BOOLEAN, revises_sequences),
	 .storage = STORED_HIDDEN},
	{VIEW_OPTION(OPTION_FIRST_COLUMNS, TYPE_COUNT, first_columns), .default_value = INT_MAX,
	 .storage = STORED_HIDDEN},

	{TRIGGER_OPTION("start", TYPE_SWITCH, start_now), .default_value = true, .words = start_words},
	{TRIGGER_OPTION("on_error", TYPE_SWITCH, stop_on_error), .default_value = true,
	 .words = on_error_words},
};

#define END_OF_DEFS (option_defs + lengthof(option_defs))

StaticAssertDecl(sizeof(Departure) == sizeof(int), "a TYPE_ENUM field is accessed as an int");
StaticAssertDecl(sizeof(Overload) == sizeof(int), "a TYPE_ENUM field is accessed as an int");

/* The first entry for an option in any of some scopes, or NULL */
static const OptionDef *
find_def(const DefElem *option, int scopes)
{
	for (const OptionDef *def = option_defs; def < END_OF_DEFS; def++)
		if ((def->scope & scopes) && strcmp(def->name, option->defname) == 0 &&
			(def->storage != STORED_HIDDEN || option->location < 0))
			return def;
	return NULL;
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

/* Join C strings as "a, b and c". */
static char *
join_words(List *words)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < list_length(words); i++)
	{
		if (i > 0)
			appendStringInfoString(&text, i == list_length(words) - 1 ? " and " : ", ");
		appendStringInfoString(&text, list_nth(words, i));
	}
	return text.data;
}

static void
refuse_unknown(ParseState *pstate, const DefElem *option, OptionScope scope)
{
	List *names = NIL;

	for (const OptionDef *def = option_defs; def < END_OF_DEFS; def++)
		if (def->scope == scope && def->storage != STORED_HIDDEN)
			names = lappend(names, pstrdup(def->name));
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("unrecognized option \"%s\"", option->defname),
			errhint("Valid options are %s.", join_words(names)),
			parser_errposition(pstate, option->location));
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

static int64
get_duration(ParseState *pstate, DefElem *option, const OptionDef *def)
{
	ParseCallbackState position;
	int64 duration;

	if (def->may_be_off && pg_strcasecmp(defGetString(option), "off") == 0)
		return OPTION_OFF;
	setup_parser_errposition_callback(&position, pstate, option->location);
	duration = duration_from_interval(
		DatumGetIntervalP(DirectFunctionCall3(interval_in, CStringGetDatum(defGetString(option)),
											  ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1))),
		psprintf("option \"%s\"", option->defname));
	cancel_parser_errposition_callback(&position);
	if (duration == 0 && def->zero_hint != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" must be greater than zero", option->defname),
				errhint("%s", def->zero_hint), parser_errposition(pstate, option->location));
	return duration;
}

/* The position of the option's value among def->words */
static int
get_word(ParseState *pstate, DefElem *option, const OptionDef *def)
{
	const char *value = defGetString(option);
	List *valid = NIL;

	for (int i = 0; def->words[i] != NULL; i++)
		if (pg_strcasecmp(value, def->words[i]) == 0)
			return i;
	for (int i = 0; def->words[i] != NULL; i++)
		valid = lappend(valid, psprintf("'%s'", def->words[i]));
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\": \"%s\"", option->defname, value),
			errhint("Valid values are %s.", join_words(valid)),
			parser_errposition(pstate, option->location));
}

static int
get_processes(ParseState *pstate, DefElem *option)
{
	const char *value = defGetString(option);
	int count;

	if (pg_strcasecmp(value, "auto") == 0)
		return PARALLEL_AUTO;
	if (!parse_int(value, &count, 0, NULL) || count < 1 || count > MAX_PARALLEL_WORKERS)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\": \"%s\"", option->defname, value),
			errhint("Valid values are 'auto' and the numbers from 1 to %d.", MAX_PARALLEL_WORKERS),
			parser_errposition(pstate, option->location));
	return count;
}

static pg_tz *
get_zone(ParseState *pstate, DefElem *option)
{
	pg_tz *zone = pg_tzset(defGetString(option));

	if (zone == NULL || !pg_tz_acceptable(zone))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("time zone \"%s\" not recognized", defGetString(option)),
				errhint("pg_timezone_names lists the zones."),
				parser_errposition(pstate, option->location));
	return zone;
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

/* Set an option's field in "fields" to the given value, or to the default if "option" is NULL. */
static void
set_field(ParseState *pstate, DefElem *option, const OptionDef *def, void *fields)
{
	void *field = (char *) fields + def->offset;
	bool given = option != NULL;

	switch (def->type)
	{
		case TYPE_BOOLEAN:
			*(bool *) field = given ? defGetBoolean(option) : def->default_value;
			break;
		case TYPE_SWITCH:
			*(bool *) field = given ? get_word(pstate, option, def) : def->default_value;
			break;
		case TYPE_ENUM:
			*(int *) field = given ? get_word(pstate, option, def) : (int) def->default_value;
			break;
		case TYPE_COUNT:
			*(int *) field = given ? pg_strtoint16(defGetString(option)) & PG_INT16_MAX
								   : (int) def->default_value;
			break;
		case TYPE_PROCESSES:
			*(int *) field = given ? get_processes(pstate, option) : PARALLEL_AUTO;
			break;
		case TYPE_DURATION:
			*(int64 *) field = given ? get_duration(pstate, option, def) : def->default_value;
			break;
		case TYPE_ZONE:
			*(pg_tz **) field = given ? get_zone(pstate, option) : NULL;
			break;
		case TYPE_CHANNEL:
			*(const char **) field = given ? get_channel(pstate, option) : NULL;
			break;
		case TYPE_COLUMN:
			*(DefElem **) field = option;
			break;
	}
}

/* Check a list of options, and fill in the scope's struct. */
static void
read_options(ParseState *pstate, List *options, OptionScope scope, void *fields)
{
	ListCell *cell;

	for (const OptionDef *def = option_defs; def < END_OF_DEFS; def++)
		if (def->scope == scope)
			set_field(pstate, NULL, def, fields);
	foreach(cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);
		const OptionDef *def = find_def(option, scope);

		check_form(pstate, options, option);
		if (def == NULL)
			refuse_unknown(pstate, option, scope);
		else
			set_field(pstate, option, def, fields);
	}
}

StreamOptions
options_for_stream(ParseState *pstate, List *options)
{
	StreamOptions result = {0};

	read_options(pstate, options, SCOPE_STREAM, &result);
	result.has_lateness = options_find(options, "lateness") != NULL;
	if (options_find(options, "dedup_for") == NULL)
		result.dedup_for = result.retention;
	return result;
}

ContinuousOptions
options_for_view(ParseState *pstate, List *options)
{
	const DefElem *grace = options_find(options, "grace");
	ContinuousOptions result = {0};

	read_options(pstate, options, SCOPE_VIEW, &result);
	if (result.emit_final && grace != NULL && result.grace > 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a view with emit = 'final' has no grace"),
				errhint("To wait for delayed events, give the stream a lateness."),
				parser_errposition(pstate, grace->location));
	if (result.emit_final)
		result.grace = 0;
	result.has_grace = grace != NULL || result.emit_final;
	return result;
}

ContinuousOptions
options_for_trigger(ParseState *pstate, List *options)
{
	ContinuousOptions result = {0};

	read_options(pstate, options, SCOPE_TRIGGER, &result);
	return result;
}

/*
 * Check the options that CREATE or ALTER gives a stream.  has_event_time says whether the
 * stream has an event time of its own without them.
 */
void
options_check_stream(ParseState *pstate, List *options, bool has_event_time, bool derived)
{
	StreamOptions given = options_for_stream(pstate, options);

	if (given.event_time != NULL || has_event_time)
		return;
	if (derived && given.idle >= 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("a derived stream without event_time cannot have the option \"idle\""),
			errhint("Give it to the stream that the query reads, whose clock this one follows."),
			parser_errposition(pstate, options_find(options, "idle")->location));
	for (const OptionDef *def = option_defs; def < END_OF_DEFS; def++)
	{
		const DefElem *option = options_find(options, def->name);

		/* A stream that follows another's clock may still be kept from running on. */
		if (option != NULL && def->needs_event_time && !(derived && def->may_be_off))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" needs event_time", def->name),
				errhint("Name the column that carries each event's time, as in event_time = ts."),
				parser_errposition(pstate, option->location));
	}
}

/*
 * Refuse an option that ALTER ... SET, or else RESET, may not name.  A derived stream is both a
 * stream and a view.  SET's values and unknown names are checked when the new list is read.
 */
void
options_check_alter(ParseState *pstate, const DefElem *option, bool is_stream, bool is_view,
					bool resets)
{
	const OptionDef *def =
		find_def(option, (is_stream ? SCOPE_STREAM : 0) | (is_view ? SCOPE_VIEW : 0));

	if (resets && option->arg != NULL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("RESET must not include values for options"),
				errhint("Write RESET (%s).", option->defname),
				parser_errposition(pstate, option->location));
	if (resets && (option->defnamespace != NULL || def == NULL))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unrecognized option \"%s\"", option->defname),
				errhint("RESET takes the names of the options that CREATE takes."),
				parser_errposition(pstate, option->location));
	if (def != NULL && def->fixed_hint != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("option \"%s\" cannot be changed", option->defname),
				errhint("%s", def->fixed_hint), parser_errposition(pstate, option->location));
}

/* The most that any difference between two sets of a view's options asks of ALTER */
OptionChange
options_compare(const ContinuousOptions *before, const ContinuousOptions *after)
{
	static const size_t sizes[] = {[TYPE_BOOLEAN] = sizeof(bool),
								   [TYPE_SWITCH] = sizeof(bool),
								   [TYPE_ENUM] = sizeof(int),
								   [TYPE_COUNT] = sizeof(int),
								   [TYPE_DURATION] = sizeof(int64)};
	OptionChange change =
		before->has_grace != after->has_grace ? OPTION_CHANGES_STATE : OPTION_CHANGES_NOTHING;

	for (const OptionDef *def = option_defs; def < END_OF_DEFS; def++)
	{
		if (def->change <= change)
			continue;
		Assert(def->scope == SCOPE_VIEW && def->type < lengthof(sizes));
		if (memcmp((const char *) before + def->offset, (const char *) after + def->offset,
				   sizes[def->type]) != 0)
			change = def->change;
	}
	return change;
}

/* Divide a derived stream's options.  A name that streams and views share is the stream's. */
void
options_divide(List *options, List **for_stream, List **for_view)
{
	ListCell *cell;

	*for_stream = *for_view = NIL;
	foreach(cell, options)
	{
		const OptionDef *def = find_def(lfirst_node(DefElem, cell), SCOPE_STREAM);
		List **list = def != NULL ? for_stream : for_view;

		if (def != NULL && def->for_producers)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("a derived stream cannot have option \"%s\"", def->name),
					errhint("Set it on the stream that producers write to. The readers of "
							"streams derived from that count as its own."));
		*list = lappend(*list, lfirst(cell));
	}
	if (options_find(options, "event_time") != NULL)
		*for_view =
			lappend(*for_view, makeDefElem(OPTION_OWN_CLOCK, (Node *) makeString("on"), -1));
}

/* Turn options that have been checked into strings whose meaning depends on no setting. */
List *
options_to_store(List *options)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);
		const OptionDef *def = find_def(option, SCOPE_ANY);
		char *value;

		if (def == NULL)
			elog(ERROR, "option \"%s\" has not been checked", option->defname);
		if (def->storage != STORED_IN_LIST && def->storage != STORED_HIDDEN)
			continue;
		value = defGetString(option);
		if (def->type == TYPE_DURATION && get_duration(NULL, option, def) != OPTION_OFF)
			value = duration_to_string(get_duration(NULL, option, def));
		result = lappend(result, makeDefElem(option->defname, (Node *) makeString(value), -1));
	}
	return result;
}

/* A view's stored options, without those that no statement can give */
List *
options_as_typed(List *stored)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, stored)
	{
		const OptionDef *def = find_def(lfirst_node(DefElem, cell), SCOPE_VIEW);

		if (def == NULL || def->storage != STORED_HIDDEN)
			result = lappend(result, lfirst(cell));
	}
	return result;
}

/* The option "commit" among a view's stored options.  Unlike options_for_view, this never fails. */
CommitChoice
options_commit(List *stored)
{
	DefElem *option = options_find(stored, "commit");

	for (int i = 0; option != NULL && option->arg != NULL && commit_words[i] != NULL; i++)
		if (pg_strcasecmp(defGetString(option), commit_words[i]) == 0)
			return (CommitChoice) i;
	return COMMIT_AUTO;
}
