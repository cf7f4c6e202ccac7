/*
 * stream_key.c
 *	  Giving a stream its PRIMARY KEY or UNIQUE constraint.
 *
 * PostgreSQL would refuse those on a foreign table.  So they are taken out of a statement before it
 * runs, and added afterwards in the form that catalog/keydef.h describes.
 */
#include "postgres.h"

#include "catalog/pg_constraint.h"
#include "parser/parser.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "command/execute.h"
#include "command/stream_key.h"
#include "compat.h"
#include "key/keys.h"
#include "log/append.h"
#include "log/range.h"

bool
stream_key_is_key(const Node *element)
{
	return IsA(element, Constraint) && (((const Constraint *) element)->contype == CONSTR_PRIMARY ||
										((const Constraint *) element)->contype == CONSTR_UNIQUE);
}

/* In a column's definition, DEFERRABLE and its kin are parsed as constraints of their own. */
static bool
apply_attribute(Constraint *key, const Constraint *attribute)
{
	bool defers =
		attribute->contype == CONSTR_ATTR_DEFERRABLE || attribute->contype == CONSTR_ATTR_DEFERRED;

	key->deferrable |= defers;
	return defers || attribute->contype == CONSTR_ATTR_NOT_DEFERRABLE ||
		   attribute->contype == CONSTR_ATTR_IMMEDIATE;
}

static List *
extract_from_column(ColumnDef *column)
{
	Constraint *key = NULL;
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, column->constraints)
	{
		if (stream_key_is_key(lfirst(cell)))
		{
			keys = lappend(keys, key = lfirst(cell));
			key->keys = list_make1(makeString(pstrdup(column->colname)));
		}
		else if (key == NULL || !apply_attribute(key, lfirst(cell)))
		{
			key = NULL;
			continue;
		}
		column->constraints = foreach_delete_current(column->constraints, cell);
	}
	return keys;
}

/* Remove the keys from a list of columns and constraints, and return them. */
List *
stream_key_extract(List **elements)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, *elements)
	{
		if (IsA(lfirst(cell), ColumnDef))
			keys = list_concat(keys, extract_from_column(lfirst(cell)));
		else if (stream_key_is_key(lfirst(cell)))
		{
			keys = lappend(keys, lfirst(cell));
			*elements = foreach_delete_current(*elements, cell);
		}
	}
	return keys;
}

static void
check_key(const Statement *statement, const StreamDef *stream, const Constraint *key)
{
	Bitmapset *seen = NULL;
	ListCell *cell;

	if (stream->derived)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("derived stream \"%s\" cannot have a key", get_rel_name(stream->relid)),
				errhint("Give the key to the stream that producers write to."));
	if (stream->key != NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			errmsg("multiple keys for stream \"%s\" are not allowed", get_rel_name(stream->relid)),
			errhint("A stream can have one PRIMARY KEY or UNIQUE constraint."),
			parser_errposition(statement->pstate, key->location));
	if (key->deferrable)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a stream's key cannot be deferrable"),
				errhint("A repeat is refused or skipped when it is inserted."),
				parser_errposition(statement->pstate, key->location));
	if (key->including != NIL || key->options != NIL || key->indexname != NULL ||
		compat_without_overlaps(key) || key->indexspace != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a stream's key has no index of its own"),
				errhint("Leave out WITHOUT OVERLAPS, INCLUDE, WITH and USING INDEX."),
				parser_errposition(statement->pstate, key->location));
	foreach(cell, key->keys)
	{
		AttrNumber attnum = get_attnum(stream->relid, strVal(lfirst(cell)));

		if (attnum <= 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("column \"%s\" named in key does not exist", strVal(lfirst(cell))),
					errhint("Name the stream's columns."),
					parser_errposition(statement->pstate, key->location));
		if (bms_is_member(attnum, seen))
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("column \"%s\" appears twice in key", strVal(lfirst(cell))),
					errhint("Remove one of them."),
					parser_errposition(statement->pstate, key->location));
		seen = bms_add_member(seen, attnum);
	}
}

/* The name that the key would have on a table */
static const char *
choose_name(Oid relid, const Constraint *key)
{
	const char *columns = NULL;
	ListCell *cell;

	if (key->conname != NULL)
		return key->conname;
	foreach(cell, key->contype == CONSTR_UNIQUE ? key->keys : NIL)
		columns = columns == NULL ? strVal(lfirst(cell))
								  : psprintf("%s_%s", columns, strVal(lfirst(cell)));
	return ChooseConstraintName(get_rel_name(relid), columns, columns != NULL ? "key" : "pkey",
								get_rel_namespace(relid), NIL);
}

