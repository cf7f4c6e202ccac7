/*
 * target.c
 *	  The stream or table that a source fills, as one transaction sees it.
 *
 * Each transaction opens the target anew, so a source follows any change to its columns.  Rows go
 * straight to a stream's own routines if nothing else acts on them, as they do in COPY.  Otherwise
 * each is the parameters of an INSERT, whose text has only names from the catalogs.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "foreign/fdwapi.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "connect/source/target.h"
#include "storage/registry.h"

#define PREFETCH_ROWS 4

static const FormatMethods *const formats[] = {[FORMAT_JSON] = &json_format,
											   [FORMAT_CSV] = &csv_format,
											   [FORMAT_BYTES] = &bytes_format,
											   [FORMAT_DEBEZIUM] = &debezium_format};

/* Rows must commit with the offsets, and last as long. */
static void
check_relation(const Target *self)
{
	const FormData_pg_class *class = self->rel->rd_rel;
	const char *hint = NULL;
	Registration entry;

	if (registry_find(RelationGetRelid(self->rel), &entry) && registration_is_view(&entry))
		hint = "Its rows come from its query. Fill a stream or a table that the query reads.";
	else if (self->stream == NULL && class->relkind != RELKIND_RELATION &&
			 class->relkind != RELKIND_PARTITIONED_TABLE)
		hint = "A source fills a stream or a table.";
	else if (class->relpersistence != RELPERSISTENCE_PERMANENT)
		hint = "A crash would empty an unlogged table, and the messages would not be read again.";
	if (hint != NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("a source cannot fill \"%s\"", RelationGetRelationName(self->rel)),
				errhint("%s", hint));
}

void
target_check_privilege(const Target *self, AclMode mode)
{
	if (pg_class_aclcheck(RelationGetRelid(self->rel), self->owner, mode) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(self->rel->rd_rel->relkind),
					   RelationGetRelationName(self->rel));
}

static void
make_columns(Target *self)
{
	List *values = NIL;
	List *others = NIL;
	ListCell *cell;

	for (int i = 0; i < self->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(self->rel), i);
		Column *column;

		if (attribute->attisdropped || attribute->attgenerated != '\0')
			continue;
		column = column_make(self->rel, i);
		if (self->has_event_time && self->stream->attnums[self->stream->time_column] == i + 1)
			column->zone = self->stream->options.timezone;
		self->has_headers |= column->origin == ORIGIN_HEADERS;
		if (column->origin == ORIGIN_VALUE)
			values = lappend(values, column);
		else
			others = lappend(others, column);
	}
	self->nvalues = list_length(values);
	self->fields = palloc0(self->nvalues * sizeof(Field));
	self->defaults = palloc0(self->nvalues * sizeof(ExprState *));
	self->columns = palloc(self->natts * sizeof(Column *));
	foreach(cell, list_concat(values, others))
		self->columns[self->ncolumns++] = lfirst(cell);
}

static bool
is_plain_stream(const Target *self)
{
	const TupleConstr *constraints = RelationGetDescr(self->rel)->constr;

	return self->stream != NULL && self->rel->trigdesc == NULL && self->rel->rd_rules == NULL &&
		   (constraints == NULL || !constraints->has_generated_stored);
}

Target *
target_open(const Connector *connector, const SourceOptions *options)
{
	Target *self = palloc(sizeof(Target));

	*self = (Target){.options = options,
					 .methods = formats[options->format],
					 .rel = relation_open(connector->target, NoLock),
					 .owner = connector->owner};
	self->natts = RelationGetDescr(self->rel)->natts;
	self->stream = streamdef_is_stream(connector->target) ? streamdef_get(self->rel) : NULL;
	self->has_event_time = self->stream != NULL && streamdef_has_event_time(self->stream);
	check_relation(self);
	target_check_privilege(self, ACL_INSERT);
	make_columns(self);
	if (self->methods->open != NULL)
		self->methods->open(self);
	return self;
}

/* ExecConstraints() needs a range table. */
static void
make_result(Target *self)
{
	ParseState *parser = make_parsestate(NULL);

	compat_permissions_of(
		addRangeTableEntryForRelation(parser, self->rel, RowExclusiveLock, NULL, false, false))
		->requiredPerms = ACL_INSERT;
	compat_check_and_use_range_table(self->estate, parser);
	self->result = makeNode(ResultRelInfo);
	ExecInitResultRelation(self->estate, self->result, 1);
}

