/*
 * column.c
 *	  Making a value for a column of a source's target.
 *
 * Text goes to the type's input function, or to the quick reader that gives the same result.  So a
 * JSON member means what it would to json_populate_record(), except that a number is a time only
 * by the option "epoch".
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "common/int.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "nodes/makefuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/rel.h"

#include "compat.h"
#include "connect/source/column.h"
#include "support/zone.h"

/* So many digits always fit in an int64. */
#define EXACT_DIGITS 18

#define NULL_VALUE ((NullableDatum){.isnull = true})

/* A call of json_populate_record() for a record whose one attribute is like the column */
typedef struct Populator
{
	FmgrInfo function;
	TupleDesc record;
	Datum empty;
} Populator;

static Origin
origin_of(const char *name)
{
	static const char *const names[] = {[ORIGIN_KEY] = "kafka_key",
										[ORIGIN_PARTITION] = "kafka_partition",
										[ORIGIN_OFFSET] = "kafka_offset",
										[ORIGIN_TIME] = "kafka_time",
										[ORIGIN_HEADERS] = "kafka_headers"};

	for (Origin origin = ORIGIN_KEY; origin < lengthof(names); origin++)
		if (strcmp(name, names[origin]) == 0)
			return origin;
	return ORIGIN_VALUE;
}

/* Refuse a kafka_ column of a type that would have every message rejected. */
static void
check_origin(const Column *self)
{
	bool is_whole =
		self->base_type == INT4OID || self->base_type == INT8OID || self->base_type == NUMERICOID;
	const char *wanted = NULL;

	if (self->base_type == TEXTOID || self->base_type == VARCHAROID)
		return;
	if (self->origin == ORIGIN_PARTITION && !is_whole && self->base_type != INT2OID)
		wanted = "integer";
	else if (self->origin == ORIGIN_OFFSET && !is_whole)
		wanted = "bigint";
	else if (self->origin == ORIGIN_TIME && !self->is_time && self->base_type != INT8OID)
		wanted = "timestamptz";
	else if (self->origin == ORIGIN_HEADERS && !self->is_json)
		wanted = "jsonb";
	if (wanted != NULL)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("a source cannot fill column \"%s\" of type %s", self->name,
					   format_type_be(self->type)),
				errhint("Give it the type %s.", wanted));
}

static Populator *
make_populator(const Column *column)
{
	Populator *self = palloc(sizeof(Populator));
	List *arguments = list_make2(makeNullConst(RECORDOID, -1, InvalidOid),
								 makeNullConst(JSONOID, -1, InvalidOid));

	self->record = CreateTemplateTupleDesc(1);
	TupleDescInitEntry(self->record, 1, "v", column->type, column->typmod, 0);
	self->empty = HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(self->record), (Datum[]){0}, (bool[]){true}));
	fmgr_info(F_JSON_POPULATE_RECORD, &self->function);
	fmgr_info_set_expr((Node *) makeFuncExpr(F_JSON_POPULATE_RECORD, RECORDOID, arguments,
											 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
					   &self->function);
	return self;
}

static Column *
make_of_type(const char *name, Oid type, int32 typmod)
{
	Column *self = palloc(sizeof(Column));
	Oid input;

	*self = (Column){.name = name,
					 .name_size = (int) strlen(name),
					 .type = type,
					 .typmod = typmod,
					 .base_typmod = typmod,
					 .zone = session_timezone,
					 .quick = literal_reader_for(type, typmod)};
	self->base_type = getBaseTypeAndTypmod(self->type, &self->base_typmod);
	self->is_time = self->base_type == TIMESTAMPTZOID || self->base_type == TIMESTAMPOID ||
					self->base_type == DATEOID;
	self->is_json = self->base_type == JSONOID || self->base_type == JSONBOID;
	self->is_structured = type_is_array(self->base_type) || type_is_rowtype(self->base_type);
	getTypeInputInfo(self->type, &input, &self->input_parameter);
	fmgr_info(input, &self->input);
	if (self->is_structured)
		self->populator = make_populator(self);

	/* An int2vector has elements too, but is not laid out as their array is. */
	if (type_is_array(self->base_type) &&
		get_array_type(get_element_type(self->base_type)) == self->base_type)
		self->element = make_of_type(name, get_element_type(self->base_type), self->base_typmod);
	return self;
}

/* The column lasts as long as the current memory context. */
Column *
column_make(Relation rel, int index)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), index);
	Column *self = make_of_type(pstrdup(NameStr(attribute->attname)), attribute->atttypid,
								attribute->atttypmod);

	self->index = index;
	self->origin = origin_of(self->name);
	self->default_value = (Expr *) build_column_default(rel, index + 1);
	check_origin(self);
	return self;
}

