/*
 * debezium.c
 *	  Applying Debezium's JSON change events to a table, by its primary key.
 *
 * Debezium delivers at least once, and a snapshot may repeat rows.  So a create, a read and an
 * update all mean that the table is to have the row, and a delete that it is not to.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_am.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat.h"
#include "connect/source/debezium_value.h"
#include "connect/source/target.h"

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
	NullableDatum *old_key;	   /* by Column.index; NULL if the message has none */
	bool *is_given;			   /* for each of the first Target.nvalues columns */
	const Column *unavailable; /* one whose value Debezium has left out, or NULL */
} Change;

typedef struct Envelope
{
	Field schema;
	Field payload;
	Field op;
	Field before;
	Field after;
} Envelope;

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

		if (member_of(field, "items") != NULL)
			field = member_of(field, "items");
		self->encodings[i] = (Encoding){string_of(field, "name"),
										string_of(member_of(field, "parameters"), "scale")};
	}
	self->schema = copy;
	MemoryContextSwitchTo(caller);
	return self->encodings;
}

static const Encoding *
encoding_at(const Encoding *encodings, int position)
{
	static const Encoding none = {"", ""};

	return encodings != NULL ? &encodings[position] : &none;
}

static bool
is_given(const Target *target, int position, const Encoding *encodings)
{
	return target->fields[position].kind != FIELD_MISSING &&
		   !debezium_value_is_unavailable(target->fields[position],
										  encoding_at(encodings, position));
}

static NullableDatum
read_field(Target *target, int position, const Encoding *encodings)
{
	target->column = target->columns[position];
	return debezium_value_read(target->columns[position], target->fields[position],
							   encoding_at(encodings, position), target->options->epoch);
}

static bool
has_key(const Target *target, const Encoding *encodings)
{
	const Debezium *self = target->format;

	for (int i = 0; i < target->nvalues; i++)
		if (self->is_key[i] &&
			(!is_given(target, i, encodings) || target->fields[i].kind == FIELD_NULL))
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
	if (!has_key(target, encodings))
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
	if (!has_key(target, encodings))
		refuse_message("the change event's \"after\" lacks a column of the key");
	row->change->is_given = palloc(target->nvalues * sizeof(bool));
	for (int i = 0; i < target->nvalues; i++)
	{
		NullableDatum *value = &row->values[target->columns[i]->index];

		*value = (NullableDatum){.isnull = true};
		if ((row->change->is_given[i] = is_given(target, i, encodings)))
			*value = read_field(target, i, encodings);
		else if (target->fields[i].kind != FIELD_MISSING)
			row->change->unavailable = target->columns[i];
	}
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
	scan_json_object(field_of_document(row->message->bytes, row->message->value_size),
					 visit_envelope, &envelope);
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
	if (row->change->unavailable != NULL)
		ereport(
			ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			errmsg("the change event leaves out column \"%s\" of a row that is not in the table",
				   row->change->unavailable->name),
			errhint(
				"Give the table that Debezium follows REPLICA IDENTITY FULL, or take a new snapshot."));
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
