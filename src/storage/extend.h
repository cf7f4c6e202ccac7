/*
 * extend.h
 *	  Growing a table by many pages at once.
 */
#ifndef STREAM_STORAGE_EXTEND_H
#define STREAM_STORAGE_EXTEND_H

#include "storage/block.h"
#include "utils/relcache.h"

extern void extend_ahead(Relation table, BlockNumber used);

#endif
