/*
 * digest.c
 *	  The values of an event's key as one short string of bytes.
 *
 * Two keys have the same digest if and only if a table's unique index would call them equal.  A
 * digest depends on no OID, setting, byte order or encoding, so it survives a dump.  Nor does it
 * depend on the width of a type, so widening a column leaves it as it is.
 *
 * Integers, times, strings and UUIDs keep their order.  Keys that ascend therefore go to
 * neighbouring places in the index, as they do in a table's.  Only the end of a long key is hashed.
 *
 * Digests are stored: see doc/storage.md.
 */
#include "postgres.h"

#include <math.h>
#include <sys/socket.h>

#include "access/htup_details.h"
#include "catalog/pg_enum.h"
#include "common/cryptohash.h"
#include "common/sha2.h"
#include "mb/pg_wchar.h"
#include "port/pg_bitutils.h"
#include "port/pg_bswap.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inet.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/uuid.h"

#include "compat.h"
#include "key/digest.h"

/* A key of this many bytes or more keeps its beginning, followed by the SHA-256 of the whole. */
#define LONG_KEY 64

/* Each value begins with a tag.  An integer's is TAG_ZERO plus or minus its number of bytes. */
#define TAG_NULL 0x00
#define TAG_BYTES 0x01
#define TAG_ZERO 0x10

/* Appends a value.  No result is a prefix of another, so values can follow one another. */
typedef void (*PutFunction)(StringInfo out, Datum value);

static PutFunction put_function(Oid type);

static void
put_integer(StringInfo out, int64 value)
{
	uint64 magnitude = value < 0 ? ~(uint64) value : (uint64) value;
	int size = pg_leftmost_one_pos64(magnitude | 1) / 8 + 1;
	uint64 bytes = pg_hton64((uint64) value << (64 - 8 * size));
	char *place = bytes_extend(out, 1 + sizeof(bytes));

	place[0] = (char) (value < 0 ? TAG_ZERO - size : TAG_ZERO + size);
	memcpy(place + 1, &bytes, sizeof(bytes));
	out->len -= (int) sizeof(bytes) - size;
}

static void
put_int16(StringInfo out, Datum value)
{
	put_integer(out, DatumGetInt16(value));
}

static void
put_int32(StringInfo out, Datum value)
{
	put_integer(out, DatumGetInt32(value));
}

static void
put_int64(StringInfo out, Datum value)
{
	put_integer(out, DatumGetInt64(value));
}

static void
put_oid(StringInfo out, Datum value)
{
	put_integer(out, DatumGetObjectId(value));
}

static void
put_byte(StringInfo out, Datum value)
{
	put_integer(out, DatumGetUInt8(value));
}

static void
put_fixed(StringInfo out, const void *data, int size)
{
	*bytes_extend(out, 1) = TAG_BYTES;
	bytes_put(out, data, size);
}

/* The characters must include no zero, which ends them. */
static void
put_characters(StringInfo out, const char *data, int size)
{
	const char *converted = data;

	if (GetDatabaseEncoding() != PG_UTF8 && GetDatabaseEncoding() != PG_SQL_ASCII)
		converted = pg_server_to_any(data, size, PG_UTF8);
	put_fixed(out, converted, converted == data ? size : (int) strlen(converted));
	*bytes_extend(out, 1) = '\0';
}

static void
put_text(StringInfo out, Datum value)
{
	const text *string = DatumGetTextPP(value);

	put_characters(out, VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
}

static void
put_bpchar(StringInfo out, Datum value)
{
	BpChar *string = DatumGetBpCharPP(value);

	put_characters(out, VARDATA_ANY(string),
				   bpchartruelen(VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string)));
}

static void
put_name(StringInfo out, Datum value)
{
	put_characters(out, NameStr(*DatumGetName(value)), (int) strlen(NameStr(*DatumGetName(value))));
}

/* A whole number has the digest that it would have as a bigint. */
static void
put_numeric(StringInfo out, Datum value)
{
	char *digits = numeric_normalize(DatumGetNumeric(value));
	char *end;
	int64 integer;

	errno = 0;
	integer = strtoi64(digits, &end, 10);
	if (errno == 0 && *end == '\0')
		put_integer(out, integer);
	else
		put_characters(out, digits, (int) strlen(digits));
}

/* All NaNs are equal, and so are both zeros. */
static void
put_double(StringInfo out, float8 value)
{
	int64 bits = isnan(value) ? PG_INT64_MAX : 0;

	if (!isnan(value) && value != 0)
		memcpy(&bits, &value, sizeof(bits));
	put_integer(out, bits);
}

static void
put_float4(StringInfo out, Datum value)
{
	put_double(out, DatumGetFloat4(value));
}

static void
put_float8(StringInfo out, Datum value)
{
	put_double(out, DatumGetFloat8(value));
}

