/*
 * debezium.c
 *	  Applying Debezium's JSON change events to a table, by its primary key.
 *
 * Debezium delivers at least once, and a snapshot may repeat rows.  So a create, a read and an
 * update all mean that the table is to have the row, and a delete that it is not to.
 *
 * Some values have encodings of their own, which a message's schema names if it has one.  Without
 * one we go by the column's type, and reject what could mean two things.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/numeric.h"
#include "utils/rel.h"

#include "compat.h"
#include "connect/source/target.h"

/* What stands for a large value that an update has left as it was, as text and in base64 */
#define UNAVAILABLE "__debezium_unavailable_value"
#define UNAVAILABLE_BYTES "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="

/* The most bytes of a decimal, which is room for a precision of 1000 */
#define MAX_DECIMAL_BYTES 512

typedef enum Action
{
	ACTION_NONE,
	ACTION_PUT,
	ACTION_DELETE,
	ACTION_TRUNCATE
} Action;

typedef struct Change
{
	Action action;
	NullableDatum *old_key; /* by Column.index; NULL if the message has none */
	bool *is_given;			/* for each of the first Target.nvalues columns */
} Change;

typedef struct Envelope
{
	Field schema;
	Field payload;
	Field op;
	Field before;
	Field after;
} Envelope;

/* What a schema says of one column */
typedef struct Encoding
{
	const char *name; /* such as io.debezium.time.Date; empty if there is none */
	const char *scale;
} Encoding;

typedef struct Debezium
{
	char *match;  /* the condition that a row has the key in the parameters */
	bool *is_key; /* for each of the first Target.nvalues columns */

	MemoryContext context; /* of the last schema that was read */
	char *schema;
	Encoding *encodings;
} Debezium;

static void
refuse_message(const char *message)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION), errmsg("%s", message));
}

static void
add_key_column(Target *target, StringInfo match, Relation index, int number)
{
	Debezium *self = target->format;
	Oid type = index->rd_opcintype[number];

	for (int i = 0; i < target->nvalues; i++)
	{
		const Column *column = target->columns[i];

		if (column->index + 1 != index->rd_index->indkey.values[number])
			continue;
		self->is_key[i] = true;
		appendStringInfoString(match, number > 0 ? " AND " : "");
		generate_operator_clause(
			match, quote_identifier(column->name), column->type,
			get_opfamily_member(index->rd_opfamily[number], type, type, BTEqualStrategyNumber),
			psprintf("$%d", i + 1), column->type);
		return;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg("the key of \"%s\" has a column that does not come from a change event",
				   RelationGetRelationName(target->rel)),
			errhint("Use the key of the table that Debezium follows, with no generated or kafka_ "
					"column."));
}

/* The index of the primary key, or else that of the replica identity; or NULL */
static Relation
open_key(Relation rel)
{
	Oid chosen = InvalidOid;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_rel->relam == BTREE_AM_OID &&
			(index->rd_index->indisprimary ||
			 (index->rd_index->indisreplident && !OidIsValid(chosen))))
			chosen = lfirst_oid(cell);
		index_close(index, NoLock);
	}
	return OidIsValid(chosen) ? index_open(chosen, NoLock) : NULL;
}

static void
open_debezium(Target *target)
{
	static const AclMode needed[] = {ACL_SELECT, ACL_UPDATE, ACL_DELETE};
	Debezium *self = target->format = palloc0(sizeof(Debezium));
	Relation index = target->stream == NULL ? open_key(target->rel) : NULL;
	StringInfoData match;

	if (index == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("\"%s\" is not a table with a primary key",
					   RelationGetRelationName(target->rel)),
				errhint("The format 'debezium' changes rows by their key. To keep the change "
						"events themselves, read them with format = 'json'."));
	for (size_t i = 0; i < lengthof(needed); i++)
		target_check_privilege(target, needed[i]);
	self->is_key = palloc0(target->nvalues * sizeof(bool));
	initStringInfo(&match);
	for (int i = 0; i < index->rd_index->indnkeyatts; i++)
		add_key_column(target, &match, index, i);
	index_close(index, NoLock);
	self->match = match.data;
	self->context =
		AllocSetContextCreate(CurrentMemoryContext, "stream schema", ALLOCSET_SMALL_SIZES);
}

