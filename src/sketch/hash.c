/*
 * hash.c
 *	  Hashes of values that are the same on every server.
 *
 * A type's own hash function will not always do.  That of an enum hashes an
 * OID, that of numeric ignores the sign, that of bigint and the timestamps
 * folds them to 32 bits, and that of text depends on the database's encoding.
 * A hash table puts up with collisions, but a sketch takes them for equality.
 * So those types, and all that can contain them, are hashed here.
 *
 * Stored sketches depend on these hashes: a change needs a new format version.
 * Garbage is left in the current memory context.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/multirangetypes.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "compat.h"
#include "sketch/hash.h"

#define NULL_HASH UINT64CONST(0x6E756C6C)
#define NAN_BITS UINT64CONST(0x7FF8000000000000)

static bool
compares_bytes(Oid collation)
{
	return !OidIsValid(collation) || collation == DEFAULT_COLLATION_OID ||
		   get_collation_isdeterministic(collation);
}

/* The type must not be a domain. */
HashFamily
hash_family(Oid type, Oid collation)
{
	switch (type)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case NUMERICOID:
			return FAMILY_EXACT_NUMBER;
		case FLOAT4OID:
		case FLOAT8OID:
			return FAMILY_FLOAT;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case NAMEOID:
			return compares_bytes(collation) ? FAMILY_STRING : FAMILY_COLLATED_STRING;
		case BYTEAOID:
			return FAMILY_BYTEA;
		case UUIDOID:
			return FAMILY_UUID;
		case DATEOID:
			return FAMILY_DATE;
		case TIMESTAMPOID:
			return FAMILY_TIMESTAMP;
		case TIMESTAMPTZOID:
			return FAMILY_TIMESTAMPTZ;
		default:
			return type_is_enum(type) ? FAMILY_STRING : FAMILY_OTHER;
	}
}

const char *
hash_family_name(HashFamily family)
{
	static const char *const names[HASH_FAMILIES] = {
		[FAMILY_NONE] = "no values",
		[FAMILY_OTHER] = "values of another type",
		[FAMILY_EXACT_NUMBER] = "exact numbers",
		[FAMILY_FLOAT] = "floating-point numbers",
		[FAMILY_STRING] = "strings",
		[FAMILY_COLLATED_STRING] = "strings under a nondeterministic collation",
		[FAMILY_BYTEA] = "binary strings",
		[FAMILY_UUID] = "UUIDs",
		[FAMILY_DATE] = "dates",
		[FAMILY_TIMESTAMP] = "timestamps without time zone",
		[FAMILY_TIMESTAMPTZ] = "timestamps with time zone",
	};

	return names[family];
}

static uint64
hash_integer(int64 value)
{
	return hash_mix(0, (uint64) value);
}

/* Hash partitioning obliges PostgreSQL to keep this function as it is. */
uint64
hash_memory(const void *data, int size)
{
	return hash_mix(hash_bytes_extended(data, size, 0), size);
}

static uint64
hash_float(float8 value)
{
	uint64 bits = 0; /* for both zeros */

	if (isnan(value))
		bits = NAN_BITS;
	else if (value != 0)
		memcpy(&bits, &value, sizeof(bits));
	return hash_mix(0, bits);
}

static uint64
hash_decimal(Numeric value)
{
	char *digits = numeric_normalize(value);
	char *end;
	int64 integer;

	errno = 0;
	integer = strtoi64(digits, &end, 10);
	if (errno == 0 && *end == '\0')
		return hash_integer(integer);
	return hash_memory(digits, (int) strlen(digits));
}

static uint64
hash_characters(const char *data, int size, Oid collation)
{
	const char *converted = data;

	if (!compares_bytes(collation))
		return DatumGetUInt64(DirectFunctionCall2Coll(
			hashtextextended, collation, PointerGetDatum(cstring_to_text_with_len(data, size)),
			UInt64GetDatum(0)));
	if (GetDatabaseEncoding() != PG_SQL_ASCII)
		converted = pg_server_to_any(data, size, PG_UTF8);
	return hash_memory(converted, converted == data ? size : (int) strlen(converted));
}

static uint64
hash_cstring(const char *string, Oid collation)
{
	return hash_characters(string, (int) strlen(string), collation);
}

static uint64
hash_varlena(const struct varlena *value, Oid type, Oid collation)
{
	char *data = VARDATA_ANY(value);
	int size = VARSIZE_ANY_EXHDR(value);

	if (type == BYTEAOID)
		return hash_memory(data, size);
	return hash_characters(data, type == BPCHAROID ? bpchartruelen(data, size) : size, collation);
}

/*
 * Hash an interval as its equality compares it: with 30 days to the month and 24 hours to the day.
 */
static uint64
hash_span(const Interval *span)
{
	uint64 days = (uint64) ((int64) span->month * DAYS_PER_MONTH + span->day);

	return hash_mix(0, days * USECS_PER_DAY + (uint64) span->time);
}

static uint64
hash_document(Jsonb *document)
{
	JsonbIterator *iterator = JsonbIteratorInit(&document->root);
	uint64 hash = JB_ROOT_IS_SCALAR(document);
	JsonbIteratorToken token;
	JsonbValue value;

	while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE)
	{
		if (token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT)
			hash = hash_mix(hash, token == WJB_BEGIN_ARRAY ? '[' : '{');
		else if (token == WJB_END_ARRAY || token == WJB_END_OBJECT)
			hash = hash_mix(hash, ']');
		else if (value.type == jbvString)
			hash = hash_mix(hash_mix(hash, '"'), hash_characters(value.val.string.val,
																 value.val.string.len, InvalidOid));
		else if (value.type == jbvNumeric)
			hash = hash_mix(hash, hash_decimal(value.val.numeric));
		else
			hash = hash_mix(hash, value.type == jbvBool ? value.val.boolean : NULL_HASH);
	}
	return hash;
}

