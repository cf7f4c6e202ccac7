/*
 * record.h
 *	  What a store holds: records, in order of section and then of hash.
 *
 * A record says that a key has a value, or that the key is gone.  Both are bytes that mean
 * nothing to the store.  Of the records that have the same address and key, the newest counts.
 */
#ifndef STREAM_RECORD_H
#define STREAM_RECORD_H

#include "codec/bytes.h"
#include "timeline.h"

/* The section of all that belongs to no window */
#define NO_SECTION TIME_MAX

/* A hash's top byte is its shard, which comes from the partition columns alone. */
#define HASH_BYTES 6
#define SHARD_SHIFT (8 * (HASH_BYTES - 1))

#define NUM_SHARDS 256

typedef struct ShardRange
{
	uint8 first;
	uint8 last;
} ShardRange;

#define ALL_SHARDS ((ShardRange){0, NUM_SHARDS - 1})

typedef struct Address
{
	TimestampTz section;
	uint64 hash;
} Address;

#define ADDRESS_MIN ((Address){TIME_MIN, 0})

/* The body is twice the key's length, plus 1 if the key is gone; the key; and the value. */
typedef struct Record
{
	Address at;
	ByteReader body;
} Record;

typedef struct RecordParts
{
	bool is_removal;
	ByteReader key;
	ByteReader value;
} RecordParts;

static inline bool
address_before(Address a, Address b)
{
	return a.section < b.section || (a.section == b.section && a.hash < b.hash);
}

static inline bool
address_equal(Address a, Address b)
{
	return a.section == b.section && a.hash == b.hash;
}

static inline uint8
hash_shard(uint64 hash)
{
	return (uint8) (hash >> SHARD_SHIFT);
}

/* The shards of one of so many processes */
static inline ShardRange
shards_of(int number, int count)
{
	return (ShardRange){number * NUM_SHARDS / count, (number + 1) * NUM_SHARDS / count - 1};
}

static inline bool
shards_contain(ShardRange shards, uint64 hash)
{
	return shards.first <= hash_shard(hash) && hash_shard(hash) <= shards.last;
}

static inline uint64
hash_in_shard(uint8 shard, uint64 bits)
{
	return (uint64) shard << SHARD_SHIFT | (bits & ((UINT64CONST(1) << SHARD_SHIFT) - 1));
}

static inline bool
record_is_removal(const Record *record)
{
	return *record->body.next & 1;
}

static inline RecordParts
record_split(ByteReader body)
{
	uint64 header = bytes_get_uint(&body);
	const char *key = bytes_take(&body, header >> 1);

	return (RecordParts){header & 1, {key, body.next}, body};
}

/* One hash that is being looked for */
typedef struct Sought
{
	uint64 hash;
	int32 number; /* the caller's own */
	bool settled; /* no older record is needed */
} Sought;

/* Take a record that has the hash, and say if that settles the search.  Do not use the store. */
typedef bool (*RecordVisitor)(void *arg, const Sought *sought, RecordParts record);

/* A search for some hashes of one section */
typedef struct HashSearch
{
	TimestampTz section;
	Sought *hashes; /* ascending */
	int count;
	RecordVisitor visit;
	void *arg;
} HashSearch;

#endif
