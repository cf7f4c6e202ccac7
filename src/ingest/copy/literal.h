/*
 * literal.h
 *	  Quick input of the usual spellings of common types.
 */
#ifndef STREAM_INGEST_COPY_LITERAL_H
#define STREAM_INGEST_COPY_LITERAL_H

/* So many bytes after a literal must be readable.  Their values do not matter. */
#define LITERAL_PADDING 16

/*
 * Gives what the type's input function would, or else returns false, and raises no
 * error.  It may overwrite the byte before the literal, and return a pointer to that.
 */
typedef bool (*LiteralReader)(char *start, const char *end, int32 typmod, Datum *value);

extern LiteralReader literal_reader_for(Oid type, int32 typmod);

/*
 * Copy part of a literal, and return where the copy ends.  Up to LITERAL_PADDING bytes after that
 * are overwritten too, which for short parts is several times quicker than an exact memcpy().
 */
static inline char *
literal_copy(char *to, const char *start, const char *end)
{
	ptrdiff_t done = 0;

	do
		memcpy(to + done, start + done, LITERAL_PADDING);
	while ((done += LITERAL_PADDING) < end - start);
	return to + (end - start);
}

extern const uint8 literal_hex_digits[256];

/* The value of a hexadecimal digit, or -1 */
static inline int
literal_hex_digit(char c)
{
	return literal_hex_digits[(uint8) c] - 1;
}

#endif
