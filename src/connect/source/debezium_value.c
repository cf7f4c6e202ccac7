/*
 * debezium_value.c
 *	  Reading the values within Debezium's change events.
 *
 * Some values have encodings of their own, which a message's schema names if it has one.  Without
 * one we go by the column's type, and reject what could mean two things.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/numeric.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "connect/source/debezium_value.h"

/* What stands for a large value that an update has left as it was: as text, in base64, as a uuid */
#define UNAVAILABLE "__debezium_unavailable_value"
#define UNAVAILABLE_BYTES "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
#define UNAVAILABLE_UUID "b68a35a7-17ad-35b3-af2a-ae46edb4545a"

#define DECIMAL_NAME "org.apache.kafka.connect.data.Decimal"

/* The most bytes of a decimal, which is room for a precision of 1000 */
#define MAX_DECIMAL_BYTES 512

/* The most digits of a count of milliseconds before the year 33658 */
#define MAX_MILLISECOND_DIGITS 15

/* The numbers that stand for infinity and -infinity */
static const char *const infinite_days[] = {"-2147472692", "-2147472691"};
static const char *const infinite_milliseconds[] = {"9223372036825200", "-9223372036832400"};
static const char *const infinite_in_any_unit[] = {"9223372036825200000", "-9223372036832400000"};

/* A search for a member of an object */
typedef struct Member
{
	const char *name;
	Field value;
} Member;

typedef struct Elements
{
	Field *fields;
	int room;
	int count; /* also of those for which there was no room */
} Elements;

static void
refuse_value(const char *message)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION), errmsg("%s", message));
}

static void
visit_member(void *arg, const Field *name, const Field *value)
{
	Member *member = arg;

	if (field_equals(name, member->name))
		member->value = *value;
}

static Field
member_of(Field object, const char *name)
{
	Member member = {name};

	scan_json_object(object, visit_member, &member);
	return member.value;
}

static void
visit_element(void *arg, const Field *name, const Field *value)
{
	Elements *elements = arg;

	if (elements->count < elements->room)
		elements->fields[elements->count] = *value;
	elements->count++;
}

/* Returns how many elements an array has, of which only the first "room" are kept. */
static int
find_elements(Field array, Field *fields, int room)
{
	Elements elements = {fields, room};

	scan_json_array(array, visit_element, &elements);
	return elements.count;
}

static Field
text_field(const char *text)
{
	return field_of_text(text, (int) strlen(text));
}

static bytea *
read_base64(Field string)
{
	if (string.kind == FIELD_ESCAPED)
		string = scan_json_unescape(string);
	return DatumGetByteaP(DirectFunctionCall2(
		binary_decode, CStringGetTextDatum(field_cstring(&string)), CStringGetTextDatum("base64")));
}

/* A decimal is its digits as an integer in two's complement, with the high byte first. */
static Field
read_decimal(Field string, const char *scale)
{
	const bytea *bytes = read_base64(string);
	int size = VARSIZE(bytes) - VARHDRSZ;
	Numeric digits;

	if (size == 0 || size > MAX_DECIMAL_BYTES)
		refuse_value("invalid decimal");
	digits = int64_to_numeric((int8) VARDATA(bytes)[0]);
	for (int i = 1; i < size; i++)
		digits = numeric_add_opt_error(numeric_mul_opt_error(digits, int64_to_numeric(256), NULL),
									   int64_to_numeric((uint8) VARDATA(bytes)[i]), NULL);
	return text_field(DatumGetCString(DirectFunctionCall1(
		numeric_out,
		DirectFunctionCall3(numeric_in,
							CStringGetDatum(psprintf("%se" INT64_FORMAT, numeric_normalize(digits),
													 -(int64) pg_strtoint32(scale))),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)))));
}

/* The text of a decimal in either of its encodings.  Any other field is returned as it is. */
static Field
decode_decimal(Field field, const Encoding *encoding)
{
	if (field_is_string(&field) && strcmp(encoding->name, DECIMAL_NAME) == 0)
		return read_decimal(field, encoding->scale);
	if (field.kind == FIELD_OBJECT)
	{
		Field digits = member_of(field, "value");
		Field scale = member_of(field, "scale");

		if (field_is_string(&digits) && scale.kind == FIELD_NUMBER)
			return read_decimal(digits, field_cstring(&scale));
	}
	return field;
}

