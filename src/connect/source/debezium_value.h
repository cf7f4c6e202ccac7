/*
 * debezium_value.h
 *	  Reading the values within Debezium's change events.
 */
#ifndef STREAM_CONNECT_SOURCE_DEBEZIUM_VALUE_H
#define STREAM_CONNECT_SOURCE_DEBEZIUM_VALUE_H

#include "connect/source/column.h"

/* What a schema says of one column, or of its elements if it is an array */
typedef struct Encoding
{
	const char *name; /* such as io.debezium.time.Date; empty if there is none */
	const char *scale;
} Encoding;

extern bool debezium_value_is_unavailable(Field field, const Encoding *encoding);
extern NullableDatum debezium_value_read(Column *column, Field field, const Encoding *encoding,
										 EpochUnit epoch);

#endif
