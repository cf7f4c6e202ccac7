/*
 * like.c
 *	  LIKE in CREATE STREAM.
 *
 * CREATE FOREIGN TABLE has no LIKE before PostgreSQL 18, and our columns need their ids before they
 * are made.  So we have PostgreSQL expand each clause as if for a plain table, into columns and the
 * commands that come before and after.  Of the indexes, a stream takes only a key.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "catalog/pg_class.h"
#include "parser/parse_utilcmd.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/keydef.h"
#include "command/execute.h"
#include "command/like.h"

#define OPTIONS_OF_STREAMS \
	(CREATE_TABLE_LIKE_COMMENTS | CREATE_TABLE_LIKE_CONSTRAINTS | CREATE_TABLE_LIKE_DEFAULTS | \
	 CREATE_TABLE_LIKE_GENERATED | CREATE_TABLE_LIKE_IDENTITY)

static Constraint *
make_key(const TableLikeClause *clause, bool is_primary, bool nulls_distinct)
{
	Constraint *key = makeNode(Constraint);

	key->contype = is_primary ? CONSTR_PRIMARY : CONSTR_UNIQUE;
	key->nulls_not_distinct = !nulls_distinct;
	key->location = clause->relation->location;
	return key;
}

static void
add_key_column(Constraint *key, Relation model, AttrNumber attnum)
{
	key->keys = lappend(key->keys, makeString(get_attname(RelationGetRelid(model), attnum, false)));
}

static bool
is_plain_key(Relation model, Relation index)
{
	if (index->rd_index->indisexclusion || RelationGetIndexExpressions(index) != NIL ||
		RelationGetIndexPredicate(index) != NIL)
		return false;
	for (int i = 0; i < index->rd_index->indnkeyatts; i++)
		if (index->rd_indcollation[i] !=
			TupleDescAttr(RelationGetDescr(model), index->rd_index->indkey.values[i] - 1)
				->attcollation)
			return false;
	return true;
}

static Constraint *
key_of_index(const TableLikeClause *clause, Relation model, Relation index)
{
	Form_pg_index form = index->rd_index;
	Constraint *key = make_key(clause, form->indisprimary, !form->indnullsnotdistinct);

	if (!is_plain_key(model, index))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a stream cannot enforce index \"%s\"", RelationGetRelationName(index)),
				errhint("Add EXCLUDING INDEXES, and name the stream's key yourself."));
	key->deferrable = !form->indimmediate;
	for (int i = 0; i < form->indnkeyatts; i++)
		add_key_column(key, model, form->indkey.values[i]);
	return key;
}

/* A stream does not record whether its key was PRIMARY, which means only that it has no nulls. */
static Constraint *
key_of_stream(const TableLikeClause *clause, Relation model, const KeyDef *stored)
{
	Constraint *key = make_key(clause, true, stored->nulls_distinct);

	for (int i = 0; i < stored->ncolumns; i++)
	{
		add_key_column(key, model, stored->columns[i].attnum);
		if (!TupleDescAttr(RelationGetDescr(model), stored->columns[i].attnum - 1)->attnotnull)
			key->contype = CONSTR_UNIQUE;
	}
	return key;
}

/* The Constraints that INCLUDING INDEXES stands for */
static List *
copy_keys(const TableLikeClause *clause, Relation model)
{
	const KeyDef *stored = keydef_read(model);
	List *keys = NIL;
	ListCell *cell;

	if (model->rd_rel->relkind == RELKIND_FOREIGN_TABLE && stored != NULL)
		return list_make1(key_of_stream(clause, model, stored));
	foreach(cell, RelationGetIndexList(model))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_index->indisunique || index->rd_index->indisexclusion)
			keys = lappend(keys, key_of_index(clause, model, index));
		index_close(index, NoLock);
	}
	return keys;
}

/*
 * Make a column fit to be transformed again, as a stream's.  PostgreSQL 18 has virtual columns,
 * and makes a column NOT NULL only for a Constraint.
 */