/* This may run the target's expressions, so only the worker calls it, as the owner. */
void
target_begin(Target *self)
{
	TupleDesc description = RelationGetDescr(self->rel);
	AttrNumber time = self->has_event_time ? self->stream->attnums[self->stream->time_column] : 0;

	self->estate = CreateExecutorState();
	self->slot = ExecInitExtraTupleSlot(self->estate, description, &TTSOpsVirtual);
	self->slot->tts_tableOid = RelationGetRelid(self->rel);
	for (int i = 0; i < self->nvalues; i++)
		self->defaults[i] = ExecPrepareExpr(self->columns[i]->default_value, self->estate);
	if (time != 0 && TupleDescAttr(description, time - 1)->attgenerated != '\0')
		self->event_time =
			ExecPrepareExpr((Expr *) build_column_default(self->rel, time), self->estate);

	/* A constraint that was checked at the commit could not be blamed on one message. */
	if (is_plain_stream(self))
		make_result(self);
	else
		AfterTriggerSetState(makeNode(ConstraintsSetStmt));
}

void
target_close(Target *self)
{
	if (self->estate != NULL)
	{
		ExecResetTupleTable(self->estate->es_tupleTable, false);
		ExecCloseResultRelations(self->estate);
		ExecCloseRangeTableRelations(self->estate);
		FreeExecutorState(self->estate);
	}
	relation_close(self->rel, NoLock);
}

static inline TupleTableSlot *
fill_slot(const Target *self, const Row *row)
{
	TupleTableSlot *slot = ExecClearTuple(self->slot);

	for (int i = 0; i < self->natts; i++)
	{
		slot->tts_values[i] = row->values[i].value;
		slot->tts_isnull[i] = row->values[i].isnull;
	}
	return ExecStoreVirtualTuple(slot);
}

static NullableDatum
evaluate(Target *self, ExprState *expression)
{
	NullableDatum result;

	self->is_evaluating = true;
	result.value = ExecEvalExpr(expression, GetPerTupleExprContext(self->estate), &result.isnull);
	self->is_evaluating = false;
	return result;
}

/* What one of the first nvalues columns gets if a message does not have it */
NullableDatum
target_default(Target *self, int position)
{
	if (self->defaults[position] == NULL)
		return column_read(self->columns[position], (Field){FIELD_NULL}, EPOCH_NONE);
	return evaluate(self, self->defaults[position]);
}

/* Set a row's values from Target.fields. */
void
target_set_fields(Target *self, Row *row)
{
	for (int i = 0; i < self->nvalues; i++)
	{
		Column *column = self->columns[i];

		self->column = column;
		row->values[column->index] =
			self->fields[i].kind == FIELD_MISSING
				? target_default(self, i)
				: column_read(column, self->fields[i], self->options->epoch);
	}
	self->column = NULL;
}

/* Set the values of a row's kafka_ columns. */
void
target_set_origins(Target *self, Row *row)
{
	for (int i = self->nvalues; i < self->ncolumns; i++)
	{
		self->column = self->columns[i];
		row->values[self->column->index] = column_read_origin(self->columns[i], row->message);
	}
	self->column = NULL;
}

/* Kafka's time stands in for an event time that is left to a trigger. */
static TimestampTz
time_of(Target *self, const Row *row)
{
	NullableDatum time = {.isnull = true};

	if (self->event_time != NULL)
	{
		GetPerTupleExprContext(self->estate)->ecxt_scantuple = fill_slot(self, row);
		time = evaluate(self, self->event_time);
	}
	else if (self->has_event_time)
		time = row->values[self->stream->attnums[self->stream->time_column] - 1];
	return time.isnull ? row->message->time : streamdef_time(self->stream, time.value);
}

void
target_decode(Target *self, Row *row)
{
	self->column = NULL;
	self->is_evaluating = false;
	if (row->message->full_size > self->options->max_message_bytes)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the message has %d bytes, and the source's max_message_bytes is %d",
					   row->message->full_size, self->options->max_message_bytes));
	row->values = palloc(self->natts * sizeof(NullableDatum));
	for (int i = 0; self->ncolumns < self->natts && i < self->natts; i++)
		row->values[i] = (NullableDatum){.isnull = true};
	self->methods->decode(self, row);
	row->time = time_of(self, row);
}

