/*
 * rejects.c
 *	  The messages that sources could not take, for stream.rejects.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/timestamp.h"

#include "connect/catalog.h"
#include "connect/source/column.h"
#include "connect/source/rejects.h"

/* An error may quote the whole of a large message, which the reject has anyway. */
#define MOST_MESSAGE_BYTES 1000

static void
put_text(StringInfo json, const char *name, const char *text)
{
	appendStringInfo(json, ",\"%s\":", name);
	if (text != NULL)
		escape_json(json, text);
	else
		appendStringInfoString(json, "null");
}

static void
put_bytes(StringInfo json, const char *name, const char *bytes, int size)
{
	put_text(json, name, size != NO_BYTES ? column_hex(bytes, size) : NULL);
}

static char *
describe_message(const char *topic, const Message *message)
{
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfo(&json, "{\"partition\":%d,\"offset\":" INT64_FORMAT, message->partition,
					 message->offset);
	put_text(&json, "topic", topic);
	put_bytes(&json, "key", message_key(message), message->key_size);
	put_bytes(&json, "value", message->bytes, message->value_size);
	put_text(&json, "text",
			 message->value_size != NO_BYTES ? column_text(message->bytes, message->value_size)
											 : NULL);
	appendStringInfoChar(&json, '}');
	return json.data;
}

static char *
describe_error(const ErrorData *error)
{
	const char *more = error->hint != NULL ? error->hint : error->detail;
	char *text = more != NULL ? psprintf("%s. %s", error->message, more) : error->message;

	return pnstrdup(text, pg_mbcliplen(text, (int) strlen(text), MOST_MESSAGE_BYTES));
}

void
rejects_add(Oid id, const char *topic, const Message *message, const ErrorData *error)
{
	static CatalogQuery query = {
		"INSERT INTO stream_connect.source_reject VALUES ($1, clock_timestamp(), $2, $3, $4)",
		{REGCLASSOID, JSONBOID, TEXTOID, TEXTOID}};

	catalog_run(
		&query,
		(Datum[]){ObjectIdGetDatum(id),
				  DirectFunctionCall1(jsonb_in, CStringGetDatum(describe_message(topic, message))),
				  CStringGetTextDatum(unpack_sql_state(error->sqlerrcode)),
				  CStringGetTextDatum(describe_error(error))},
		NULL);
}

void
rejects_trim(Oid id, TimestampTz before)
{
	static CatalogQuery query = {
		"DELETE FROM stream_connect.source_reject WHERE connector = $1 AND rejected_at < $2",
		{REGCLASSOID, TIMESTAMPTZOID}};

	catalog_run(&query, (Datum[]){ObjectIdGetDatum(id), TimestampTzGetDatum(before)}, NULL);
}
