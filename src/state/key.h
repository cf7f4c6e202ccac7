/*
 * key.h
 *	  Hashing and comparing the keys of state entries.
 */
#ifndef STREAM_KEY_H
#define STREAM_KEY_H

#include "access/tupdesc.h"
#include "fmgr.h"
#include "nodes/bitmapset.h"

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
	Oid collation;
	struct ValueCodec *codec; /* if set, the bytes to compare are the stored form */
	FmgrInfo *equal;		  /* NULL: compare bytes */
	FmgrInfo *hash;			  /* NULL with an "equal": all values hash alike */
} KeyColumn;

extern KeyColumn *key_columns(TupleDesc columns, KeyMatch match);
extern TupleDesc key_select_columns(TupleDesc columns, const Bitmapset *selected);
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
key_hash(const KeyColumn *key, Datum value)
{
	return key->mask != 0 ? value & key->mask : key_hash_general(key, value);
}

static inline bool
key_equal(const KeyColumn *key, Datum a, Datum b)
{
	return key->mask != 0 ? ((a ^ b) & key->mask) == 0 : key_equal_general(key, a, b);
}

#endif
