/*
 * formats.c
 *	  The formats in which one message is one row: JSON, CSV and bytes.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/rel.h"

#include "connect/source/target.h"

static Field
value_as_text(const Message *message)
{
	if (message->value_size == NO_BYTES)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the message is a tombstone: it has no value"));
	return field_of_document(message->bytes, message->value_size);
}

/* Members usually come in the order of the columns, so the search begins after the last match. */
static inline bool
keep_member(Target *target, const Field *name, const Field *value)
{
	int position = target->next_column;

	for (int left = target->nvalues; left > 0; left--, position++)
	{
		const Column *column;

		if (position >= target->nvalues)
			position = 0;
		column = target->columns[position];
		if (column->name_size == field_size(name) &&
			memcmp(column->name, name->start, column->name_size) == 0)
		{
			target->fields[position] = *value;
			target->next_column = position + 1;
			return true;
		}
	}
	return false;
}

static void
visit_member(void *arg, const Field *name, const Field *value)
{
	Target *target = arg;

	if (!keep_member(target, name, value) && target->options->strict)
		ereport(
			ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
			errmsg("the message has a field \"%s\", which is for no column", field_cstring(name)));
}

/* Set Target.fields from a JSON object.  Of members with one name the last counts, as in jsonb. */
void
formats_find_members(Target *target, Field object, bool is_whole)
{
	for (int i = 0; i < target->nvalues; i++)
		target->fields[i].kind = FIELD_MISSING;
	scan_json_object(object, visit_member, target);
	for (int i = 0; is_whole && target->options->strict && i < target->nvalues; i++)
		if (target->fields[i].kind == FIELD_MISSING && target->columns[i]->default_value == NULL)
			ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
					errmsg("the message has no field \"%s\"", target->columns[i]->name));
}

static void
decode_json(Target *target, Row *row)
{
	formats_find_members(target, value_as_text(row->message), true);
	target_set_fields(target, row);
	target_set_origins(target, row);
}

const FormatMethods json_format = {.decode = decode_json};

/* A line may stop short of columns that have defaults, so that adding one rejects nothing. */
static void
decode_csv(Target *target, Row *row)
{
	int count = field_split_csv(value_as_text(row->message), target->options->delimiter,
								target->fields, target->nvalues);

	if (count > target->nvalues)
		ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
				errmsg("extra data after last expected column"));
	for (int i = count; i < target->nvalues; i++)
	{
		if (target->columns[i]->default_value == NULL)
			ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
					errmsg("missing data for column \"%s\"", target->columns[i]->name));
		target->fields[i].kind = FIELD_MISSING;
	}
	target_set_fields(target, row);
	target_set_origins(target, row);
}

const FormatMethods csv_format = {.decode = decode_csv};

/* The one column without a default that is of a type, or with InvalidOid of any; or NULL */
static Column *
only_column(const Target *target, Oid type)
{
	Column *found = NULL;

	for (int i = 0; i < target->nvalues; i++)
	{
		Column *column = target->columns[i];

		if (column->default_value != NULL || (OidIsValid(type) && column->base_type != type))
			continue;
		if (found != NULL)
			return NULL;
		found = column;
	}
	return found;
}

static void
open_bytes(Target *target)
{
	if ((target->format = only_column(target, BYTEAOID)) == NULL &&
		(target->format = only_column(target, InvalidOid)) == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("\"%s\" does not have one column for the bytes of a message",
					   RelationGetRelationName(target->rel)),
				errhint("Apart from the kafka_ columns and those with defaults, it needs exactly "
						"one column, or exactly one of type bytea."));
}

static void
decode_bytes(Target *target, Row *row)
{
	for (int i = 0; i < target->nvalues; i++)
	{
		Column *column = target->columns[i];

		target->column = column;
		row->values[column->index] =
			column == target->format
				? column_read_bytes(column, row->message->bytes, row->message->value_size,
									target->options->epoch)
				: target_default(target, i);
	}
	target_set_origins(target, row);
}

const FormatMethods bytes_format = {.open = open_bytes, .decode = decode_bytes};