/* A member of what may be an object, or NULL */
static JsonbValue *
member_of(const JsonbValue *object, const char *name)
{
	if (object == NULL || object->type != jbvBinary ||
		!JsonContainerIsObject(object->val.binary.data))
		return NULL;
	return getKeyJsonValueFromContainer(object->val.binary.data, name, (int) strlen(name), NULL);
}

/* Empty if there is no such string */
static const char *
string_of(const JsonbValue *object, const char *name)
{
	const JsonbValue *value = member_of(object, name);

	return value != NULL && value->type == jbvString
			   ? pnstrdup(value->val.string.val, value->val.string.len)
			   : "";
}

/* The schema of a field within that of a struct, or NULL */
static JsonbValue *
field_schema(const JsonbValue *schema, const char *name)
{
	const JsonbValue *fields = member_of(schema, "fields");
	JsonbValue *field;

	if (fields == NULL || fields->type != jbvBinary ||
		!JsonContainerIsArray(fields->val.binary.data))
		return NULL;
	for (uint32 i = 0; (field = getIthJsonbValueFromContainer(fields->val.binary.data, i)); i++)
	{
		const JsonbValue *label = member_of(field, "field");

		if (label != NULL && label->type == jbvString &&
			label->val.string.len == (int) strlen(name) &&
			memcmp(label->val.string.val, name, strlen(name)) == 0)
			return field;
	}
	return NULL;
}

/* The Encodings of the first Target.nvalues columns.  Most messages repeat the last schema. */
static const Encoding *
read_schema(Target *target, const Field *text)
{
	Debezium *self = target->format;
	MemoryContext caller;
	const JsonbValue *row;
	JsonbValue schema;
	char *copy;

	if (self->schema != NULL && field_equals(text, self->schema))
		return self->encodings;
	self->schema = NULL;
	MemoryContextReset(self->context);
	caller = MemoryContextSwitchTo(self->context);
	copy = field_cstring(text);
	JsonbToJsonbValue(DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(copy))),
					  &schema);
	row = field_schema(&schema, "after");
	self->encodings = palloc(target->nvalues * sizeof(Encoding));
	for (int i = 0; i < target->nvalues; i++)
	{
		const JsonbValue *field = field_schema(row, target->columns[i]->name);

		self->encodings[i] = (Encoding){string_of(field, "name"),
										string_of(member_of(field, "parameters"), "scale")};
	}
	self->schema = copy;
	MemoryContextSwitchTo(caller);
	return self->encodings;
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
		refuse_message("invalid decimal");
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

static void
visit_decimal(void *arg, const Field *name, const Field *value)
{
	Field *parts = arg;

	if (field_equals(name, "value") && field_is_string(value))
		parts[0] = *value;
	else if (field_equals(name, "scale"))
		parts[1] = *value;
}

/* A numeric without a fixed scale is an object, which has the scale. */
static Field
read_variable_decimal(Field object)
{
	Field parts[2] = {0};

	scan_json_object(object, visit_decimal, parts);
	if (parts[0].kind == FIELD_MISSING || parts[1].kind != FIELD_NUMBER)
		refuse_message("invalid decimal");
	return read_decimal(parts[0], field_cstring(&parts[1]));
}

/* The unit of a type such as io.debezium.time.MicroTimestamp, or else that of the option */
static EpochUnit
unit_of(const Target *target, const Encoding *encoding)
{
	const char *dot = strrchr(encoding->name, '.');

	if (dot == NULL)
		return target->options->epoch;
	if (strncmp(dot, ".Micro", strlen(".Micro")) == 0)
		return EPOCH_MICROSECONDS;
	return strncmp(dot, ".Nano", strlen(".Nano")) == 0 ? EPOCH_NANOSECONDS : EPOCH_MILLISECONDS;
}

/* A date counts days.  A timestamp counts from 1970 as if it were in UTC, whatever its zone is. */
static NullableDatum
read_time(const Target *target, const Column *column, Field number, const Encoding *encoding)
{
	const char *dot = strrchr(encoding->name, '.');
	Column in_utc = *column;

	in_utc.zone = NULL;
	if (dot != NULL ? strcmp(dot, ".Date") != 0 : column->base_type != DATEOID)
		return column_read(&in_utc, number, unit_of(target, encoding));
	return column_read(
		&in_utc,
		text_field(
			psprintf(INT64_FORMAT, (int64) SECS_PER_DAY * pg_strtoint32(field_cstring(&number)))),
		EPOCH_SECONDS);
}