static bool
is_string(Field field, const char *text)
{
	return field.kind == FIELD_STRING && field_equals(&field, text);
}

/* An array of strings has the placeholder as its only element, and one of numbers has its bytes. */
static bool
is_unavailable_array(Field array, const Encoding *encoding)
{
	Field elements[sizeof(UNAVAILABLE) - 1];
	int count = find_elements(array, elements, lengthof(elements));

	if (count == 1)
		return is_string(elements[0], UNAVAILABLE) || is_string(elements[0], UNAVAILABLE_BYTES) ||
			   is_string(elements[0], UNAVAILABLE_UUID);
	if (count != lengthof(elements))
		return false;
	for (int i = 0; i < count; i++)
	{
		Field number = decode_decimal(elements[i], encoding);

		if (field_is_string(&number) || strtod(field_cstring(&number), NULL) != UNAVAILABLE[i])
			return false;
	}
	return true;
}

/* Does a field only say that its column is as it was?  An hstore maps the placeholder to itself. */
bool
debezium_value_is_unavailable(Field field, const Encoding *encoding)
{
	if (field.kind == FIELD_ARRAY)
		return is_unavailable_array(field, encoding);
	if (field.kind == FIELD_OBJECT)
		return is_string(member_of(field, UNAVAILABLE), UNAVAILABLE);
	if (field.kind == FIELD_ESCAPED)
		return field_equals(&field, "{\\\"" UNAVAILABLE "\\\":\\\"" UNAVAILABLE "\\\"}");
	return is_string(field, UNAVAILABLE) || is_string(field, UNAVAILABLE_BYTES);
}

/*
 * The unit of a type such as io.debezium.time.MicroTimestamp, or else that of the option.  Where
 * Debezium sends microseconds, it sends milliseconds for a column that has no finer precision.
 */
static EpochUnit
unit_of(const Column *column, const Encoding *encoding, EpochUnit epoch)
{
	const char *dot = strrchr(encoding->name, '.');

	if (dot == NULL && column->base_type == INTERVALOID)
		return EPOCH_MICROSECONDS;
	if (dot == NULL && epoch == EPOCH_MICROSECONDS && column->base_typmod >= 0 &&
		column->base_typmod <= EPOCH_MILLISECONDS)
		return EPOCH_MILLISECONDS;
	if (dot == NULL)
		return epoch;
	if (strncmp(dot, ".Micro", strlen(".Micro")) == 0)
		return EPOCH_MICROSECONDS;
	return strncmp(dot, ".Nano", strlen(".Nano")) == 0 ? EPOCH_NANOSECONDS : EPOCH_MILLISECONDS;
}

/* Returns NULL if the number is neither of the two. */
static const char *
infinity_of(Field number, const char *const infinite[2])
{
	if (field_equals(&number, infinite[0]))
		return "infinity";
	return field_equals(&number, infinite[1]) ? "-infinity" : NULL;
}

/* A date counts days.  A timestamp counts from 1970 as if it were in UTC, whatever its zone is. */
static NullableDatum
read_time(Column *column, Field number, const Encoding *encoding, EpochUnit epoch)
{
	const char *dot = strrchr(encoding->name, '.');
	bool is_date = dot != NULL ? strcmp(dot, ".Date") == 0 : column->base_type == DATEOID;
	EpochUnit unit = is_date ? EPOCH_SECONDS : unit_of(column, encoding, epoch);
	const char *infinity = infinity_of(number, is_date ? infinite_days : infinite_in_any_unit);
	Column in_utc = *column;

	if (infinity == NULL && unit == EPOCH_MILLISECONDS)
		infinity = infinity_of(number, infinite_milliseconds);
	if (infinity != NULL)
		return column_read(column, text_field(infinity), EPOCH_NONE);
	if (is_date)
		number = text_field(
			psprintf(INT64_FORMAT, (int64) SECS_PER_DAY * pg_strtoint32(field_cstring(&number))));
	else if (dot == NULL && unit != epoch && field_size(&number) > MAX_MILLISECOND_DIGITS)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("the number %s is too large to be in milliseconds", field_cstring(&number)),
				errhint("Give the column the precision that it has in the other database, or send "
						"schemas with the messages."));
	in_utc.zone = NULL;
	return column_read(&in_utc, number, unit);
}

