/*
 * hash.h
 *	  Hashes of values that are the same on every server.
 */
#ifndef STREAM_SKETCH_HASH_H
#define STREAM_SKETCH_HASH_H

/* Types whose equal values hash alike.  These are stored: only ever append. */
typedef enum HashFamily
{
	FAMILY_NONE,
	FAMILY_OTHER,
	FAMILY_EXACT_NUMBER,
	FAMILY_FLOAT,
	FAMILY_STRING,
	FAMILY_COLLATED_STRING,
	FAMILY_BYTEA,
	FAMILY_UUID,
	FAMILY_DATE,
	FAMILY_TIMESTAMP,
	FAMILY_TIMESTAMPTZ
} HashFamily;

#define HASH_FAMILIES (FAMILY_TIMESTAMPTZ + 1)

extern HashFamily hash_family(Oid type, Oid collation);
extern const char *hash_family_name(HashFamily family);
extern uint64 hash_portable(Datum value, Oid type, Oid collation);
extern uint64 hash_memory(const void *data, int size);

/*
 * The n-th number that SplitMix64 generates from a seed.  It serves to hash an
 * integer, to extend a hash, to derive many from one, and as a random source.
 */
static inline uint64
hash_mix(uint64 seed, uint64 n)
{
	uint64 x = seed + (n + 1) * UINT64CONST(0x9E3779B97F4A7C15);

	x = (x ^ (x >> 30)) * UINT64CONST(0xBF58476D1CE4E5B9);
	x = (x ^ (x >> 27)) * UINT64CONST(0x94D049BB133111EB);
	return x ^ (x >> 31);
}

#endif
