/*
 * literal.h
 *	  Quick input of the usual spellings of common types.
 */
#ifndef STREAM_LITERAL_H
#define STREAM_LITERAL_H

/*
 * Gives what the type's input function would, or else returns false.  It raises no
 * error, and reads nothing from "end" on.
 */
typedef bool (*LiteralReader)(const char *next, const char *end, Datum *value);

extern LiteralReader literal_reader_for(Oid type, int32 typmod);

#endif
