/*
 * guess.c
 *	  Storing numbers that are mostly what the reader would guess.
 */
#include "postgres.h"

#include "codec/guess.h"

/*
 * Write or read *now, which is guessed to have risen from "base" by "rise".  Returns by how much it
 * has.  Differences may wrap around.  In reading, *now may be the field that "base" came from.
 */
uint64
guess_number(Guesser *self, int64 base, uint64 rise, int64 *now)
{
	int bit = 1 << self->count++ % BITS_PER_BYTE;
	uint64 guess = (uint64) base + rise;

	if (self->out == NULL)
	{
		if (bit == 1)
			self->group = (uint8) *bytes_take(&self->in, 1);
		*now = (int64) (guess + (self->group & bit ? (uint64) bytes_get_int(&self->in) : 0));
		return (uint64) *now - (uint64) base;
	}
	if (bit == 1)
	{
		self->group_at = self->out->len;
		*bytes_extend(self->out, 1) = 0;
	}
	if ((uint64) *now != guess)
	{
		self->out->data[self->group_at] |= (char) bit;
		bytes_put_int(self->out, (int64) ((uint64) *now - guess));
	}
	return (uint64) *now - (uint64) base;
}
