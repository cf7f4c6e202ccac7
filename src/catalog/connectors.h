/*
 * connectors.h
 *	  The calls from this library to that of the optional extension stream_connect.
 */
#ifndef STREAM_CATALOG_CONNECTORS_H
#define STREAM_CATALOG_CONNECTORS_H

#include "datatype/timestamp.h"

#define CONNECTORS_EXTENSION "stream_connect"
#define CONNECTORS_WORKER_TYPE "stream connector"

struct Statement;

typedef struct ConnectorsLibrary
{
	/* CREATE, ALTER or DROP CONTINUOUS SOURCE or SINK */
	void (*run_statement)(struct Statement *statement);

	/* After a command has created or dropped a foreign table, which need not be a connector */
	void (*follow_create)(Oid relid);
	void (*follow_drop)(Oid relid);

	/* Start the workers that are missing, and return when to look again, or TIME_MAX. */
	TimestampTz (*start_workers)(void);

	/* Could a source have messages for a stream that it has not inserted yet? */
	bool (*may_have_unread)(Oid stream);
} ConnectorsLibrary;

extern const ConnectorsLibrary *connectors_library(void);
extern void connectors_stop_workers(Oid database);

#endif
