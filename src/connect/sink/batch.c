/*
 * batch.c
 *	  Writing rows as JSON objects, in UTF-8.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/memutils.h"

#include "compat.h"
#include "connect/sink/batch.h"
#include "connect/sink/write_json.h"

/* The size of a text that has no equivalent in UTF-8 */
#define NOT_UTF8 (-1)

typedef struct Field
{
	int column;
	StringInfoData label; /* the quoted name and a colon */
	JsonType type;
} Field;

struct RowEncoder
{
	int nfields;
	Field *fields;
	Field *key; /* or NULL */
	MemoryContext garbage;
};

void
sink_batch_clear(SinkBatch *batch)
{
	batch->count = 0;
	batch->is_cut = false;
	resetStringInfo(&batch->bytes);
}

static void
prepare_field(Field *field, Form_pg_attribute attribute)
{
	field->column = attribute->attnum - 1;
	initStringInfo(&field->label);
	escape_json(&field->label, NameStr(attribute->attname));
	appendStringInfoChar(&field->label, ':');
	write_json_prepare(&field->type, attribute->atttypid);
}

/* "key" names the column that gives each message its key, or is NULL. */
RowEncoder *
sink_batch_make_encoder(TupleDesc columns, const char *key)
{
	RowEncoder *encoder = palloc0(sizeof(RowEncoder));

	encoder->fields = palloc(columns->natts * sizeof(Field));
	encoder->garbage =
		AllocSetContextCreate(CurrentMemoryContext, "stream sink row", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(columns, i);

		if (attribute->attisdropped)
			continue;
		if (key != NULL && namestrcmp(&attribute->attname, key) == 0)
			prepare_field(encoder->key = palloc(sizeof(Field)), attribute);
		if (namestrcmp(&attribute->attname, FIELD_SEQUENCE) != 0)
			prepare_field(&encoder->fields[encoder->nfields++], attribute);
	}
	Assert((key == NULL) == (encoder->key == NULL));
	return encoder;
}

/* Convert what follows an offset to UTF-8.  Returns its new size, or NOT_UTF8. */
static int
end_text(StringInfo out, int start)
{
	int encoding = GetDatabaseEncoding();
	int size = out->len - start;
	Size room = (Size) size * MAX_CONVERSION_GROWTH + 1;
	Oid conversion;
	char *converted;

	if (encoding == PG_UTF8)
		return size;
	if (encoding == PG_SQL_ASCII)
		return pg_verify_mbstr(PG_UTF8, out->data + start, size, true) ? size : NOT_UTF8;
	conversion = FindDefaultConversionProc(encoding, PG_UTF8);
	converted = palloc(room);
	if (!OidIsValid(conversion) ||
		pg_do_encoding_conversion_buf(conversion, encoding, PG_UTF8,
									  (unsigned char *) out->data + start, size,
									  (unsigned char *) converted, (int) room, true) != size)
		return NOT_UTF8;
	out->len = start;
	appendStringInfoString(out, converted);
	return out->len - start;
}

/* A key is a value's text, without JSON's quotes, or the bytes of a bytea. */
static int
put_key(StringInfo out, Field *field, Datum value)
{
	int start = out->len;

	if (field->type.base == BYTEAOID)
	{
		const bytea *bytes = DatumGetByteaPP(value);

		appendBinaryStringInfo(out, VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes));
		return out->len - start;
	}
	appendStringInfoString(out, OutputFunctionCall(&field->type.output, value));
	return end_text(out, start);
}

/*
 * Returns false if the row cannot be sent.  The batch then ends before it, and the next raises the
 * error, so that skipping that row loses no other.
 */
bool
sink_batch_add_row(SinkBatch *batch, RowEncoder *encoder, int64 sequence, const Datum *values,
				   const bool *nulls)
{
	MemoryContext caller = MemoryContextSwitchTo(encoder->garbage);
	StringInfo out = &batch->bytes;
	SinkMessage *message = &batch->messages[batch->count];

	Assert(!sink_batch_is_full(batch));
	*message = (SinkMessage){.sequence = sequence, .value = out->len, .key = -1};
	appendStringInfoCharMacro(out, '{');
	for (int i = 0; i < encoder->nfields; i++)
	{
		Field *field = &encoder->fields[i];

		appendBinaryStringInfo(out, field->label.data, field->label.len);
		if (nulls[field->column])
			appendStringInfoString(out, "null");
		else
			write_json(out, &field->type, values[field->column]);
		appendStringInfoCharMacro(out, ',');
	}
	appendStringInfoString(out, "\"" FIELD_EPOCH "\":");
	write_json_integer(out, batch->epoch);
	appendStringInfoString(out, ",\"" FIELD_SEQUENCE "\":");
	write_json_integer(out, sequence);
	appendStringInfoCharMacro(out, '}');
	message->value_size = end_text(out, message->value);

	if (encoder->key != NULL && !nulls[encoder->key->column])
	{
		message->key = out->len;
		message->key_size = put_key(out, encoder->key, values[encoder->key->column]);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(encoder->garbage);

	if (message->value_size != NOT_UTF8 && message->key_size != NOT_UTF8)
	{
		batch->count++;
		return true;
	}
	if (batch->count == 0)
		ereport(ERROR, errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
				errmsg("message " INT64_FORMAT
					   " has text that cannot be converted from %s to UTF-8",
					   sequence, GetDatabaseEncodingName()),
				errhint("To give up on it, run ALTER CONTINUOUS SINK ... SET (start = " INT64_FORMAT
						").",
						sequence + 1));
	out->len = message->value;
	batch->is_cut = true;
	return false;
}
