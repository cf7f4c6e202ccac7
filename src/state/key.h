/*
 * key.h
 *	  Hashing and comparing the keys of state entries.
 *
 * Hashes are stored, so the way of hashing may not change.
 */
#ifndef STREAM_STATE_KEY_H
#define STREAM_STATE_KEY_H

#include "access/tupdesc.h"
#include "fmgr.h"
#include "nodes/bitmapset.h"

#include "compat.h"

/* When two values are the same key.  NULLs are always the same. */
typedef enum KeyMatch
{
	MATCH_EQUAL,		   /* by the type's equality, as in GROUP BY */
	MATCH_EQUAL_IF_HASHED, /* the same, but as below for a type with no hash function */
	MATCH_IDENTICAL		   /* byte for byte: 1.0 is not 1.00 */
} KeyMatch;

typedef struct KeyColumn
{
	Datum mask; /* if not 0, the bits that decide a by-value key */
	int16 typlen;
	bool typbyval;
	bool is_string; /* a varlena whose bytes decide */
	Oid collation;
	struct ValueCodec *codec; /* if set, the bytes to compare are the stored form */
	FmgrInfo *equal;		  /* NULL: compare bytes */
	FmgrInfo *hash;			  /* NULL with an "equal": all values hash alike */
	bool swapped;			  /* "equal" takes the value that is looked for first */
} KeyColumn;

extern bool key_equality_is_identity(Oid type, Oid collation);
extern KeyColumn *key_columns(TupleDesc columns, KeyMatch match);
extern TupleDesc key_select_columns(TupleDesc columns, const Bitmapset *selected);
extern TupleDesc key_add_column(TupleDesc columns, const char *name, Oid type);
extern void key_use_operator(KeyColumn *key, Oid equal, Oid hash, Oid collation);
extern uint32 key_hash_general(const KeyColumn *key, Datum value);
extern bool key_equal_general(const KeyColumn *key, Datum a, Datum b);
extern Datum key_copy(const KeyColumn *key, Datum value, MemoryContext context);

/* Fold a value into a hash, by a multiplication whose high half is kept. */
static inline uint64
key_mix(uint64 hash, uint64 value)
{
	uint128 product = (uint128) (hash ^ value) * UINT64CONST(0x9E3779B97F4A7C15);

	return (uint64) product ^ (uint64) (product >> 64);
}

static inline uint64
key_mix_bytes(uint64 hash, const char *data, Size size)
{
	uint64 word = 0;

	if (size < sizeof(word))
	{
		for (Size i = 0; i < size; i++)
			word = word << 8 | (uint8) data[i];
	}
	else
	{
		for (Size i = 0; i + sizeof(word) < size; i += sizeof(word))
		{
			memcpy(&word, data + i, sizeof(word));
			hash = key_mix(hash, word);
		}
		memcpy(&word, data + size - sizeof(word), sizeof(word));
	}
	return key_mix(key_mix(hash, word), size);
}

static inline bool
key_is_toasted(Datum value)
{
	return VARATT_IS_EXTERNAL(DatumGetPointer(value)) ||
		   VARATT_IS_COMPRESSED(DatumGetPointer(value));
}

/* The quick cases of key_hash() and key_equal() */
static inline uint64
key_hash_string(const void *string)
{
	Assert(!key_is_toasted(PointerGetDatum(string)));
	return key_mix_bytes(1, VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
}

static inline bool
key_equal_strings(const void *a, const void *b)
{
	Assert(!key_is_toasted(PointerGetDatum(a)) && !key_is_toasted(PointerGetDatum(b)));
	return VARSIZE_ANY_EXHDR(a) == VARSIZE_ANY_EXHDR(b) &&
		   memcmp(VARDATA_ANY(a), VARDATA_ANY(b), VARSIZE_ANY_EXHDR(a)) == 0;
}

static inline uint64
key_hash(const KeyColumn *key, Datum value)
{
	if (key->mask != 0)
		return value & key->mask;
	if (key->is_string)
		return key_hash_string(key_is_toasted(value) ? PG_DETOAST_DATUM_PACKED(value)
													 : (struct varlena *) DatumGetPointer(value));
	return key_hash_general(key, value);
}

static inline bool
key_equal(const KeyColumn *key, Datum a, Datum b)
{
	if (key->mask != 0)
		return ((a ^ b) & key->mask) == 0;
	if (key->is_string && !key_is_toasted(a) && !key_is_toasted(b))
		return key_equal_strings(DatumGetPointer(a), DatumGetPointer(b));
	return key_equal_general(key, a, b);
}

#endif
