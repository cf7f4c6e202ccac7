/*
 * literal.h
 *	  Quick input of the usual spellings of common types.
 */
#ifndef STREAM_INGEST_COPY_LITERAL_H
#define STREAM_INGEST_COPY_LITERAL_H

/* So many bytes after a literal must be readable.  Their values do not matter. */
#define LITERAL_PADDING 8

/*
 * Gives what the type's input function would, or else returns false, and raises no
 * error.  It may overwrite the byte before the literal, and return a pointer to that.
 */
typedef bool (*LiteralReader)(char *start, const char *end, Datum *value);

extern LiteralReader literal_reader_for(Oid type, int32 typmod);

#endif
