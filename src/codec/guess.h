/*
 * guess.h
 *	  Storing numbers that are mostly what the reader would guess.
 *
 * Each number is stored as its difference from a guess, unless that is 0.  A group of eight numbers
 * begins with a byte that has a bit for each one that is stored.  One function both writes and
 * reads, so a format is stated once.
 */
#ifndef STREAM_CODEC_GUESS_H
#define STREAM_CODEC_GUESS_H

#include "codec/bytes.h"

/* Writes numbers to "out", or if that is NULL, reads them from "in" */
typedef struct Guesser
{
	StringInfo out;
	ByteReader in;
	int count;
	int group_at; /* in writing, where the group's byte is */
	uint8 group;  /* in reading, its value */
} Guesser;

extern uint64 guess_number(Guesser *self, int64 base, uint64 rise, int64 *now);

/* Have the next number begin a group. */
static inline void
guess_end_group(Guesser *self)
{
	self->count = 0;
}

#endif
