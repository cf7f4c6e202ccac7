/*
 * literal.c
 *	  Quick input of the usual spellings of common types.
 *
 * We take only spellings whose meaning depends on no setting but TimeZone, assuming that
 * timezone_abbreviations does not define "T".  What it makes of "Z" is looked up.  All else, valid
 * or not, is left to the input functions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/uuid.h"

#include "codec/decimal.h"
#include "compat.h"
#include "ingest/copy/json.h"
#include "ingest/copy/literal.h"

#define FLOAT8_DIGITS 15 /* so many are exact */
#define FRACTION_DIGITS 6

#define EACH_BYTE(byte) (UINT64CONST(0x0101010101010101) * (byte))

/* One more than each digit's value.  With a table, random digits cause no mispredicted branches. */
const uint8 literal_hex_digits[256] = {
	['0'] = 1, 2,  3,  4,  5,  6,		   7,  8,  9,  10, ['A'] = 11,
	12,		   13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};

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
static pg_attribute_always_inline bool
take_part(const char **next, const char *end, int digits, int least, int greatest, int *part)
{
	bool valid = true;
	int number = 0;

	if (end - *next < digits)
		return false;
	for (int i = 0; i < digits; i++)
	{
		uint8 digit = (uint8) ((*next)[i] - '0');

		valid &= digit <= 9;
		number = number * 10 + digit;
	}
	*next += digits;
	*part = number;
	return valid && number >= least && number <= greatest;
}

/*
 * The value of one to eight digits, or -1 if they are not all digits.  They are combined
 * by twos, fours and eights within a word, since a loop's end would be mispredicted.
 */
static inline int64
word_of_digits(const char *digits, int count)
{
	uint64 word;

	memcpy(&word, digits, sizeof(word));
	word = (word ^ EACH_BYTE('0')) << 8 * (8 - count);
	if (((word + EACH_BYTE(0x7F - 9)) | word) & EACH_BYTE(0x80))
		return -1;
	word = (word * 10 + (word >> 8)) & UINT64CONST(0x00FF00FF00FF00FF);
	word = (word * 100 + (word >> 16)) & UINT64CONST(0x0000FFFF0000FFFF);
	return (uint32) (word * 10000 + (word >> 32));
}

/* On the machines that we support, integers of all widths are the same Datum. */
static inline bool
read_integer(const char *next, const char *end, int64 greatest, Datum *value)
{
	bool negative = take_char(&next, end, '-');
	int64 number = 0;

	if (next == end || end - next > DECIMAL_DIGITS)
		return false;
	for (int count = (int) (end - next - 1) % 8 + 1; next < end; next += count, count = 8)
	{
		int64 part = word_of_digits(next, count);

		if (part < 0)
			return false;
		number = number * powers_of_ten[8] + part;
	}
	*value = Int64GetDatum(negative ? -number : number);
	return number <= greatest;
}

static bool
read_int2(char *start, const char *end, int32 typmod, Datum *value)
{
	return read_integer(start, end, PG_INT16_MAX, value);
}

static bool
read_int4(char *start, const char *end, int32 typmod, Datum *value)
{
	return read_integer(start, end, PG_INT32_MAX, value);
}

static bool
read_int8(char *start, const char *end, int32 typmod, Datum *value)
{
	return read_integer(start, end, PG_INT64_MAX, value);
}