/* "text" is NULL for a null, which a domain may refuse. */
static NullableDatum
call_input(Column *self, char *text)
{
	return (NullableDatum){
		InputFunctionCall(&self->input, text, self->input_parameter, self->typmod), text == NULL};
}

static NullableDatum
of_base_value(Column *self, Datum value)
{
	if (self->type != self->base_type)
		domain_check(value, false, self->type, &self->domain_cache, self->input.fn_mcxt);
	return (NullableDatum){value};
}

static NullableDatum
of_instant(Column *self, TimestampTz time)
{
	Datum local;

	Assert(self->is_time);
	if (IS_VALID_TIMESTAMP(time) && self->base_type != TIMESTAMPTZOID && self->zone != NULL)
		time = zone_local(zone_get(self->zone), time);
	if (!IS_VALID_TIMESTAMP(time))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("timestamp out of range"));
	local = TimestampGetDatum(time);
	if (self->base_type == DATEOID)
		local = DirectFunctionCall1(timestamp_date, local);
	else if (self->base_typmod >= 0)
		local = DirectFunctionCall2(timestamp_scale, local, Int32GetDatum(self->base_typmod));
	return of_base_value(self, local);
}

static bool
looks_like_number(const Field *field)
{
	const char *next = field->start + (*field->start == '-');

	if (next >= field->end)
		return false;
	while (next < field->end && ((*next >= '0' && *next <= '9') || *next == '.'))
		next++;
	return next == field->end;
}

/* Microseconds, from the usual spelling of a number of units.  Returns false for any other. */
static bool
read_plain_epoch(const Field *field, EpochUnit epoch, int64 *microseconds)
{
	int zeros = EPOCH_MICROSECONDS - epoch;
	bool is_fraction = false;

	*microseconds = 0;
	if (field_size(field) > EXACT_DIGITS)
		return false;
	for (const char *next = field->start; next < field->end; next++)
	{
		if (*next == '.' && !is_fraction && next > field->start)
			is_fraction = true;
		else if (*next >= '0' && *next <= '9')
		{
			*microseconds = *microseconds * 10 + (*next - '0');
			zeros -= is_fraction;
		}
		else
			return false;
	}
	for (; zeros > 0; zeros--)
		if (pg_mul_s64_overflow(*microseconds, 10, microseconds))
			return false;
	return zeros == 0;
}

/* Microseconds, to the nearest, from any spelling.  Returns false if they overflow. */
static bool
read_any_epoch(const Field *field, EpochUnit epoch, int64 *microseconds)
{
	Datum number = DirectFunctionCall3(numeric_in, CStringGetDatum(field_cstring(field)),
									   ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	Datum unit = NumericGetDatum(int64_div_fast_to_numeric(USECS_PER_SEC, (int) epoch));
	Datum product = DirectFunctionCall2(numeric_mul, number, unit);

	if (DatumGetBool(DirectFunctionCall2(numeric_gt, DirectFunctionCall1(numeric_abs, product),
										 NumericGetDatum(int64_to_numeric(PG_INT64_MAX)))))
		return false;
	*microseconds = DatumGetInt64(DirectFunctionCall1(numeric_int8, product));
	return true;
}

static TimestampTz
read_epoch(const Field *field, EpochUnit epoch)
{
	static const char *const units[] = {[EPOCH_SECONDS] = "seconds",
										[EPOCH_MILLISECONDS] = "milliseconds",
										[EPOCH_MICROSECONDS] = "microseconds",
										[EPOCH_NANOSECONDS] = "nanoseconds"};
	int64 microseconds;
	TimestampTz time;

	if (!(read_plain_epoch(field, epoch, &microseconds) ||
		  read_any_epoch(field, epoch, &microseconds)) ||
		pg_add_s64_overflow(microseconds, UNIX_EPOCH, &time) || !IS_VALID_TIMESTAMP(time))
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("%s %s since 1970 is out of range for a time", field_cstring(field),
					   units[epoch]),
				errhint("The source's option epoch gives the unit of such numbers."));
	return time;
}

static NullableDatum
populate(const Column *self, const Field *field)
{
	Populator *populator = self->populator;
	Datum record = FunctionCall2(&populator->function, populator->empty,
								 CStringGetTextDatum(psprintf("{\"v\":%s}", field_cstring(field))));
	NullableDatum result;

	result.value = GetAttributeByNum(DatumGetHeapTupleHeader(record), 1, &result.isnull);
	return result;
}

