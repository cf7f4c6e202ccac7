/*
 * options.c
 *	  The WITH options of a source.
 */
#include "postgres.h"

#include "nodes/parsenodes.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "connect/kafka.h"
#include "connect/source/options.h"
#include "timeline.h"

/* librdkafka's own limit on the partitions of a topic */
#define MAX_PARTITIONS 100000

#define DEFAULT_MESSAGE_BYTES (8 * 1024 * 1024)
#define MAX_MESSAGE_BYTES (32 * 1024 * 1024)

static void
refuse_value(const DefElem *option, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\": \"%s\"", option->defname, strVal(option->arg)),
			errhint("%s", hint));
}

/* The position of the option's value among four words */
static int
read_choice(const DefElem *option, const char *const words[4])
{
	for (int i = 0; i < 4; i++)
		if (strcmp(strVal(option->arg), words[i]) == 0)
			return i;
	refuse_value(
		option, psprintf("Give '%s', '%s', '%s' or '%s'.", words[0], words[1], words[2], words[3]));
	return 0;
}

/* Read a number from 0 to "most", with any spaces around it.  Returns -1 if there is none. */
static int
take_number(char **next, int most)
{
	char *start = *next + strspn(*next, " ");
	int64 number = isdigit((unsigned char) *start) ? strtoi64(start, next, 10) : -1;

	*next += strspn(*next, " ");
	return number <= most ? (int) number : -1;
}

static Bitmapset *
read_partitions(const DefElem *option)
{
	Bitmapset *partitions = NULL;
	char *next = strVal(option->arg);

	do
	{
		int first = take_number(&next, MAX_PARTITIONS - 1);
		int last = first;

		if (*next == '-')
		{
			next++;
			last = take_number(&next, MAX_PARTITIONS - 1);
		}
		if (first < 0 || last < first || (*next != ',' && *next != '\0'))
			refuse_value(option, "Give numbers and ranges, such as '0,4,8-11'.");
		partitions = bms_add_range(partitions, first, last);
	} while (*next++ == ',');
	return partitions;
}

static int
read_size(const DefElem *option)
{
	char *next = strVal(option->arg);
	int size = take_number(&next, MAX_MESSAGE_BYTES);

	if (size < 1 || *next != '\0')
		refuse_value(option, psprintf("Give a number from 1 to %d.", MAX_MESSAGE_BYTES));
	return size;
}

static char
read_delimiter(const DefElem *option)
{
	const char *text = strVal(option->arg);

	if (strlen(text) != 1 || IS_HIGHBIT_SET(text[0]) || strchr("\"\r\n", text[0]) != NULL)
		refuse_value(option, "Give one ASCII character, other than a quote or a line break.");
	return text[0];
}

static void
read_option(SourceOptions *result, const DefElem *option)
{
	static const char *const formats[] = {"json", "csv", "bytes", "debezium"};
	static const char *const units[] = {"seconds", "milliseconds", "microseconds", "nanoseconds"};

	if (strcmp(option->defname, "topic") == 0)
		result->topic = strVal(option->arg);
	else if (strcmp(option->defname, "format") == 0)
		result->format = read_choice(option, formats);
	else if (strcmp(option->defname, "start") == 0)
		result->start = strVal(option->arg);
	else if (strcmp(option->defname, "partitions") == 0)
		result->partitions = read_partitions(option);
	else if (strcmp(option->defname, "epoch") == 0)
		result->epoch = read_choice(option, units) * EPOCH_MILLISECONDS;
	else if (strcmp(option->defname, "delimiter") == 0)
		result->delimiter = read_delimiter(option);
	else if (strcmp(option->defname, "max_message_bytes") == 0)
		result->max_message_bytes = read_size(option);
	else if (strcmp(option->defname, "strict") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("unrecognized option \"%s\" for a source", option->defname),
				errhint("The options of a source are topic, format, start, partitions, epoch, "
						"strict, delimiter and max_message_bytes."));
	else if (!parse_bool(strVal(option->arg), &result->strict))
		refuse_value(option, "Give true or false.");
}

static void
check_applies(List *options, const char *name, bool applies, const char *formats)
{
	if (!applies && connector_option(options, name) != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" does not apply to this format", name),
				errhint("It is for %s.", formats));
}

/* This leaves "start" unchecked, since its meaning depends on the settings and on the moment. */
SourceOptions
source_options_read(List *options)
{
	SourceOptions result = {.format = FORMAT_JSON,
							.start = "earliest",
							.epoch = EPOCH_NONE,
							.delimiter = ',',
							.max_message_bytes = DEFAULT_MESSAGE_BYTES};
	ListCell *cell;

	foreach(cell, options)
		read_option(&result, lfirst_node(DefElem, cell));
	kafka_check_topic(result.topic);
	check_applies(options, "delimiter", result.format == FORMAT_CSV, "format = 'csv'");
	check_applies(options, "strict",
				  result.format == FORMAT_JSON || result.format == FORMAT_DEBEZIUM,
				  "the formats 'json' and 'debezium'");
	return result;
}

static void
explain_start(void *arg)
{
	errcontext("option \"start\", which is 'earliest', 'now' or a time");
}

/* The time that "start" stands for at this moment, or TIME_MIN for the earliest message */
TimestampTz
source_options_start(const SourceOptions *options)
{
	ErrorContextCallback where = {error_context_stack, explain_start};
	TimestampTz start;

	if (strcmp(options->start, "earliest") == 0)
		return TIME_MIN;
	error_context_stack = &where;
	start =
		DatumGetTimestampTz(DirectFunctionCall3(timestamptz_in, CStringGetDatum(options->start),
												ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
	error_context_stack = where.previous;
	if (start > GetCurrentTimestamp())
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a source cannot start in the future"),
				errhint("Give 'earliest', 'now' or a time that has passed."));
	return start;
}
