/*
 * digest.h
 *	  The values of an event's key as one short string of bytes.
 */
#ifndef STREAM_KEY_DIGEST_H
#define STREAM_KEY_DIGEST_H

#include "catalog/streamdef.h"

extern void digest_check_key(Oid stream, const KeyDef *key, const char *noun);
extern bytea *digest_make(const KeyDef *key, const Datum *values, const bool *nulls);

#endif