static void
add_marker(const Statement *statement, Oid relid, const Constraint *key)
{
	const AlterTableStmt *alter;
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "ALTER TABLE t ADD CONSTRAINT %s CHECK (stream.%s(",
					 quote_identifier(choose_name(relid, key)),
					 key->nulls_not_distinct ? MARKER_KEY_NULLS_NOT_DISTINCT : MARKER_KEY);
	foreach(cell, key->keys)
		appendStringInfo(&sql, "%s%s", foreach_current_index(cell) > 0 ? ", " : "",
						 quote_identifier(strVal(lfirst(cell))));
	appendStringInfoString(&sql, ")) NO INHERIT");
	alter = castNode(AlterTableStmt,
					 linitial_node(RawStmt, raw_parser(sql.data, RAW_PARSE_DEFAULT))->stmt);
	execute_change(statement, relid, linitial(alter->cmds));
}

static void
check_not_null(const StreamDef *stream, const Bitmapset *columns, const Event *event)
{
	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
		if (row_is_null(event->data, column))
			ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
					errmsg("column \"%s\" of stream \"%s\" contains null values",
						   NameStr(TupleDescAttr(stream->columns, column)->attname),
						   get_rel_name(stream->relid)),
					errhint("A UNIQUE constraint allows nulls."));
}

static void
refuse_repeat(const StreamDef *stream, const Event *event)
{
	const char *key = keys_describe(stream, event_row(event));

	ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("could not create key \"%s\"", stream->key->name),
			key != NULL ? errdetail("Key %s is duplicated.", key) : 0,
			errhint("Delete the repeats, or first set a dedup_for that leaves them out."));
}

/* Take the keys of the events that a stream already has. */
static void
backfill(const StreamDef *stream, bool is_primary)
{
	TimestampTz now = GetCurrentTimestamp();
	Bitmapset *not_null = NULL;
	const Event *event;
	RangeScan *scan;
	Keys *keys;

	for (int i = 0; is_primary && i < stream->columns->natts; i++)
		for (int k = 0; k < stream->key->ncolumns; k++)
			if (stream->attnums[i] == stream->key->columns[k].attnum)
				not_null = bms_add_member(not_null, i);

	/* The worker may not yet have deleted the rows of an earlier key. */
	keys_free_all(stream->id);
	log_append_flush();
	PushActiveSnapshot(GetLatestSnapshot());
	keys = keys_open(stream, false);
	scan = range_scan_begin(stream, GetActiveSnapshot(), RANGE_AS_LOGGED);
	range_scan_seek(scan, ALL_TIME);
	while ((event = range_scan_next(scan)) != NULL)
	{
		LogTransaction transaction = range_scan_transaction(scan);

		check_not_null(stream, not_null, event);
		transaction.arrival = Min(transaction.arrival, now);
		if (transaction.arrival > now - stream->options.dedup_for &&
			!keys_take_event(keys, &transaction, event))
			refuse_repeat(stream, event);
	}
	range_scan_end(scan);
	keys_close(keys);
	PopActiveSnapshot();
}

static void
add_key(const Statement *statement, Oid relid, const Constraint *key)
{
	ListCell *cell;

	Assert(CheckRelationOidLockedByMe(relid, AccessExclusiveLock, false));
	tables_require_up_to_date();
	check_key(statement, streamdef_of(relid), key);
	add_marker(statement, relid, key);
	backfill(streamdef_of(relid), key->contype == CONSTR_PRIMARY);
	foreach(cell, key->contype == CONSTR_PRIMARY ? key->keys : NIL)
		execute_alter_table(statement, relid, AT_SetNotNull, strVal(lfirst(cell)), NULL);
}

/* Add the keys in a list of Constraints to a registered stream.  More than one is an error. */
void
stream_key_add(const Statement *statement, Oid relid, List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
		add_key(statement, relid, lfirst(cell));
}

/* Refuse the options of a key on a stream without one, whose repeats would all be counted. */
void
stream_key_check_options(const Statement *statement, Oid relid, List *options)
{
	const DefElem *option = options_find(options, "on_duplicate");

	if (option == NULL)
		option = options_find(options, "dedup_for");
	if (option != NULL && streamdef_of(relid)->key == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" needs a key", option->defname),
				errhint("Give the stream a PRIMARY KEY or UNIQUE constraint. LIKE copies one "
						"only with INCLUDING INDEXES."),
				parser_errposition(statement->pstate, option->location));
}
