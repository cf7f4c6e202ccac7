/*
 * key.c
 *	  Hashing and comparing the keys of state entries.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "codec/value.h"
#include "state/key.h"

/* Is it certain that equal values of the type have the same bytes? */
bool
key_equality_is_identity(Oid type, Oid collation)
{
	switch (type)
	{
		case BOOLOID:
		case CHAROID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case OIDOID:
		case MONEYOID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case UUIDOID:
		case BYTEAOID:
		case BITOID:
		case VARBITOID:
			return true;
		case TEXTOID:
		case VARCHAROID:
			return OidIsValid(collation) && get_collation_isdeterministic(collation);
		default:
			return type_is_enum(type);
	}
}

static FmgrInfo *
look_up(Oid function)
{
	FmgrInfo *info = NULL;

	if (OidIsValid(function))
		fmgr_info(function, info = palloc(sizeof(FmgrInfo)));
	return info;
}

KeyColumn *
key_columns(TupleDesc columns, KeyMatch match)
{
	KeyColumn *keys = palloc0(columns->natts * sizeof(KeyColumn));

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		Oid type = getBaseType(column->atttypid);
		KeyColumn *key = &keys[i];

		key->typlen = column->attlen;
		key->typbyval = column->attbyval;
		key->collation = column->attcollation;
		if (match != MATCH_IDENTICAL && !key_equality_is_identity(type, key->collation))
		{
			TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_EQ_OPR | TYPECACHE_HASH_PROC);

			if (!OidIsValid(entry->eq_opr) && match == MATCH_EQUAL)
				ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
						errmsg("could not identify an equality operator for type %s",
							   format_type_be(type)));
			if (OidIsValid(entry->eq_opr) && (match == MATCH_EQUAL || OidIsValid(entry->hash_proc)))
			{
				key->equal = look_up(get_opcode(entry->eq_opr));
				key->hash = look_up(entry->hash_proc);
			}
		}
		if (key->equal == NULL && key->typbyval)
			key->mask = ~(Datum) 0 >> (8 * (sizeof(Datum) - key->typlen));

		/*
		 * Equal arrays can differ in whether they have a bitmap of NULLs, and storing one
		 * can change that.  So compare containers by their stored form, or a row would not
		 * match itself after a load.
		 */
		if (key->equal == NULL &&
			(OidIsValid(get_element_type(type)) || type_is_rowtype(type) || type_is_range(type)))
			key->codec = value_codec(type);
		key->is_string = key->equal == NULL && key->codec == NULL && key->typlen == -1;
	}
	return keys;
}

/* Have an operator and a hash function decide when two values are the same key. */
void
key_use_operator(KeyColumn *key, Oid equal, Oid hash, Oid collation)
{
	*key = (KeyColumn){.typlen = key->typlen,
					   .typbyval = key->typbyval,
					   .collation = collation,
					   .equal = look_up(get_opcode(equal)),
					   .hash = look_up(hash)};
}

/* A descriptor with a further, last column */
TupleDesc
key_add_column(TupleDesc columns, const char *name, Oid type)
{
	TupleDesc result = CreateTemplateTupleDesc(columns->natts + 1);

	for (AttrNumber attnum = 1; attnum <= columns->natts; attnum++)
		TupleDescCopyEntry(result, attnum, columns, attnum);
	TupleDescInitEntry(result, (AttrNumber) result->natts, name, type, -1, 0);
	return result;
}

/* A descriptor of some of the columns, which are numbered from 0 */
TupleDesc
key_select_columns(TupleDesc columns, const Bitmapset *selected)
{
	TupleDesc result = CreateTemplateTupleDesc(bms_num_members(selected));
	AttrNumber count = 0;

	for (int i = -1; (i = bms_next_member(selected, i)) >= 0;)
		TupleDescCopyEntry(result, ++count, columns, (AttrNumber) (i + 1));
	return result;
}

static StringInfoData
stored_form(const KeyColumn *key, Datum value)
{
	StringInfoData out;

	initStringInfo(&out);
	value_encode(key->codec, value, &out);
	return out;
}

uint32
key_hash_general(const KeyColumn *key, Datum value)
{
	if (key->codec != NULL)
	{
		StringInfoData stored = stored_form(key, value);

		return hash_bytes((const unsigned char *) stored.data, stored.len);
	}
	if (key->equal == NULL)
		return datum_image_hash(value, key->typbyval, key->typlen);
	return key->hash != NULL ? DatumGetUInt32(FunctionCall1Coll(key->hash, key->collation, value))
							 : 0;
}

bool
key_equal_general(const KeyColumn *key, Datum a, Datum b)
{
	if (key->codec != NULL && !datum_image_eq(a, b, key->typbyval, key->typlen))
	{
		StringInfoData x = stored_form(key, a);
		StringInfoData y = stored_form(key, b);

		return x.len == y.len && memcmp(x.data, y.data, x.len) == 0;
	}
	if (key->equal == NULL)
		return datum_image_eq(a, b, key->typbyval, key->typlen);
	return DatumGetBool(
		FunctionCall2Coll(key->equal, key->collation, key->swapped ? b : a, key->swapped ? a : b));
}

/* A copy that depends on nothing else: no TOAST table, no expanded object. */
Datum
key_copy(const KeyColumn *key, Datum value, MemoryContext context)
{
	Size size;

	if (key->typbyval)
		return value;
	if (key->typlen == -1 && key_is_toasted(value))
		value = PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
	size = key->typlen == -1 ? VARSIZE_ANY(DatumGetPointer(value))
							 : datumGetSize(value, false, key->typlen);
	return PointerGetDatum(memcpy(MemoryContextAlloc(context, size), DatumGetPointer(value), size));
}
