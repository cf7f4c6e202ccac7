/*
 * bytes.h
 *	  Integers and strings in stored formats.
 *
 * Every read is checked against the end of its input, so that damaged data
 * raises an error instead of running off the buffer.
 */
#ifndef STREAM_CODEC_BYTES_H
#define STREAM_CODEC_BYTES_H

#include "lib/stringinfo.h"
#include "port/pg_crc32c.h"

#include "compat.h"

#ifdef WORDS_BIGENDIAN
#error "stream's stored formats are implemented for little-endian machines only"
#endif

typedef struct ByteReader
{
	const char *next;
	const char *end;
} ByteReader;

extern void bytes_corrupt(void) pg_attribute_noreturn();
extern pg_crc32c bytes_checksum(const char *data, Size size);

/* Every stored bytea opens with the format version and the database encoding. */
#define BYTES_HEADER_SIZE 2
extern void bytes_begin_version(StringInfo out, int version);
extern Datum bytes_finish(StringInfo out);
extern ByteReader bytes_open_version(Datum stored, int *version);

/* For the kinds of bytea that have had only one format */
static inline void
bytes_begin(StringInfo out)
{
	bytes_begin_version(out, 1);
}

static inline ByteReader
bytes_open(Datum stored)
{
	return bytes_open_version(stored, &(int){1});
}

static inline char *
bytes_extend(StringInfo out, int size)
{
	if (unlikely(size >= out->maxlen - out->len))
		enlargeStringInfo(out, size);
	out->len += size;
	return out->data + out->len - size;
}

/*
 * Copy a short string, and return its size.  If GCC knew how short, it would use a
 * string instruction that takes several times as long as the library's memcpy.
 */
static inline int
bytes_copy_short(char *to, const char *from, int size)
{
	__asm__("" : "+r"(size));
	memcpy(to, from, size);
	return size;
}

/*
 * The WAL record of an amended row leaves out the bytes at its start and end that have not changed.
 * A bytea begins with its length, so what is appended to one costs least if it is stored backwards.
 */
static inline void
bytes_copy_backwards(char *to, const char *from, int size)
{
	for (int i = 0; i < size; i++)
		to[i] = from[size - 1 - i];
}

static inline void
bytes_put(StringInfo out, const void *data, int size)
{
	memcpy(bytes_extend(out, size), data, size);
}

static inline void
bytes_put_uint(StringInfo out, uint64 value)
{
	for (; value >= 0x80; value >>= 7)
		*bytes_extend(out, 1) = (char) (value | 0x80);
	*bytes_extend(out, 1) = (char) value;
}

static inline void
bytes_put_int(StringInfo out, int64 value)
{
	bytes_put_uint(out, ((uint64) value << 1) ^ (value < 0 ? PG_UINT64_MAX : 0));
}

static inline bool
bytes_done(const ByteReader *in)
{
	return in->next == in->end;
}

/* Prefetch a chain of records, each of which says where the next begins. */
static pg_attribute_always_inline void
bytes_prefetch(ByteReader in)
{
	for (const char *line = in.next; line < in.end; line += 64)
		__builtin_prefetch(line);
}

static inline const char *
bytes_take(ByteReader *in, uint64 size)
{
	if (unlikely(size > (uint64) (in->end - in->next)))
		bytes_corrupt();
	in->next += size;
	return in->next - size;
}

static inline void
bytes_get(ByteReader *in, void *data, int size)
{
	memcpy(data, bytes_take(in, size), size);
}

static inline uint64
bytes_get_uint(ByteReader *in)
{
	uint64 value = 0;

	for (int shift = 0; shift < 64; shift += 7)
	{
		uint8 byte = (uint8) *bytes_take(in, 1);

		value |= (uint64) (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	bytes_corrupt();
}

static inline int64
bytes_get_int(ByteReader *in)
{
	uint64 value = bytes_get_uint(in);

	return (int64) ((value >> 1) ^ (0 - (value & 1)));
}

#endif
