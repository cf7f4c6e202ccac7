/*
 * definition.c
 *	  The statements that would create a stream or a view as it is now.
 *
 * As with pg_get_viewdef(), what an object refers to has its schema only if the search_path would
 * not find it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_sequence.h"
#include "commands/defrem.h"
#include "executor/executor.h"
#include "foreign/foreign.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "catalog/streamdef.h"
#include "monitor/definition.h"
#include "syntax/deparse.h"

/* CREATE would put a bare name in the first schema of the search_path. */
static char *
qualified_name(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)),
									  get_rel_name(relid));
}

static void
append_options(StringInfo out, List *options)
{
	ListCell *cell;

	foreach(cell, options)
		appendStringInfo(out, "%s%s = %s", foreach_current_index(cell) == 0 ? " WITH (" : ", ",
						 lfirst_node(DefElem, cell)->defname,
						 quote_literal_cstr(defGetString(lfirst(cell))));
	appendStringInfoString(out, options != NIL ? ")" : "");
}

/* A stream's options, with the event_time that is stored on its column */
static List *
options_with_event_time(Oid relid)
{
	List *options = GetForeignTable(relid)->options;

	for (AttrNumber attnum = 1; get_attname(relid, attnum, true) != NULL; attnum++)
		if (options_find(GetForeignColumnOptions(relid, attnum), COLUMN_OPTION_EVENT_TIME) != NULL)
			return lcons(makeDefElem("event_time",
									 (Node *) makeString(get_attname(relid, attnum, false)), -1),
						 options);
	return options;
}

/* A derived stream that has no clock of its own inherits its event time and its time zone. */
static List *
options_of_derived_stream(const ViewDef *view)
{
	List *options;

	if (view->options.own_clock)
		return options_with_event_time(view->table);
	options = GetForeignTable(view->table)->options;
	return list_delete_ptr(options, options_find(options, "timezone"));
}

/* The names of a view's columns, if they are not those that its query gives */
static void
append_column_names(StringInfo out, const ViewDef *view)
{
	TupleDesc query = ExecCleanTypeFromTL(view->query->targetList);
	bool differ = false;
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < query->natts; i++)
	{
		const char *name =
			get_attname(view->table, (AttrNumber) (viewdef_place(view, i) + 1), false);

		differ |= strcmp(name, NameStr(TupleDescAttr(query, i)->attname)) != 0;
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "", quote_identifier(name));
	}
	if (differ)
		appendStringInfo(out, " (%s)", names.data);
}

/* The caller has locked the definition, and the relations that the query names. */
char *
definition_of_view(const ViewDef *view)
{
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "CREATE %s %s", view->makes_stream ? "STREAM" : "CONTINUOUS VIEW",
					 qualified_name(view->table));
	append_column_names(&out, view);
	append_options(&out, list_concat(view->makes_stream ? options_of_derived_stream(view) : NIL,
									 options_as_typed(view->stored_options)));
	appendStringInfo(&out, " AS\n%s", deparse_continuous_query(view));
	return out.data;
}

/* "serial" or the like, if a column's default takes from a sequence that would go with it */
static const char *
serial_type(Relation rel, Form_pg_attribute column, Node *value)
{
	const FuncExpr *call = (const FuncExpr *) strip_implicit_coercions(value);

	if (call == NULL || !IsA(call, FuncExpr) || call->funcid != F_NEXTVAL ||
		!IsA(linitial(call->args), Const) ||
		!list_member_oid(getOwnedSequences(RelationGetRelid(rel)),
						 DatumGetObjectId(linitial_node(Const, call->args)->constvalue)))
		return NULL;
	return column->atttypid == INT2OID	 ? "smallserial"
		   : column->atttypid == INT4OID ? "serial"
		   : column->atttypid == INT8OID ? "bigserial"
										 : NULL;
}