static ColumnDef *
adapt_column(ColumnDef *column, Relation model)
{
	AttrNumber attnum = get_attnum(RelationGetRelid(model), column->colname);

	if (column->generated)
		column->generated = ATTRIBUTE_GENERATED_STORED;
	if (TupleDescAttr(RelationGetDescr(model), attnum - 1)->attnotnull)
	{
		Constraint *not_null = makeNode(Constraint);

		not_null->contype = CONSTR_NOTNULL;
		not_null->initially_valid = true;
		not_null->location = -1;
		column->constraints = list_make1(not_null);
		column->is_not_null = false;
	}
	return column;
}

/* Returns the clause's columns and keys, and adds to the commands that are to follow CREATE. */
static List *
expand_clause(const Statement *statement, RangeVar *name, TableLikeClause *clause, List **after)
{
	bool wants_keys = clause->options & CREATE_TABLE_LIKE_INDEXES;
	CreateStmt *table = makeNode(CreateStmt);
	List *elements = NIL;
	bool created = false;
	Relation model;
	ListCell *cell;
	List *commands;

	clause->options &= OPTIONS_OF_STREAMS;
	table->relation = copyObject(name);
	table->tableElts = list_make1(clause);
	commands = transformCreateStmt(table, statement->text);

	/* That has checked our privilege on the model, and keeps it locked. */
	model = relation_openrv(clause->relation, AccessShareLock);
	foreach(cell, table->tableElts)
		elements = lappend(elements, adapt_column(lfirst_node(ColumnDef, cell), model));
	if (wants_keys)
		elements = list_concat(elements, copy_keys(clause, model));
	relation_close(model, NoLock);

	foreach(cell, commands)
	{
		if (lfirst(cell) == table)
			created = true;
		else if (created)
			*after = lappend(*after, lfirst(cell));
		else
			execute_utility(statement, lfirst(cell));
	}
	return elements;
}

/* Replace the LIKE clauses among a stream's columns.  Returns the commands for like_finish(). */
List *
like_expand(const Statement *statement, CreateStmt *create)
{
	List *elements = NIL;
	List *after = NIL;
	ListCell *cell;

	foreach(cell, create->tableElts)
		elements = IsA(lfirst(cell), TableLikeClause)
					   ? list_concat(elements, expand_clause(statement, create->relation,
															 lfirst(cell), &after))
					   : lappend(elements, lfirst(cell));
	create->tableElts = elements;
	return after;
}

static bool
is_key_name(const KeyDef *key, const char *name)
{
	return key != NULL && strcmp(key->name, name) == 0;
}

/* Copy defaults and CHECK constraints, but for the one that stands for the model's key. */
static void
copy_details(const Statement *statement, RangeVar *name, Oid relid, TableLikeClause *clause)
{
	Relation model = relation_open(clause->relationOid, NoLock);
	const KeyDef *key = keydef_read(model);
	ListCell *command;
	ListCell *cell;

	relation_close(model, NoLock);
	foreach(command, expandTableLikeClause(name, clause))
	{
		if (IsA(lfirst(command), CommentStmt))
		{
			CommentStmt *comment = lfirst(command);

			if (!is_key_name(key, strVal(llast(castNode(List, comment->object)))))
				execute_utility(statement, (Node *) comment);
			continue;
		}
		foreach(cell, lfirst_node(AlterTableStmt, command)->cmds)
		{
			AlterTableCmd *change = lfirst(cell);

			if (change->subtype != AT_AddConstraint ||
				!is_key_name(key, castNode(Constraint, change->def)->conname))
				execute_change(statement, relid, change);
		}
	}
}

/* Complete the foreign table, which has yet to be registered as a stream. */
void
like_finish(const Statement *statement, const CreateStmt *create, Oid relid, List *commands)
{
	ListCell *cell;

	foreach(cell, commands)
	{
		if (IsA(lfirst(cell), TableLikeClause))
			copy_details(statement, create->relation, relid, lfirst(cell));
		else
			execute_utility(statement, lfirst(cell));
	}
}