/* Both sides of the division are exact, so it rounds once, as strtod does. */
static bool
read_float8(char *start, const char *end, int32 typmod, Datum *value)
{
	const char *next = start;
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

/*
 * Values that would be rounded are left to numeric_in().  So are all of a type with a negative
 * scale, which in the low half of the typmod looks like a great one.
 */
static bool
read_numeric(char *start, const char *end, int32 typmod, Datum *value)
{
	Decimal number;

	if (decimal_parse(start, end, &number) != end)
		return false;
	if (typmod >= VARHDRSZ)
	{
		int precision = (typmod - VARHDRSZ) >> 16;
		int scale = (typmod - VARHDRSZ) & 0xFFFF;
		int64 bound = powers_of_ten[Min(precision, DECIMAL_DIGITS)];

		if (number.scale > scale || !decimal_widen(&number, scale) || number.units >= bound ||
			number.units <= -bound)
			return false;
	}
	*value = decimal_to_numeric(number);
	return true;
}

static bool
read_bool(char *start, const char *end, int32 typmod, Datum *value)
{
	const char *word = *start == 't' ? "true" : "false";
	size_t length = end - start;

	*value = BoolGetDatum(*start == 't');
	return (length == 1 || length == strlen(word)) && memcmp(start, word, length) == 0;
}

/* 8, 4, 4, 4 and 12 digits, with hyphens between them */
static bool
read_uuid(char *start, const char *end, int32 typmod, Datum *value)
{
	static const uint8 places[UUID_LEN] = {0,  2,  4,  6,  9,  11, 14, 16,
										   19, 21, 24, 26, 28, 30, 32, 34};
	pg_uuid_t *uuid;
	int faults = 0;

	if (end - start != 36 || start[8] != '-' || start[13] != '-' || start[18] != '-' ||
		start[23] != '-')
		return false;
	uuid = palloc(sizeof(pg_uuid_t));
#pragma GCC unroll 16
	for (int i = 0; i < UUID_LEN; i++)
	{
		int high = literal_hex_digit(start[places[i]]);
		int low = literal_hex_digit(start[places[i] + 1]);

		faults |= high | low;
		uuid->data[i] = (uint8) (high * 16 + low);
	}
	*value = UUIDPGetDatum(uuid);
	return faults >= 0;
}

/*
 * A short string is made a varlena in place, by overwriting the byte before it with a header.  One
 * with no more bytes than varchar(n) allows characters needs no counting.
 */
static bool
read_text(char *start, const char *end, int32 typmod, Datum *value)
{
	int size = (int) (end - start);

	if (typmod >= VARHDRSZ && size > typmod - VARHDRSZ)
		return false;
	if (size + VARHDRSZ_SHORT > VARATT_SHORT_MAX)
		*value = PointerGetDatum(cstring_to_text_with_len(start, size));
	else
	{
		SET_VARSIZE_SHORT(start - VARHDRSZ_SHORT, size + VARHDRSZ_SHORT);
		*value = PointerGetDatum(start - VARHDRSZ_SHORT);
	}
	return true;
}

/* 2001-02-03 */
static pg_attribute_always_inline bool
take_date(const char **next, const char *end, struct pg_tm *tm)
{
	return take_part(next, end, 4, 1, 9999, &tm->tm_year) && take_char(next, end, '-') &&
		   take_part(next, end, 2, 1, MONTHS_PER_YEAR, &tm->tm_mon) && take_char(next, end, '-') &&
		   take_part(next, end, 2, 1, day_tab[isleap(tm->tm_year)][tm->tm_mon - 1], &tm->tm_mday);
}

/* 2001-02-03 04:05:06, perhaps with a T for the space, and with a fraction */
static pg_attribute_always_inline bool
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

static bool
z_is_utc(void)
{
	char name[] = "z";
	pg_tz *zone;
	int offset;
	int type;

	compat_zone_abbreviation(name, &type, &offset, &zone);
	return type == TZ && offset == 0;
}

/* Z, +01 or -03:30, as seconds west of Greenwich */
static inline bool
take_offset(const char **next, const char *end, int *west)
{
	bool east;
	int hours;
	int minutes = 0;

	*west = 0;
	if (take_char(next, end, 'Z'))
		return z_is_utc();
	east = take_char(next, end, '+');
	if (!(east || take_char(next, end, '-')) ||
		!take_part(next, end, 2, 0, MAX_TZDISP_HOUR, &hours) ||
		(take_char(next, end, ':') && !take_part(next, end, 2, 0, MINS_PER_HOUR - 1, &minutes)))
		return false;
	*west = (east ? -1 : 1) * (hours * SECS_PER_HOUR + minutes * SECS_PER_MINUTE);
	return true;
}

static bool
read_date(char *start, const char *end, int32 typmod, Datum *value)
{
	const char *next = start;
	struct pg_tm tm;

	if (!take_date(&next, end, &tm) || next != end)
		return false;
	*value = DateADTGetDatum(date2j(tm.tm_year, tm.tm_mon, tm.tm_mday) - POSTGRES_EPOCH_JDATE);
	return true;
}

static bool
read_timestamp(char *start, const char *end, int32 typmod, Datum *value)
{
	const char *next = start;
	struct pg_tm tm;
	Timestamp time;

	if (!take_timestamp(&next, end, &tm, &time) || next != end)
		return false;
	*value = TimestampGetDatum(time);
	return true;
}

static bool
read_timestamptz(char *start, const char *end, int32 typmod, Datum *value)
{
	const char *next = start;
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
	if (typmod >= 0 && type != NUMERICOID && type != VARCHAROID)
		return NULL;
	switch (type)
	{
		case BOOLOID:
			return read_bool;
		case INT2OID:
			return read_int2;
		case INT4OID:
			return read_int4;
		case INT8OID:
			return read_int8;
		case FLOAT8OID:
			return read_float8;
		case NUMERICOID:
			return read_numeric;
		case UUIDOID:
			return read_uuid;
		case JSONBOID:
			return json_read;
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