char *
target_name_text(const Target *self)
{
	return quote_qualified_identifier(get_namespace_name(RelationGetNamespace(self->rel)),
									  RelationGetRelationName(self->rel));
}

/* An INSERT whose parameters are Target.columns */
char *
target_insert_text(const Target *self)
{
	StringInfoData names;
	StringInfoData parameters;

	if (self->ncolumns == 0)
		return psprintf("INSERT INTO %s DEFAULT VALUES", target_name_text(self));
	initStringInfo(&names);
	initStringInfo(&parameters);
	for (int i = 0; i < self->ncolumns; i++)
	{
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "",
						 quote_identifier(self->columns[i]->name));
		appendStringInfo(&parameters, "%s$%d", i > 0 ? ", " : "", i + 1);
	}
	return psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES (%s)",
					target_name_text(self), names.data, parameters.data);
}

static void
append_events(Target *self, const Row *rows, int count, volatile int *done)
{
	const FdwRoutine *routines = self->result->ri_FdwRoutine;

	routines->BeginForeignInsert(NULL, self->result);
	for (; *done < count; (*done)++)
	{
		if (rows[*done].error != NULL)
			continue;
		CHECK_FOR_INTERRUPTS();
		if (*done + PREFETCH_ROWS < count)
			prefetch_bytes(rows[*done + PREFETCH_ROWS].values, self->natts * sizeof(NullableDatum));
		routines->ExecForeignInsert(self->estate, self->result, fill_slot(self, &rows[*done]),
									NULL);
	}
	routines->EndForeignInsert(self->estate, self->result);
	ResetPerTupleExprContext(self->estate);
}

static void
insert_rows(Target *self, const Row *rows, int count, volatile int *done)
{
	TargetStatement insert = {0};

	SPI_connect();
	for (; *done < count; (*done)++)
	{
		if (rows[*done].error != NULL)
			continue;
		if (insert.plan == NULL)
			insert = target_prepare(self, target_insert_text(self), 0);
		target_execute(self, &insert, rows[*done].values, NULL);
	}
	SPI_finish();
}

/* Prepare a statement whose parameters are Target.columns, and then some booleans. */
TargetStatement
target_prepare(const Target *self, const char *text, int nflags)
{
	int count = self->ncolumns + nflags;
	Oid *types = palloc(count * sizeof(Oid));
	TargetStatement statement = {
		.nflags = nflags, .values = palloc(count * sizeof(Datum)), .nulls = palloc(count)};

	for (int i = 0; i < count; i++)
		types[i] = i < self->ncolumns ? self->columns[i]->type : BOOLOID;
	if ((statement.plan = SPI_prepare_cursor(text, count, types, CURSOR_OPT_GENERIC_PLAN)) == NULL)
		elog(ERROR, "could not prepare \"%s\"", text);
	return statement;
}

/* Returns the number of rows that it changed.  "values" are by Column.index. */
uint64
target_execute(const Target *self, TargetStatement *statement, const NullableDatum *values,
			   const bool *flags)
{
	for (int i = 0; i < self->ncolumns; i++)
	{
		statement->values[i] = values[self->columns[i]->index].value;
		statement->nulls[i] = values[self->columns[i]->index].isnull ? 'n' : ' ';
	}
	for (int i = 0; flags != NULL && i < statement->nflags; i++)
	{
		statement->values[self->ncolumns + i] = BoolGetDatum(flags[i]);
		statement->nulls[self->ncolumns + i] = ' ';
	}
	if (SPI_execute_plan(statement->plan, statement->values, statement->nulls, false, 0) < 0)
		elog(ERROR, "could not write to \"%s\"", RelationGetRelationName(self->rel));
	return SPI_processed;
}

void
target_write(Target *self, const Row *rows, int count, volatile int *done)
{
	if (self->methods->write != NULL)
		self->methods->write(self, rows, count, done);
	else if (self->result != NULL)
		append_events(self, rows, count, done);
	else
		insert_rows(self, rows, count, done);
	CommandCounterIncrement();
}