/* A time of day or an interval, as a text that both types read */
static Field
read_duration(const Target *target, Field number, const Encoding *encoding)
{
	EpochUnit unit = unit_of(target, encoding);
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

static NullableDatum
read_value(Target *target, Column *column, Field field, const Encoding *encoding)
{
	Oid type = column->base_type;

	target->column = column;
	if (field.kind == FIELD_NUMBER && column->is_time)
		return read_time(target, column, field, encoding);
	if (field.kind == FIELD_NUMBER && (type == TIMEOID || type == INTERVALOID))
		field = read_duration(target, field, encoding);
	else if (field.kind == FIELD_OBJECT && type == NUMERICOID)
		field = read_variable_decimal(field);
	else if (field_is_string(&field) &&
			 strcmp(encoding->name, "org.apache.kafka.connect.data.Decimal") == 0)
		field = read_decimal(field, encoding->scale);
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

static bool
is_given(const Field *field)
{
	return field->kind != FIELD_MISSING &&
		   !(field->kind == FIELD_STRING &&
			 (field_equals(field, UNAVAILABLE) || field_equals(field, UNAVAILABLE_BYTES)));
}

static NullableDatum
read_field(Target *target, int position, const Encoding *encodings)
{
	return read_value(target, target->columns[position], target->fields[position],
					  encodings != NULL ? &encodings[position] : &(Encoding){"", ""});
}

static bool
has_key(const Target *target)
{
	const Debezium *self = target->format;

	for (int i = 0; i < target->nvalues; i++)
		if (self->is_key[i] &&
			(!is_given(&target->fields[i]) || target->fields[i].kind == FIELD_NULL))
			return false;
	return true;
}

/* Returns NULL if "before" has no key.  Its other columns may be mere placeholders. */
static NullableDatum *
read_old_key(Target *target, Field before, const Encoding *encodings)
{
	const Debezium *self = target->format;
	NullableDatum *key;

	if (before.kind != FIELD_OBJECT)
		return NULL;
	formats_find_members(target, before, false);
	if (!has_key(target))
		return NULL;
	key = palloc(target->natts * sizeof(NullableDatum));
	for (int i = 0; i < target->ncolumns; i++)
		key[target->columns[i]->index] = i < target->nvalues && self->is_key[i]
											 ? read_field(target, i, encodings)
											 : (NullableDatum){.isnull = true};
	target->column = NULL;
	return key;
}

static void
read_new_row(Target *target, Row *row, Field after, const Encoding *encodings)
{
	if (after.kind != FIELD_OBJECT)
		refuse_message("the change event has no \"after\"");
	formats_find_members(target, after, true);
	if (!has_key(target))
		refuse_message("the change event's \"after\" lacks a column of the key");
	row->change->is_given = palloc(target->nvalues * sizeof(bool));
	for (int i = 0; i < target->nvalues; i++)
		row->values[target->columns[i]->index] =
			(row->change->is_given[i] = is_given(&target->fields[i]))
				? read_field(target, i, encodings)
				: (NullableDatum){.isnull = true};
	target_set_origins(target, row);
}

static void
visit_envelope(void *arg, const Field *name, const Field *value)
{
	Envelope *envelope = arg;

	if (field_equals(name, "schema"))
		envelope->schema = *value;
	else if (field_equals(name, "payload"))
		envelope->payload = *value;
	else if (field_equals(name, "op"))
		envelope->op = *value;
	else if (field_equals(name, "before"))
		envelope->before = *value;
	else if (field_equals(name, "after"))
		envelope->after = *value;
}

/* A tombstone follows each delete, and "m" is a message that changes no table. */
static void
decode_debezium(Target *target, Row *row)
{
	const Encoding *encodings = NULL;
	Envelope envelope = {0};
	char op;

	row->change = palloc0(sizeof(Change));
	if (row->message->value_size == NO_BYTES)
		return;
	scan_json_object(field_of_utf8(row->message->bytes, row->message->value_size), visit_envelope,
					 &envelope);
	if (envelope.payload.kind == FIELD_NULL)
		return;
	if (envelope.payload.kind == FIELD_OBJECT)
		scan_json_object(envelope.payload, visit_envelope, &envelope);
	if (envelope.schema.kind == FIELD_OBJECT)
		encodings = read_schema(target, &envelope.schema);

	op = envelope.op.kind == FIELD_STRING && field_size(&envelope.op) == 1 ? *envelope.op.start
																		   : '?';
	if (op == 'u' || op == 'd')
		row->change->old_key = read_old_key(target, envelope.before, encodings);
	if (op == 'c' || op == 'r' || op == 'u')
	{
		row->change->action = ACTION_PUT;
		read_new_row(target, row, envelope.after, encodings);
	}
	else if (op == 'd' && row->change->old_key == NULL)
		refuse_message("the change event's \"before\" lacks a column of the key");
	else if (op == 'd' || op == 't')
		row->change->action = op == 'd' ? ACTION_DELETE : ACTION_TRUNCATE;
	else if (op != 'm')
		refuse_message("the message is not a change event: its \"op\" is not c, r, u, d or t");
}

/* One run's statements, each prepared when it is first needed */
typedef struct Statements
{
	TargetStatement insert;
	TargetStatement update;
	TargetStatement delete;
} Statements;

/*
 * A flag for each column says whether it changes.  The key is not set, since an identity column
 * may refuse that.  So if the key is all there is, we only look for the row.
 */
static char *
update_text(const Target *target)
{
	const Debezium *self = target->format;
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < target->ncolumns; i++)
	{
		const char *name = quote_identifier(target->columns[i]->name);

		if (i >= target->nvalues)
			appendStringInfo(&list, ", %s = $%d", name, i + 1);
		else if (!self->is_key[i])
			appendStringInfo(&list, ", %s = CASE WHEN $%d THEN $%d ELSE %s END", name,
							 target->ncolumns + i + 1, i + 1, name);
	}
	if (list.len == 0)
		return psprintf("SELECT FROM %s WHERE %s", target_name_text(target), self->match);
	return psprintf("UPDATE %s SET %s WHERE %s", target_name_text(target), list.data + 2,
					self->match);
}

static void
delete_row(Target *target, Statements *statements, const NullableDatum *key)
{
	if (statements->delete.plan == NULL)
		statements->delete =
			target_prepare(target,
						   psprintf("DELETE FROM %s WHERE %s", target_name_text(target),
									((const Debezium *) target->format)->match),
						   0);
	target_execute(target, &statements->delete, key, NULL);
}

static bool
changes_key(const Target *target, const Row *row)
{
	const Debezium *self = target->format;

	for (int i = 0; row->change->old_key != NULL && i < target->nvalues; i++)
	{
		int index = target->columns[i]->index;
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(target->rel), index);

		if (self->is_key[i] &&
			!datum_image_eq(row->change->old_key[index].value, row->values[index].value,
							attribute->attbyval, attribute->attlen))
			return true;
	}
	return false;
}

