/*
 * literal.c
 *	  Quick input of the usual spellings of common types.
 *
 * Only spellings whose meaning depends on no setting but TimeZone are taken, short of
 * a home-made abbreviation "T".  All else, valid or not, is left to the input functions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"

#include "source/literal.h"

#define INT64_DIGITS 18	 /* so many cannot overflow */
#define FLOAT8_DIGITS 15 /* so many are exact */
#define FRACTION_DIGITS 6

static const int64 powers_of_ten[] = {
	1,			 10,		   100,			  1000,			  10000,
	100000,		 1000000,	   10000000,	  100000000,	  1000000000,
	10000000000, 100000000000, 1000000000000, 10000000000000, 100000000000000};

static inline bool
take_char(const char **next, const char *end, char wanted)
{
	if (*next == end || **next != wanted)
		return false;
	(*next)++;
	return true;
}

/* Append up to "most" digits to a number, and return how many there were. */
static inline int
take_digits(const char **next, const char *end, int most, int64 *number)
{
	const char *digit = *next;
	int64 result = *number;
	int count = 0;

	most = (int) Min(most, end - digit);
	for (; count < most && digit[count] >= '0' && digit[count] <= '9'; count++)
		result = result * 10 + (digit[count] - '0');
	*next += count;
	*number = result;
	return count;
}

/* A part of a date or time, with exactly so many digits */
static inline bool
take_part(const char **next, const char *end, int digits, int least, int greatest, int *part)
{
	int64 number = 0;

	if (take_digits(next, end, digits, &number) != digits)
		return false;
	*part = (int) number;
	return number >= least && number <= greatest;
}

/* On the machines that we support, integers of all widths are the same Datum. */
static inline bool
read_integer(const char *next, const char *end, int64 greatest, Datum *value)
{
	bool negative = take_char(&next, end, '-');
	int64 number = 0;

	if (take_digits(&next, end, INT64_DIGITS, &number) == 0 || next != end || number > greatest)
		return false;
	*value = Int64GetDatum(negative ? -number : number);
	return true;
}

static bool
read_int2(const char *next, const char *end, Datum *value)
{
	return read_integer(next, end, PG_INT16_MAX, value);
}

static bool
read_int4(const char *next, const char *end, Datum *value)
{
	return read_integer(next, end, PG_INT32_MAX, value);
}

static bool
read_int8(const char *next, const char *end, Datum *value)
{
	return read_integer(next, end, PG_INT64_MAX, value);
}

/* Both sides of the division are exact, so it rounds once, as strtod does. */
static bool
read_float8(const char *next, const char *end, Datum *value)
{
	bool negative = take_char(&next, end, '-');
	int64 number = 0;
	int whole = take_digits(&next, end, FLOAT8_DIGITS, &number);
	int scale = 0;
	double result;

	if (take_char(&next, end, '.'))
		scale = take_digits(&next, end, FLOAT8_DIGITS - whole, &number);
	if (whole == 0 || next != end)
		return false;
	result = (double) number / (double) powers_of_ten[scale];
	*value = Float8GetDatum(negative ? -result : result);
	return true;
}

static bool
read_text(const char *next, const char *end, Datum *value)
{
	*value = PointerGetDatum(cstring_to_text_with_len(next, (int) (end - next)));
	return true;
}

/* 2001-02-03 */
static inline bool
take_date(const char **next, const char *end, struct pg_tm *tm)
{
	return take_part(next, end, 4, 1, 9999, &tm->tm_year) && take_char(next, end, '-') &&
		   take_part(next, end, 2, 1, MONTHS_PER_YEAR, &tm->tm_mon) && take_char(next, end, '-') &&
		   take_part(next, end, 2, 1, day_tab[isleap(tm->tm_year)][tm->tm_mon - 1], &tm->tm_mday);
}

/* 2001-02-03 04:05:06, perhaps with a T for the space, and with a fraction */
static inline bool
take_timestamp(const char **next, const char *end, struct pg_tm *tm, Timestamp *time)
{
	int64 fraction = 0;
	int64 days;
	int digits = 0;

	if (!take_date(next, end, tm) || !(take_char(next, end, ' ') || take_char(next, end, 'T')) ||
		!take_part(next, end, 2, 0, HOURS_PER_DAY - 1, &tm->tm_hour) ||
		!take_char(next, end, ':') || !take_part(next, end, 2, 0, MINS_PER_HOUR - 1, &tm->tm_min) ||
		!take_char(next, end, ':') || !take_part(next, end, 2, 0, SECS_PER_MINUTE - 1, &tm->tm_sec))
		return false;
	if (take_char(next, end, '.') &&
		(digits = take_digits(next, end, FRACTION_DIGITS, &fraction)) == 0)
		return false;

	days = date2j(tm->tm_year, tm->tm_mon, tm->tm_mday) - POSTGRES_EPOCH_JDATE;
	*time = days * USECS_PER_DAY + tm->tm_hour * USECS_PER_HOUR + tm->tm_min * USECS_PER_MINUTE +
			tm->tm_sec * USECS_PER_SEC + fraction * powers_of_ten[FRACTION_DIGITS - digits];
	return true;
}

/* +01 or -03:30, as seconds west of Greenwich */
static inline bool
take_offset(const char **next, const char *end, int *west)
{
	bool east = take_char(next, end, '+');
	int hours;
	int minutes = 0;

	if (!(east || take_char(next, end, '-')) ||
		!take_part(next, end, 2, 0, MAX_TZDISP_HOUR, &hours) ||
		(take_char(next, end, ':') && !take_part(next, end, 2, 0, MINS_PER_HOUR - 1, &minutes)))
		return false;
	*west = (east ? -1 : 1) * (hours * SECS_PER_HOUR + minutes * SECS_PER_MINUTE);
	return true;
}

static bool
read_date(const char *next, const char *end, Datum *value)
{
	struct pg_tm tm;

	if (!take_date(&next, end, &tm) || next != end)
		return false;
	*value = DateADTGetDatum(date2j(tm.tm_year, tm.tm_mon, tm.tm_mday) - POSTGRES_EPOCH_JDATE);
	return true;
}

static bool
read_timestamp(const char *next, const char *end, Datum *value)
{
	struct pg_tm tm;
	Timestamp time;

	if (!take_timestamp(&next, end, &tm, &time) || next != end)
		return false;
	*value = TimestampGetDatum(time);
	return true;
}

static bool
read_timestamptz(const char *next, const char *end, Datum *value)
{
	struct pg_tm tm;
	Timestamp time;
	int west;

	if (!take_timestamp(&next, end, &tm, &time))
		return false;
	if (next == end)
		west = DetermineTimeZoneOffset(&tm, session_timezone);
	else if (!take_offset(&next, end, &west) || next != end)
		return false;
	*value = TimestampTzGetDatum(time + west * USECS_PER_SEC);
	return true;
}

/* NULL if the type has none */
LiteralReader
literal_reader_for(Oid type, int32 typmod)
{
	if (typmod >= 0)
		return NULL;
	switch (type)
	{
		case INT2OID:
			return read_int2;
		case INT4OID:
			return read_int4;
		case INT8OID:
			return read_int8;
		case FLOAT8OID:
			return read_float8;
		case TEXTOID:
		case VARCHAROID:
			return read_text;
		case DATEOID:
			return read_date;
		case TIMESTAMPOID:
			return read_timestamp;
		case TIMESTAMPTZOID:
			return read_timestamptz;
		default:
			return NULL;
	}
}