static void
append_identity(StringInfo out, Relation rel, Form_pg_attribute column)
{
	Oid relid = castNode(NextValueExpr, build_column_default(rel, column->attnum))->seqid;
	HeapTuple tuple = SearchSysCache1(SEQRELID, ObjectIdGetDatum(relid));
	Form_pg_sequence sequence;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for sequence %u", relid);
	sequence = (Form_pg_sequence) GETSTRUCT(tuple);
	appendStringInfo(out,
					 " GENERATED %s AS IDENTITY (START " INT64_FORMAT " INCREMENT " INT64_FORMAT
					 " MINVALUE " INT64_FORMAT " MAXVALUE " INT64_FORMAT " CACHE " INT64_FORMAT
					 "%s)",
					 column->attidentity == ATTRIBUTE_IDENTITY_ALWAYS ? "ALWAYS" : "BY DEFAULT",
					 sequence->seqstart, sequence->seqincrement, sequence->seqmin, sequence->seqmax,
					 sequence->seqcache, sequence->seqcycle ? " CYCLE" : "");
	ReleaseSysCache(tuple);
}

static void
append_column(StringInfo out, Relation rel, Form_pg_attribute column)
{
	Node *value = column->atthasdef ? build_column_default(rel, column->attnum) : NULL;
	const char *serial = serial_type(rel, column, value);

	appendStringInfo(
		out, "%s %s", quote_identifier(NameStr(column->attname)),
		serial != NULL ? serial : format_type_with_typemod(column->atttypid, column->atttypmod));
	if (column->attcollation != get_typcollation(column->atttypid))
		appendStringInfo(out, " COLLATE %s", generate_collation_name(column->attcollation));
	if (column->attnotnull)
		appendStringInfoString(out, " NOT NULL");
	if (column->attidentity)
		append_identity(out, rel, column);
	else if (value != NULL && serial == NULL)
		appendStringInfo(
			out, column->attgenerated ? " GENERATED ALWAYS AS (%s) STORED" : " DEFAULT %s",
			deparse_expression(
				value, deparse_context_for(RelationGetRelationName(rel), RelationGetRelid(rel)),
				false, false));
}

/* A stream does not record whether its key was PRIMARY, which means only that it has no nulls. */
static void
append_key(StringInfo out, Relation rel, const KeyDef *key)
{
	bool primary = key->nulls_distinct;
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < key->ncolumns; i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(rel), key->columns[i].attnum - 1);

		primary &= column->attnotnull;
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "",
						 quote_identifier(NameStr(column->attname)));
	}
	appendStringInfo(out, "%s (%s)",
					 primary			   ? "PRIMARY KEY"
					 : key->nulls_distinct ? "UNIQUE"
										   : "UNIQUE NULLS NOT DISTINCT",
					 names.data);
}

static void
append_constraints(StringInfo out, Relation rel)
{
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;
	const KeyDef *key = keydef_read(rel);

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
	{
		const ConstrCheck *check = &constraints->check[i];

		appendStringInfo(out, ",\n    CONSTRAINT %s ", quote_identifier(check->ccname));
		if (key != NULL && strcmp(key->name, check->ccname) == 0)
			append_key(out, rel, key);
		else
			appendStringInfo(out, "CHECK (%s)",
							 deparse_expression(stringToNode(check->ccbin),
												deparse_context_for(RelationGetRelationName(rel),
																	RelationGetRelid(rel)),
												false, false));
	}
}

/* For a stream that producers write to */
char *
definition_of_stream(Relation rel)
{
	const char *separator = "\n    ";
	StringInfoData out;

	initStringInfo(&out);
	appendStringInfo(&out, "CREATE STREAM %s (", qualified_name(RelationGetRelid(rel)));
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		if (TupleDescAttr(RelationGetDescr(rel), i)->attisdropped)
			continue;
		appendStringInfoString(&out, separator);
		append_column(&out, rel, TupleDescAttr(RelationGetDescr(rel), i));
		separator = ",\n    ";
	}
	append_constraints(&out, rel);
	appendStringInfoString(&out, "\n)");
	append_options(&out, options_with_event_time(RelationGetRelid(rel)));
	return out.data;
}
