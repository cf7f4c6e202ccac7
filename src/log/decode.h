/*
 * decode.h
 *	  Decoding a batch of events, column by column.
 */
#ifndef STREAM_LOG_DECODE_H
#define STREAM_LOG_DECODE_H

#include "codec/row.h"
#include "log/event.h"

extern void events_decode(const RowCodec *codec, const Event *events, int count, int last_column,
						  Datum **values, bool **nulls);

#endif