/* A time of day or an interval, as a text that both types read */
static Field
read_duration(Field number, EpochUnit unit)
{
	int64 count =
		DatumGetInt64(DirectFunctionCall1(int8in, CStringGetDatum(field_cstring(&number))));
	int64 per_second = 1;
	int64 seconds;

	if (unit == EPOCH_NONE)
		ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
				errmsg("the number " INT64_FORMAT " has no unit of time", count),
				errhint("Send schemas with the messages, or give the source the option epoch."));
	for (int i = 0; i < unit; i++)
		per_second *= 10;
	seconds = count / per_second;
	return text_field(
		psprintf("%s%lld:%02d:%02d.%0*lld", count < 0 ? "-" : "", llabs(seconds / SECS_PER_HOUR),
				 abs((int) (seconds / SECS_PER_MINUTE % MINS_PER_HOUR)),
				 abs((int) (seconds % SECS_PER_MINUTE)), (int) unit, llabs(count % per_second)));
}

/* One bit is a boolean.  More are an integer with the low byte first, which has no length. */
static Field
read_bits(const Column *column, Field field)
{
	int length = column->base_typmod;
	const bytea *bytes;
	char *digits;

	if (field.kind == FIELD_BOOLEAN)
		return text_field(*field.start == 't' ? "1" : "0");
	if (!field_is_string(&field) || column->base_type != BITOID || length < 0)
		refuse_value("a bit string needs a column of type bit(n), and a value in base64");
	bytes = read_base64(field);
	digits = memset(palloc(length), '0', length);
	for (int i = 0; i < (int) (VARSIZE(bytes) - VARHDRSZ) * BITS_PER_BYTE; i++)
	{
		if ((((uint8) VARDATA(bytes)[i / BITS_PER_BYTE] >> (i % BITS_PER_BYTE)) & 1) == 0)
			continue;
		if (i >= length)
			refuse_value("the bit string is too long for its column");
		digits[length - 1 - i] = '1';
	}
	return field_of_text(digits, length);
}

static Field
read_point(Field object)
{
	Field x = member_of(object, "x");
	Field y = member_of(object, "y");

	if (x.kind == FIELD_MISSING || y.kind == FIELD_MISSING)
		refuse_value("invalid point");
	return text_field(psprintf("(%s,%s)", field_cstring(&x), field_cstring(&y)));
}

static NullableDatum
read_array(Column *column, Field array, const Encoding *encoding, EpochUnit epoch)
{
	int count = find_elements(array, NULL, 0);
	Field *fields = palloc(count * sizeof(Field));
	Datum *values = palloc(count * sizeof(Datum));
	bool *nulls = palloc(count * sizeof(bool));

	find_elements(array, fields, count);
	for (int i = 0; i < count; i++)
	{
		NullableDatum element;

		if (fields[i].kind == FIELD_ARRAY)
			refuse_value("an array in a change event must have one dimension");
		element = debezium_value_read(column->element, fields[i], encoding, epoch);
		values[i] = element.value;
		nulls[i] = element.isnull;
	}
	return column_of_elements(column, values, nulls, count);
}

/* "epoch" is the source's option. */
NullableDatum
debezium_value_read(Column *column, Field field, const Encoding *encoding, EpochUnit epoch)
{
	Oid type = column->base_type;

	if (field.kind == FIELD_ARRAY && column->element != NULL)
		return read_array(column, field, encoding, epoch);
	if (field.kind == FIELD_NUMBER && column->is_time)
		return read_time(column, field, encoding, epoch);
	if (field.kind == FIELD_NUMBER && (type == TIMEOID || type == INTERVALOID))
		field = read_duration(field, unit_of(column, encoding, epoch));
	else if (field.kind != FIELD_NULL && (type == BITOID || type == VARBITOID))
		field = read_bits(column, field);
	else if (field.kind == FIELD_OBJECT && type == POINTOID)
		field = read_point(field);
	else if (type == NUMERICOID || strcmp(encoding->name, DECIMAL_NAME) == 0)
		field = decode_decimal(field, encoding);
	else if (field_is_string(&field) && type == BYTEAOID)
	{
		const bytea *bytes = read_base64(field);

		return column_read_bytes(column, VARDATA(bytes), VARSIZE(bytes) - VARHDRSZ, EPOCH_NONE);
	}
	else if (field.kind == FIELD_STRING)
		field.kind = FIELD_TEXT; /* a JSON document is sent within a string */
	else if (field.kind == FIELD_ESCAPED)
		field = scan_json_unescape(field);
	return column_read(column, field, EPOCH_NONE);
}
