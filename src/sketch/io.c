/*
 * io.c
 *	  The text and binary forms of the sketch types.
 *
 * The binary form is the packed form followed by its CRC-32C.  The text form
 * is the name of the type, a colon, and the binary form in base 64.  These are
 * the only ways in from outside, so what passes here is trusted afterwards.
 */
#include "postgres.h"

#include "common/base64.h"
#include "libpq/pqformat.h"

#include "sketch/sketch.h"

static bytea *
to_binary(const bytea *packed)
{
	int size = VARSIZE_ANY_EXHDR(packed);
	pg_crc32c crc = bytes_checksum(VARDATA_ANY(packed), size);
	StringInfoData out;

	pq_begintypsend(&out);
	bytes_put(&out, VARDATA_ANY(packed), size);
	bytes_put(&out, &crc, sizeof(crc));
	return pq_endtypsend(&out);
}

static Datum
from_binary(const SketchKind *kind, const char *data, int size)
{
	pg_crc32c crc;
	bytea *packed;

	if ((size -= (int) sizeof(crc)) < 0)
		sketch_invalid(kind, "It ends too soon.");
	memcpy(&crc, data + size, sizeof(crc));
	if (!EQ_CRC32C(crc, bytes_checksum(data, size)))
		sketch_invalid(kind, "Its checksum is wrong.");

	packed = palloc(VARHDRSZ + size);
	SET_VARSIZE(packed, VARHDRSZ + size);
	memcpy(VARDATA(packed), data, size);
	sketch_verify(kind, packed);
	return PointerGetDatum(packed);
}

static Datum
from_text(const SketchKind *kind, const char *string)
{
	size_t prefix = strlen(kind->name);

	if (strncmp(string, kind->name, prefix) == 0 && string[prefix] == ':')
	{
		const char *digits = string + prefix + 1;
		int length = (int) strlen(digits);
		void *data = palloc(length);
		int size = pg_b64_decode(digits, length, data, length);

		if (size >= 0)
			return from_binary(kind, data, size);
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
			errmsg("invalid input syntax for %s sketch", kind->name),
			errdetail("The text form is \"%s:\" followed by base 64.", kind->name),
			errhint("Build a sketch with the aggregate stream.%s_agg.", kind->name));
}

static Datum
from_message(const SketchKind *kind, StringInfo message)
{
	int size = message->len - message->cursor;

	return from_binary(kind, pq_getmsgbytes(message, size), size);
}

static Datum
from_bytea(const SketchKind *kind, const bytea *binary)
{
	return from_binary(kind, VARDATA_ANY(binary), VARSIZE_ANY_EXHDR(binary));
}

PG_FUNCTION_INFO_V1(sketch_send);
Datum
sketch_send(PG_FUNCTION_ARGS)
{
	PG_RETURN_BYTEA_P(to_binary(PG_GETARG_BYTEA_PP(0)));
}

PG_FUNCTION_INFO_V1(sketch_out);
Datum
sketch_out(PG_FUNCTION_ARGS)
{
	const bytea *packed = PG_GETARG_BYTEA_PP(0);
	const bytea *binary = to_binary(packed);
	int size = VARSIZE(binary) - VARHDRSZ;
	StringInfoData out;
	int length;

	initStringInfo(&out);
	appendStringInfo(&out, "%s:", sketch_open(packed)->kind->name);
	length = (size + 2) / 3 * 4;
	if (pg_b64_encode((const void *) VARDATA(binary), size, bytes_extend(&out, length), length) < 0)
		elog(ERROR, "could not encode a sketch");
	out.data[out.len] = '\0';
	PG_RETURN_CSTRING(out.data);
}

/* Input has to know which kind to expect, so each type has its own functions. */
#define INPUT_FUNCTION(name, result) \
	PG_FUNCTION_INFO_V1(name); \
	Datum name(PG_FUNCTION_ARGS) \
	{ \
		return result; \
	}

#define INPUT_FUNCTIONS(kind) \
	INPUT_FUNCTION(kind##_in, from_text(&kind, PG_GETARG_CSTRING(0))) \
	INPUT_FUNCTION(kind##_recv, from_message(&kind, (StringInfo) PG_GETARG_POINTER(0))) \
	INPUT_FUNCTION(kind##_from_bytea, from_bytea(&kind, PG_GETARG_BYTEA_PP(0)))

INPUT_FUNCTIONS(sketch_hll)
INPUT_FUNCTIONS(sketch_quantiles)
INPUT_FUNCTIONS(sketch_topk)
INPUT_FUNCTIONS(sketch_countmin)
INPUT_FUNCTIONS(sketch_ams)
INPUT_FUNCTIONS(sketch_bloom)
INPUT_FUNCTIONS(sketch_reservoir)
INPUT_FUNCTIONS(sketch_exphist)
INPUT_FUNCTIONS(sketch_wavelet)
