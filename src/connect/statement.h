/*
 * statement.h
 *	  CREATE, ALTER and DROP CONTINUOUS SOURCE and SINK.
 */
#ifndef STREAM_CONNECT_STATEMENT_H
#define STREAM_CONNECT_STATEMENT_H

#include "syntax/statement.h"

extern void statement_run_connector(Statement *statement);

#endif