static void
put_bytea(StringInfo out, Datum value)
{
	const bytea *bytes = DatumGetByteaPP(value);

	put_integer(out, VARSIZE_ANY_EXHDR(bytes));
	bytes_put(out, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
}

static void
put_uuid(StringInfo out, Datum value)
{
	put_fixed(out, DatumGetPointer(value), UUID_LEN);
}

static void
put_macaddr(StringInfo out, Datum value)
{
	put_fixed(out, DatumGetPointer(value), sizeof(macaddr));
}

static void
put_macaddr8(StringInfo out, Datum value)
{
	put_fixed(out, DatumGetPointer(value), sizeof(macaddr8));
}

static void
put_inet(StringInfo out, Datum value)
{
	inet *address = DatumGetInetPP(value);

	put_integer(out, ip_addrsize(address));
	bytes_put(out, ip_addr(address), ip_addrsize(address));
	put_integer(out, ip_bits(address));
}

/* Intervals are compared with 30 days to the month and 24 hours to the day. */
static void
put_interval(StringInfo out, Datum value)
{
	const Interval *span = DatumGetIntervalP(value);
	int64 days = (int64) span->month * DAYS_PER_MONTH + span->day + span->time / USECS_PER_DAY;
	int64 time = span->time % USECS_PER_DAY;

	put_integer(out, time < 0 ? days - 1 : days);
	put_integer(out, time < 0 ? time + USECS_PER_DAY : time);
}

/* A restore changes an enum's OIDs, and a rename its labels, but neither its stored names. */
static void
put_enum(StringInfo out, Datum value)
{
	HeapTuple tuple = SearchSysCache1(ENUMOID, value);
	const char *name;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for enum value %u", DatumGetObjectId(value));
	name = value_labels->name_of(((Form_pg_enum) GETSTRUCT(tuple))->enumtypid,
								 DatumGetObjectId(value));
	put_characters(out, name, (int) strlen(name));
	ReleaseSysCache(tuple);
}

static void
put_value(StringInfo out, Oid type, Datum value, bool isnull)
{
	if (isnull)
		*bytes_extend(out, 1) = TAG_NULL;
	else
		put_function(type)(out, value);
}

static void
put_array(StringInfo out, Datum value)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	Oid type = getBaseType(ARR_ELEMTYPE(array));
	Datum element;
	bool isnull;

	put_integer(out, ARR_NDIM(array));
	for (int i = 0; i < ARR_NDIM(array); i++)
	{
		put_integer(out, ARR_DIMS(array)[i]);
		put_integer(out, ARR_LBOUND(array)[i]);
	}
	while (array_iterate(iterator, &element, &isnull))
		put_value(out, type, element, isnull);
}

/* Returns NULL for a type that has no digest. */
static PutFunction
put_function(Oid type)
{
	Oid element;

	switch (type)
	{
		case BOOLOID:
		case CHAROID:
			return put_byte;
		case INT2OID:
			return put_int16;
		case INT4OID:
		case DATEOID:
			return put_int32;
		case INT8OID:
		case MONEYOID:
		case PG_LSNOID:
		case XID8OID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return put_int64;
		case OIDOID:
			return put_oid;
		case NUMERICOID:
			return put_numeric;
		case FLOAT4OID:
			return put_float4;
		case FLOAT8OID:
			return put_float8;
		case TEXTOID:
		case VARCHAROID:
			return put_text;
		case BPCHAROID:
			return put_bpchar;
		case NAMEOID:
			return put_name;
		case BYTEAOID:
			return put_bytea;
		case UUIDOID:
			return put_uuid;
		case MACADDROID:
			return put_macaddr;
		case MACADDR8OID:
			return put_macaddr8;
		case INETOID:
		case CIDROID:
			return put_inet;
		case INTERVALOID:
			return put_interval;
		default:
			if (type_is_enum(type))
				return put_enum;
			element = get_element_type(type);
			return OidIsValid(element) && put_function(getBaseType(element)) != NULL ? put_array
																					 : NULL;
	}
}

/*
 * Refuse a key whose equal values could have different digests.  Under a nondeterministic collation
 * only the sort keys are equal, and those change with the version of ICU.
 */
void
digest_check_key(Oid stream, const KeyDef *key, const char *noun)
{
	for (int i = 0; i < key->ncolumns; i++)
	{
		const KeyAttribute *column = &key->columns[i];

		if (put_function(column->type) == NULL)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("column \"%s\" of type %s cannot be in %s",
						   get_attname(stream, column->attnum, false), format_type_be(column->type),
						   noun),
					errhint("Use a number, a string, a UUID or a time. A generated column can "
							"compute one."));
		if (OidIsValid(column->collation) && !get_collation_isdeterministic(column->collation))
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("column \"%s\" has a nondeterministic collation, and cannot be in %s",
						   get_attname(stream, column->attnum, false), noun),
					errhint("Use a generated column with a deterministic collation, such as one "
							"that applies lower()."));
	}
}

static void
shorten(StringInfo out)
{
	pg_cryptohash_ctx *hash = pg_cryptohash_create(PG_SHA256);
	uint8 *bytes = (uint8 *) out->data + VARHDRSZ;

	if (pg_cryptohash_init(hash) < 0 ||
		pg_cryptohash_update(hash, bytes, out->len - VARHDRSZ) < 0 ||
		pg_cryptohash_final(hash, bytes + LONG_KEY - PG_SHA256_DIGEST_LENGTH,
							PG_SHA256_DIGEST_LENGTH) < 0)
		elog(ERROR, "could not hash a key: %s", pg_cryptohash_error(hash));
	pg_cryptohash_free(hash);
	out->len = VARHDRSZ + LONG_KEY;
}

/*
 * The digest of a row of the foreign table, or NULL if a null makes the row distinct from all
 * others.  Garbage is left in the current memory context.
 */
bytea *
digest_make(const KeyDef *key, const Datum *values, const bool *nulls)
{
	StringInfoData out = {.data = palloc(LONG_KEY), .len = VARHDRSZ, .maxlen = LONG_KEY};

	for (int i = 0; i < key->ncolumns; i++)
	{
		int column = key->columns[i].attnum - 1;

		if (nulls[column] && key->nulls_distinct)
			return NULL;
		put_value(&out, key->columns[i].type, values[column], nulls[column]);
	}
	if (out.len - VARHDRSZ >= LONG_KEY)
		shorten(&out);
	SET_VARSIZE(out.data, out.len);
	return (bytea *) out.data;
}
