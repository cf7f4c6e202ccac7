/*
 * decimal.c
 *	  Values of numeric that fit in an integer.
 *
 * No header declares how a numeric is laid out, but pg_upgrade obliges PostgreSQL to keep it.  All
 * values that fit in a Decimal have the short form: a 16-bit header, and then groups of four
 * decimal digits in 16 bits each, the most significant first.  The header's weight is the power of
 * 10000 of the first group.  Neither the first nor the last group is zero, and zero itself has no
 * groups, no sign and no weight.
 */
#include "postgres.h"

#include "codec/decimal.h"
#include "compat.h"

#define GROUP_DIGITS 4
#define GROUP_BASE 10000
#define MAX_GROUPS 6

#define FORM_MASK 0xC000
#define FORM_SHORT 0x8000
#define NEGATIVE 0x2000
#define SCALE_SHIFT 7
#define SCALE_MASK 0x3F
#define WEIGHT_SIGN 0x40
#define WEIGHT_MASK 0x3F

StaticAssertDecl(DECIMAL_MAX_SIZE == VARHDRSZ + (1 + MAX_GROUPS) * sizeof(uint16),
				 "DECIMAL_MAX_SIZE must hold the header and every group");

const int64 powers_of_ten[] = {1,
							   10,
							   100,
							   1000,
							   10000,
							   100000,
							   1000000,
							   10000000,
							   100000000,
							   1000000000,
							   10000000000,
							   100000000000,
							   1000000000000,
							   10000000000000,
							   100000000000000,
							   1000000000000000,
							   10000000000000000,
							   100000000000000000,
							   1000000000000000000};

static inline uint16
get_word(const char *words, int index)
{
	uint16 word;

	memcpy(&word, words + index * sizeof(word), sizeof(word));
	return word;
}

/* Drop up to three zeros.  A division by a constant takes a fraction of the time of any other. */
static inline int64
drop_zeros(int64 number, int count)
{
	return count == 1 ? number / 10 : count == 2 ? number / 100 : number / 1000;
}

/* The numeric may have a short varlena header, and then needs no alignment. */
bool
decimal_from_numeric(Datum numeric, Decimal *value)
{
	const char *varlena = DatumGetPointer(numeric);
	const char *words;
	int64 units = 0;
	int ngroups;
	int header;
	int zeros;

	if (VARATT_IS_EXTERNAL(varlena) || VARATT_IS_COMPRESSED(varlena))
		return false;
	words = VARDATA_ANY(varlena);
	ngroups = (int) (VARSIZE_ANY_EXHDR(varlena) / sizeof(uint16)) - 1;
	header = get_word(words, 0);
	value->scale = header >> SCALE_SHIFT & SCALE_MASK;
	if ((header & FORM_MASK) != FORM_SHORT || value->scale > DECIMAL_DIGITS)
		return false;

	for (int i = 1; i <= ngroups; i++)
		if (__builtin_mul_overflow(units, GROUP_BASE, &units) ||
			__builtin_add_overflow(units, get_word(words, i), &units))
			return false;

	/* The last group may end before the scale does, or be filled up with zeros beyond it. */
	zeros = value->scale +
			GROUP_DIGITS * ((header & WEIGHT_MASK) - (header & WEIGHT_SIGN) + 1 - ngroups);
	if (zeros <= -GROUP_DIGITS || zeros > DECIMAL_DIGITS)
		return false;
	if (zeros < 0)
		units = drop_zeros(units, -zeros);
	else if (__builtin_mul_overflow(units, powers_of_ten[zeros], &units))
		return false;
	value->units = header & NEGATIVE ? -units : units;
	return true;
}

/* Write the bytes that numeric_in() would give, and return how many.  "to" is int-aligned. */
int
decimal_store(Decimal value, char *to)
{
	uint16 *words = (uint16 *) VARDATA(to);
	uint64 rest = value.units < 0 ? -(uint64) value.units : (uint64) value.units;
	uint16 groups[MAX_GROUPS]; /* the least significant first */
	int partial = value.scale % GROUP_DIGITS;
	int ngroups = 0;
	int nwords = 1;
	int lowest = 0;

	Assert(value.scale >= 0 && value.scale <= DECIMAL_DIGITS);
	words[0] = (uint16) (FORM_SHORT | value.scale << SCALE_SHIFT);
	if (rest != 0)
	{
		int weight;

		if (partial != 0)
		{
			uint64 higher = partial == 1 ? rest / 10 : partial == 2 ? rest / 100 : rest / 1000;

			groups[ngroups++] = (uint16) ((rest - higher * powers_of_ten[partial]) *
										  powers_of_ten[GROUP_DIGITS - partial]);
			rest = higher;
		}
		for (; rest != 0; rest /= GROUP_BASE)
			groups[ngroups++] = (uint16) (rest % GROUP_BASE);
		weight = ngroups - 1 - (value.scale + GROUP_DIGITS - 1) / GROUP_DIGITS;
		words[0] |= (value.units < 0 ? NEGATIVE : 0) | (weight & (WEIGHT_SIGN | WEIGHT_MASK));

		while (groups[lowest] == 0)
			lowest++;
		while (ngroups > lowest)
			words[nwords++] = groups[--ngroups];
	}
	SET_VARSIZE(to, VARHDRSZ + nwords * sizeof(uint16));
	return (int) VARSIZE(to);
}

Datum
decimal_to_numeric(Decimal value)
{
	char *numeric = palloc(DECIMAL_MAX_SIZE);

	decimal_store(value, numeric);
	return PointerGetDatum(numeric);
}

static inline const char *
take_digits(const char *next, const char *end, uint64 *units)
{
	for (; next < end && (uint8) (*next - '0') <= 9; next++)
		*units = *units * 10 + (*next - '0');
	return next;
}

/*
 * Read a number such as 12 or -0.50, with digits on both sides of any point.  Returns where it
 * ends, or NULL if there is none that fits.
 */
const char *
decimal_parse(const char *next, const char *end, Decimal *value)
{
	bool negative = next < end && *next == '-';
	const char *first = next + negative;
	uint64 units = 0;
	ptrdiff_t whole;
	ptrdiff_t scale = 0;

	next = take_digits(first, end, &units);
	if ((whole = next - first) == 0)
		return NULL;
	if (next < end && *next == '.')
	{
		first = next + 1;
		next = take_digits(first, end, &units);
		if ((scale = next - first) == 0)
			return NULL;
	}
	if (whole + scale > DECIMAL_DIGITS)
		return NULL;
	*value = (Decimal){negative ? -(int64) units : (int64) units, (int) scale};
	return next;
}