static uint64
hash_member(uint64 hash, Datum value, bool isnull, Oid type, Oid collation)
{
	CHECK_FOR_INTERRUPTS();
	return hash_mix(hash, isnull ? NULL_HASH : hash_portable(value, type, collation));
}

static uint64
hash_elements(ArrayType *array, Oid collation)
{
	ArrayIterator iterator = array_create_iterator(array, 0, NULL);
	uint64 hash = 0;
	Datum value;
	bool isnull;

	for (int i = 0; i < ARR_NDIM(array); i++)
		hash = hash_mix(hash_mix(hash, ARR_DIMS(array)[i]), ARR_LBOUND(array)[i]);
	while (array_iterate(iterator, &value, &isnull))
		hash = hash_member(hash, value, isnull, ARR_ELEMTYPE(array), collation);
	return hash;
}

static uint64
hash_fields(HeapTupleHeader header)
{
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	TupleDesc shape =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	uint64 hash = 0;

	for (int i = 0; i < shape->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(shape, i);
		Datum value;
		bool isnull;

		if (field->attisdropped)
			continue;
		value = heap_getattr(&tuple, i + 1, shape, &isnull);
		hash = hash_member(hash, value, isnull, field->atttypid, field->attcollation);
	}
	ReleaseTupleDesc(shape);
	return hash;
}

static uint64
hash_ranges(Oid type, RangeType **ranges, int count)
{
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_RANGE_INFO);
	uint64 hash = 0;

	for (int i = 0; i < count; i++)
	{
		RangeBound bounds[2];
		bool empty;

		range_deserialize(entry, ranges[i], &bounds[0], &bounds[1], &empty);
		for (int side = 0; side < 2 && !empty; side++)
			hash = hash_member(hash_mix(hash, bounds[side].inclusive), bounds[side].val,
							   bounds[side].infinite, entry->rngelemtype->type_id,
							   entry->rng_collation);
	}
	return hash;
}

static uint64
hash_by_operator_class(Datum value, Oid type, Oid collation)
{
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_HASH_EXTENDED_PROC_FINFO);

	/* regclass and its kin borrow the function of oid. */
	if (!OidIsValid(entry->hash_extended_proc) || entry->hash_extended_proc == F_HASHOIDEXTENDED)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
				errmsg("type %s has no hash function that a sketch can use", format_type_be(type)),
				errhint("Cast the value to text."));
	return hash_mix(0, DatumGetUInt64(FunctionCall2Coll(&entry->hash_extended_proc_finfo, collation,
														value, UInt64GetDatum(0))));
}

static uint64
hash_by_structure(Datum value, Oid type, Oid collation)
{
	TypeCacheEntry *entry =
		lookup_type_cache(type, TYPECACHE_DOMAIN_BASE_INFO | TYPECACHE_MULTIRANGE_INFO);
	RangeType *range;
	RangeType **ranges;
	int32 count;

	check_stack_depth();
	if (IsTrueArrayType(entry))
		return hash_elements(DatumGetArrayTypeP(value), collation);
	if (entry->typtype == TYPTYPE_COMPOSITE || type == RECORDOID)
		return hash_fields(DatumGetHeapTupleHeader(value));

	switch (entry->typtype)
	{
		case TYPTYPE_DOMAIN:
			return hash_portable(value, entry->domainBaseType, collation);
		case TYPTYPE_ENUM:
			return hash_cstring(DatumGetCString(DirectFunctionCall1(enum_out, value)), InvalidOid);
		case TYPTYPE_RANGE:
			range = DatumGetRangeTypeP(value);
			return hash_ranges(type, &range, 1);
		case TYPTYPE_MULTIRANGE:
			multirange_deserialize(entry->rngtype, DatumGetMultirangeTypeP(value), &count, &ranges);
			return hash_ranges(entry->rngtype->type_id, ranges, count);
		default:
			return hash_by_operator_class(value, type, collation);
	}
}

uint64
hash_portable(Datum value, Oid type, Oid collation)
{
	switch (type)
	{
		case INT2OID:
			return hash_integer(DatumGetInt16(value));
		case INT4OID:
		case DATEOID:
			return hash_integer(DatumGetInt32(value));
		case OIDOID:
			return hash_integer(DatumGetObjectId(value));
		case INT8OID:
		case MONEYOID:
		case PG_LSNOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return hash_integer(DatumGetInt64(value));
		case NUMERICOID:
			return hash_decimal(DatumGetNumeric(value));
		case FLOAT4OID:
			return hash_float(DatumGetFloat4(value));
		case FLOAT8OID:
			return hash_float(DatumGetFloat8(value));
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case BYTEAOID:
			return hash_varlena(PG_DETOAST_DATUM_PACKED(value), type, collation);
		case NAMEOID:
			return hash_cstring(NameStr(*DatumGetName(value)), collation);
		case CHAROID: /* whose own hash depends on whether the machine's char is signed */
			return hash_integer((uint8) DatumGetChar(value));
		case INTERVALOID:
			return hash_span(DatumGetIntervalP(value));
		case JSONBOID:
			return hash_document(DatumGetJsonbP(value));
		default:
			return hash_by_structure(value, type, collation);
	}
}
