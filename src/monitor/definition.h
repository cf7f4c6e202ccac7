/*
 * definition.h
 *	  The statements that would create a stream or a view as it is now.
 */
#ifndef STREAM_MONITOR_DEFINITION_H
#define STREAM_MONITOR_DEFINITION_H

#include "utils/relcache.h"

#include "catalog/viewdef.h"

extern char *definition_of_view(const ViewDef *view);
extern char *definition_of_stream(Relation rel);

#endif
