/*
 * write_json.c
 *	  Writing a value as to_json() would.
 *
 * That function looks the type up at every call, and writes text byte by byte.  It would take most
 * of a sink's time, so the common types are written here.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "codec/decimal.h"
#include "compat.h"
#include "connect/sink/write_json.h"

void
write_json_prepare(JsonType *self, Oid type)
{
	Oid output;

	self->base = getBaseType(type);
	getTypeOutputInfo(self->base, &output, &(bool){false});
	fmgr_info(output, &self->output);

	/* to_json() learns its argument's type from the expression that calls it. */
	fmgr_info(F_TO_JSON, &self->to_json);
	fmgr_info_set_expr((Node *) makeFuncExpr(F_TO_JSON, JSONOID,
											 list_make1(makeNullConst(self->base, -1, InvalidOid)),
											 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
					   &self->to_json);
}

void
write_json_integer(StringInfo out, int64 value)
{
	enlargeStringInfo(out, MAXINT8LEN + 1);
	out->len += pg_lltoa(value, out->data + out->len);
}

static void
put_number(StringInfo out, const char *text)
{
	/* JSON has no number for NaN and the infinities. */
	if (isdigit((unsigned char) text[text[0] == '-']))
		appendStringInfoString(out, text);
	else
		escape_json(out, text);
}

static void
put_numeric(StringInfo out, Datum numeric)
{
	Decimal value;
	int64 one;
	int point;

	if (!decimal_from_numeric(numeric, &value))
	{
		put_number(out, DatumGetCString(DirectFunctionCall1(numeric_out, numeric)));
		return;
	}
	one = powers_of_ten[value.scale];
	if (value.units < 0 && value.units > -one)
		appendStringInfoCharMacro(out, '-');
	write_json_integer(out, value.units / one);
	if (value.scale == 0)
		return;

	/* A leading 1 keeps the fraction's zeros, and then makes way for the point. */
	point = out->len;
	write_json_integer(out, one + llabs(value.units % one));
	out->data[point] = '.';
}

static void
put_time(StringInfo out, Datum value, Oid type)
{
	char text[MAXDATELEN + 1];

	appendStringInfoCharMacro(out, '"');
	appendStringInfoString(out, JsonEncodeDateTime(text, value, type, NULL));
	appendStringInfoCharMacro(out, '"');
}

static void
put_uuid(StringInfo out, const pg_uuid_t *uuid)
{
	static const int group_starts[] = {0, 4, 6, 8, 10, UUID_LEN};
	char text[] = "\"00000000-0000-0000-0000-000000000000\"";

	for (int i = 0; i + 1 < (int) lengthof(group_starts); i++)
		hex_encode((const char *) uuid->data + group_starts[i],
				   group_starts[i + 1] - group_starts[i], text + 1 + i + 2 * group_starts[i]);
	appendBinaryStringInfo(out, text, sizeof(text) - 1);
}

/* Most text has nothing to escape. */
static void
put_string(StringInfo out, const char *text, int size)
{
	for (int i = 0; i < size; i++)
		if ((unsigned char) text[i] < ' ' || text[i] == '"' || text[i] == '\\')
		{
			escape_json(out, pnstrdup(text, size));
			return;
		}
	appendStringInfoCharMacro(out, '"');
	appendBinaryStringInfo(out, text, size);
	appendStringInfoCharMacro(out, '"');
}

static void
put_scalar(StringInfo out, const JsonbValue *value)
{
	if (value->type == jbvString)
		put_string(out, value->val.string.val, value->val.string.len);
	else if (value->type == jbvNumeric)
		put_numeric(out, NumericGetDatum(value->val.numeric));
	else if (value->type == jbvBool)
		appendStringInfoString(out, value->val.boolean ? "true" : "false");
	else
		appendStringInfoString(out, "null");
}

static void
put_jsonb(StringInfo out, Jsonb *jsonb)
{
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue value;
	bool follows_value = false;

	if (JsonbExtractScalar(&jsonb->root, &value))
	{
		put_scalar(out, &value);
		return;
	}
	iterator = JsonbIteratorInit(&jsonb->root);
	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		bool begins = token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT;
		bool ends = token == WJB_END_ARRAY || token == WJB_END_OBJECT;

		if (follows_value && !ends)
			appendBinaryStringInfo(out, ", ", 2);
		if (begins)
			appendStringInfoCharMacro(out, token == WJB_BEGIN_ARRAY ? '[' : '{');
		else if (ends)
			appendStringInfoCharMacro(out, token == WJB_END_ARRAY ? ']' : '}');
		else
			put_scalar(out, &value);
		if (token == WJB_KEY)
			appendBinaryStringInfo(out, ": ", 2);
		follows_value = !begins && token != WJB_KEY;
	}
}

/* This leaves garbage in the current memory context. */
void
write_json(StringInfo out, JsonType *type, Datum value)
{
	const text *bytes;

	switch (type->base)
	{
		case BOOLOID:
			appendStringInfoString(out, DatumGetBool(value) ? "true" : "false");
			break;
		case INT2OID:
			write_json_integer(out, DatumGetInt16(value));
			break;
		case INT4OID:
			write_json_integer(out, DatumGetInt32(value));
			break;
		case INT8OID:
			write_json_integer(out, DatumGetInt64(value));
			break;
		case FLOAT4OID:
		case FLOAT8OID:
			put_number(out, OutputFunctionCall(&type->output, value));
			break;
		case NUMERICOID:
			put_numeric(out, value);
			break;
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			put_time(out, value, type->base);
			break;
		case UUIDOID:
			put_uuid(out, DatumGetUUIDP(value));
			break;
		case TEXTOID:
		case VARCHAROID:
			bytes = DatumGetTextPP(value);
			put_string(out, VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes));
			break;
		case JSONBOID:
			put_jsonb(out, DatumGetJsonbP(value));
			break;
		default:
			bytes = DatumGetTextPP(FunctionCall1(&type->to_json, value));
			appendBinaryStringInfo(out, VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes));
	}
}
