/*
 * source.c
 *	  Sources that read a Kafka topic.
 */
#include "postgres.h"

#include "connect/kafka.h"

static void
check_options(List *options)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("continuous sources are not supported"));
}

const ConnectorKind kafka_source_kind = {.server_type = &kafka_server_type,
										 .check_options = check_options};
