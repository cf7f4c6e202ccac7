/*
 * target.h
 *	  The stream or table that a source fills, as one transaction sees it.
 */
#ifndef STREAM_CONNECT_SOURCE_TARGET_H
#define STREAM_CONNECT_SOURCE_TARGET_H

#include "executor/spi.h"

#include "catalog/streamdef.h"
#include "connect/connector.h"
#include "connect/source/column.h"

/* What a message comes to */
typedef struct Row
{
	const Message *message;
	TimestampTz time;	   /* by which partitions are merged */
	ErrorData *error;	   /* why the message is rejected, or NULL */
	NullableDatum *values; /* by Column.index */
	struct Change *change; /* for Debezium */
} Row;

typedef struct Target Target;

/* What differs between formats.  An error in either function is blamed on the one message. */
typedef struct FormatMethods
{
	/* Optional: refuse a target that does not suit, and keep what is needed in Target.format. */
	void (*open)(Target *target);

	/* Set the row's values for Target.fields, by target_set_fields() or otherwise. */
	void (*decode)(Target *target, Row *row);

	/* Optional: write rows in place of inserting them, as target_write() says. */
	void (*write)(Target *target, const Row *rows, int count, volatile int *done);
} FormatMethods;

struct Target
{
	const SourceOptions *options;
	const FormatMethods *methods;
	void *format;
	Relation rel;
	Oid owner; /* of the source */
	int natts;
	const StreamDef *stream; /* NULL for a table */
	bool has_event_time;
	bool has_headers; /* the column kafka_headers */

	/* All but the generated columns: first those of ORIGIN_VALUE, in the relation's order */
	Column **columns;
	int ncolumns;
	int nvalues;
	Field *fields; /* of the message that is being decoded, one for each of the first nvalues */

	/* While a message is decoded, these say what an error would be about. */
	const Column *column; /* or NULL */
	bool is_evaluating;	  /* an expression of the target's, rather than the message's text */

	int next_column; /* the one that the next JSON member most likely names */

	/* The rest is for target.c, from target_begin() on. */
	EState *estate;
	ResultRelInfo *result; /* NULL if rows go through INSERT */
	TupleTableSlot *slot;
	ExprState **defaults;  /* for each of the first nvalues, or NULL */
	ExprState *event_time; /* if that is a generated column */
};

extern const FormatMethods json_format;
extern const FormatMethods csv_format;
extern const FormatMethods bytes_format;
extern const FormatMethods debezium_format;

/* This refuses a relation that does not suit, or that the connector's owner may not write. */
extern Target *target_open(const Connector *connector, const SourceOptions *options);
extern void target_begin(Target *self);
extern void target_close(Target *self);
extern void target_check_privilege(const Target *self, AclMode mode);

/* Set row->values and row->time from row->message, in the current memory context. */
extern void target_decode(Target *self, Row *row);

/*
 * Write the rows that have no error.  *done counts the rows that have been passed, so that after an
 * error it is the position of the one that raised it.  It begins at 0.
 */
extern void target_write(Target *self, const Row *rows, int count, volatile int *done);

/* For formats.  Statements need a connection to SPI, and last as long as that. */
typedef struct TargetStatement
{
	SPIPlanPtr plan;
	int nflags;
	Datum *values;
	char *nulls;
} TargetStatement;

extern void formats_find_members(Target *target, Field object, bool is_whole);
extern void target_set_fields(Target *self, Row *row);
extern NullableDatum target_default(Target *self, int position);
extern void target_set_origins(Target *self, Row *row);
extern char *target_name_text(const Target *self);
extern char *target_insert_text(const Target *self);
extern TargetStatement target_prepare(const Target *self, const char *text, int nflags);
extern uint64 target_execute(const Target *self, TargetStatement *statement,
							 const NullableDatum *values, const bool *flags);

#endif