static void
put_row(Target *target, Statements *statements, const Row *row)
{
	if (changes_key(target, row))
		delete_row(target, statements, row->change->old_key);
	if (statements->update.plan == NULL)
		statements->update = target_prepare(target, update_text(target), target->nvalues);
	if (target_execute(target, &statements->update, row->values, row->change->is_given) > 0)
		return;
	for (int i = 0; i < target->nvalues; i++)
		if (!row->change->is_given[i])
			row->values[target->columns[i]->index] = target_default(target, i);
	if (statements->insert.plan == NULL)
		statements->insert = target_prepare(target, target_insert_text(target), 0);
	target_execute(target, &statements->insert, row->values, NULL);
}

/* TRUNCATE would lock readers out, and cannot run while we have the table open. */
static void
write_debezium(Target *target, const Row *rows, int count, volatile int *done)
{
	Statements statements = {0};

	SPI_connect();
	for (; *done < count; (*done)++)
	{
		const Row *row = &rows[*done];
		Action action = row->error == NULL ? row->change->action : ACTION_NONE;

		if (action == ACTION_PUT)
			put_row(target, &statements, row);
		else if (action == ACTION_DELETE)
			delete_row(target, &statements, row->change->old_key);
		else if (action == ACTION_TRUNCATE &&
				 SPI_execute(psprintf("DELETE FROM %s", target_name_text(target)), false, 0) < 0)
			elog(ERROR, "could not empty \"%s\"", RelationGetRelationName(target->rel));
	}
	SPI_finish();
}

const FormatMethods debezium_format = {open_debezium, decode_debezium, write_debezium};