NullableDatum
column_read(Column *self, Field field, EpochUnit epoch)
{
	Datum value;

	if (field.kind == FIELD_NULL || field.kind == FIELD_MISSING)
		return self->type != self->base_type ? call_input(self, NULL) : NULL_VALUE;
	if (self->is_json && field_is_string(&field))
		field = (Field){FIELD_TEXT, field.start - 1, field.end + 1};
	if (field.kind == FIELD_ESCAPED)
		field = scan_json_unescape(field);

	if (self->is_time && epoch != EPOCH_NONE &&
		(field.kind == FIELD_NUMBER || looks_like_number(&field)))
		return of_instant(self, read_epoch(&field, epoch));
	if (self->is_time && field.kind == FIELD_NUMBER)
		ereport(ERROR, errcode(ERRCODE_INVALID_DATETIME_FORMAT),
				errmsg("the number %s is not a time", field_cstring(&field)),
				errhint("Give the source the option epoch = 'seconds' or 'milliseconds'."));
	if (self->is_structured && (field.kind == FIELD_ARRAY || field.kind == FIELD_OBJECT))
		return populate(self, &field);
	if (self->quick != NULL && self->quick(field.start, field.end, self->typmod, &value))
		return (NullableDatum){value};
	return call_input(self, field_cstring(&field));
}

/* A bytea gets the bytes as they are, and any other type reads them as UTF-8 text. */
NullableDatum
column_read_bytes(Column *self, const char *bytes, int size, EpochUnit epoch)
{
	if (size == NO_BYTES)
		return column_read(self, (Field){FIELD_NULL}, epoch);
	if (self->base_type == BYTEAOID)
		return of_base_value(self, PointerGetDatum(cstring_to_text_with_len(bytes, size)));
	return column_read(self, field_of_utf8(bytes, size), epoch);
}

/* An array of one dimension, from values of Column.element */
NullableDatum
column_of_elements(Column *self, Datum *values, bool *nulls, int count)
{
	Oid type = self->element->type;
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	return of_base_value(self,
						 PointerGetDatum(construct_md_array(values, nulls, 1, &count, (int[]){1},
															type, length, by_value, alignment)));
}

/* Returns NULL if the bytes are not UTF-8, or have a character that the database cannot hold. */
char *
column_text(const char *bytes, int size)
{
	int encoding = GetDatabaseEncoding();
	Size room = (Size) size * MAX_CONVERSION_GROWTH + 1;
	Oid conversion;
	char *text;

	if (!pg_verify_mbstr(PG_UTF8, bytes, size, true))
		return NULL;
	if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII)
		return pnstrdup(bytes, size);
	conversion = FindDefaultConversionProc(PG_UTF8, encoding);
	text = palloc0(room);
	return OidIsValid(conversion) &&
				   pg_do_encoding_conversion_buf(conversion, PG_UTF8, encoding,
												 (unsigned char *) unconstify(char *, bytes), size,
												 (unsigned char *) text, (int) room, true) == size
			   ? text
			   : NULL;
}

/* As bytea is written */
char *
column_hex(const char *bytes, int size)
{
	char *text = palloc0(2 + (Size) size * 2 + 1);

	text[0] = '\\';
	text[1] = 'x';
	hex_encode(bytes, size, text + 2);
	return text;
}

static void
put_header_part(StringInfo json, const char *bytes, int size)
{
	const char *text = column_text(bytes, size);

	escape_json(json, text != NULL ? text : column_hex(bytes, size));
}

static NullableDatum
read_headers(Column *self, const Message *message)
{
	StringInfoData json;
	Header header;

	initStringInfo(&json);
	appendStringInfoChar(&json, '{');
	for (int position = 0; message_next_header(message, &position, &header);)
	{
		if (json.len > 1)
			appendStringInfoString(&json, ", ");
		put_header_part(&json, header.name, (int) strlen(header.name));
		appendStringInfoString(&json, ": ");
		if (header.size == NO_BYTES)
			appendStringInfoString(&json, "null");
		else
			put_header_part(&json, header.value, header.size);
	}
	appendStringInfoChar(&json, '}');
	return call_input(self, json.data);
}

static NullableDatum
of_integer(Column *self, int64 number)
{
	if (self->type == INT8OID || (self->type == INT4OID && number <= PG_INT32_MAX))
		return (NullableDatum){Int64GetDatum(number)};
	return call_input(self, psprintf(INT64_FORMAT, number));
}

/* The value of a kafka_ column.  A time that is not for a time type is in Kafka's milliseconds. */
NullableDatum
column_read_origin(Column *self, const Message *message)
{
	Assert(self->origin != ORIGIN_VALUE);
	if (self->origin == ORIGIN_KEY)
		return column_read_bytes(self, message_key(message), message->key_size, EPOCH_NONE);
	if (self->origin == ORIGIN_PARTITION)
		return of_integer(self, message->partition);
	if (self->origin == ORIGIN_OFFSET)
		return of_integer(self, message->offset);
	if (self->origin == ORIGIN_HEADERS)
		return read_headers(self, message);
	if (message->time == TIME_MIN)
		return column_read(self, (Field){FIELD_NULL}, EPOCH_NONE);
	return self->is_time ? of_instant(self, message->time)
						 : of_integer(self, (message->time - UNIX_EPOCH) / 1000);
}
