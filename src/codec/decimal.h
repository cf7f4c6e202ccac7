/*
 * decimal.h
 *	  Values of numeric that fit in an integer.
 *
 * Prices and quantities have few digits, and PostgreSQL's arithmetic on them spends its time in
 * unpacking and allocating.  Every function here returns false for a value that does not fit, and
 * the caller then uses PostgreSQL's.
 */
#ifndef STREAM_CODEC_DECIMAL_H
#define STREAM_CODEC_DECIMAL_H

/* So many digits always fit in an int64.  It is also the greatest scale. */
#define DECIMAL_DIGITS 18

/* The most bytes that decimal_store() writes */
#define DECIMAL_MAX_SIZE 18

/* The value units / 10^scale, which is displayed with "scale" digits after the point */
typedef struct Decimal
{
	int64 units;
	int scale;
} Decimal;

extern const int64 powers_of_ten[DECIMAL_DIGITS + 1];

extern bool decimal_from_numeric(Datum numeric, Decimal *value);
extern int decimal_store(Decimal value, char *to);
extern Datum decimal_to_numeric(Decimal value);
extern const char *decimal_parse(const char *next, const char *end, Decimal *value);

/* Append zeros, if the value has less than the given scale. */
static inline bool
decimal_widen(Decimal *value, int scale)
{
	int more = scale - value->scale;

	if (more <= 0)
		return true;
	value->scale = scale;
	return scale <= DECIMAL_DIGITS &&
		   !__builtin_mul_overflow(value->units, powers_of_ten[more], &value->units);
}

/* Give two values the same scale. */
static inline bool
decimal_align(Decimal *a, Decimal *b)
{
	return decimal_widen(a, b->scale) && decimal_widen(b, a->scale);
}

#endif
