/*
 * protect.c
 *	  Refusing the ordinary commands that would break a stream or a view.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "commands/tablecmds.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/ready.h"
#include "ddl/matview.h"
#include "ddl/protect.h"
#include "ddl/register.h"
#include "ddl/restore.h"
#include "ddl/types.h"
#include "storage/inputs.h"
#include "storage/registry.h"
#include "storage/tables.h"
#include "storage/triggers.h"

const Node *ddl_own_command;

/* A column that is being dropped, and the views that need it */
struct ColumnLoss
{
	Oid relation;
	bool was_event_time;
	List *readers; /* tables of continuous views */
};

/* PostgreSQL knows of the columns that a query names, but not of whole rows. */
static bool
reads_column(const ViewPlan *plan, Oid relid, AttrNumber attnum)
{
	ListCell *cell;

	foreach(cell, plan->windows)
	{
		const WindowNode *window = lfirst(cell);

		for (int i = 0; window->stream->relid == relid && i < window->stream->columns->natts; i++)
			if (window->stream->attnums[i] == attnum && bms_is_member(i, window->used))
				return true;
	}
	return false;
}

static List *
find_readers(const Registration *source, AttrNumber attnum)
{
	const char *name = get_attname(source->relation, attnum, false);
	List *readers = NIL;
	Registration reader;
	ListCell *cell;

	foreach(cell, inputs_of_source(source->id))
	{
		const Input *input = lfirst(cell);

		if (!registry_find_id(input->view, SnapshotSelf, &reader))
			continue;
		if (source->kind == KIND_STREAM
				? reads_column(plan_build(viewdef_read(reader.definition), NULL), source->relation,
							   attnum)
				: strcmp(NameStr(input->column_name), name) == 0)
			readers = lappend_oid(readers, reader.relation);
	}

	/* A view needs its own output's columns, though PostgreSQL records no such dependency. */
	return registration_is_view(source) ? lappend_oid(readers, source->relation) : readers;
}

/*
 * A column is about to be dropped.  Under CASCADE its relation or its readers may be about to go
 * as well, so only take note here; ddl_check_column_loss() decides when the command is done.
 */
ColumnLoss *
ddl_note_column_loss(Oid relid, AttrNumber attnum)
{
	ColumnLoss *loss = palloc0(sizeof(ColumnLoss));
	Registration entry;

	loss->relation = relid;
	if (!registry_find(relid, &entry) || entry.relation != relid)
		return loss;
	loss->was_event_time =
		entry.kind == KIND_STREAM &&
		options_find(GetForeignColumnOptions(relid, attnum), COLUMN_OPTION_EVENT_TIME) != NULL;
	loss->readers = find_readers(&entry, attnum);
	return loss;
}

void
ddl_check_column_loss(const ColumnLoss *loss)
{
	const char *name = get_rel_name(loss->relation);
	ListCell *cell;

	if (name == NULL)
		return;
	if (loss->was_event_time)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop the event-time column of stream \"%s\"", name),
				errhint("Drop the stream instead."));
	foreach(cell, loss->readers)
		if (get_rel_name(lfirst_oid(cell)) != NULL)
			ereport(
				ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg(
					"cannot drop a column of \"%s\", whose whole rows continuous view \"%s\" needs",
					name, get_rel_name(lfirst_oid(cell))),
				errhint("Drop the continuous view first."));
	ddl_check_type_change(get_rel_type_id(loss->relation));
}

static void
check_stream_change(Oid relid, const AlterTableCmd *change)
{
	if (change->subtype == AT_SetNotNull || change->subtype == AT_ValidateConstraint ||
		(change->subtype == AT_AddConstraint &&
		 !castNode(Constraint, change->def)->skip_validation))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot check the stored events of stream \"%s\" against a constraint",
				   get_rel_name(relid)),
			errhint(
				"A CHECK constraint that is NOT VALID applies to new events only. ALTER STREAM can add a key."));
	if (change->subtype == AT_AddColumn || change->subtype == AT_GenericOptions ||
		change->subtype == AT_AlterColumnGenericOptions)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot %s of stream \"%s\" with this command",
				   change->subtype == AT_AddColumn ? "add to the columns" : "change the options",
				   get_rel_name(relid)),
			errhint("Use ALTER STREAM, inside DO LANGUAGE cql."));
}

static void
refuse_view_change(const Registration *entry, const char *what)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg("cannot change %s of continuous view \"%s\"", what, get_rel_name(entry->relation)),
		errhint("Use CREATE OR REPLACE CONTINUOUS VIEW, or drop the view and create it again."));
}

static bool
changes_referrers(char action)
{
	return action != FKCONSTR_ACTION_NOACTION && action != FKCONSTR_ACTION_RESTRICT;
}

/*
 * stream.guard() would refuse a foreign key's action, even one that finds no row.  A dump may have
 * such a key, so a restore is let through.
 */
static void
check_view_constraint(const Registration *entry, const Constraint *key)
{
	if (key->contype == CONSTR_FOREIGN && !restore_is_running() &&
		(changes_referrers(key->fk_del_action) || changes_referrers(key->fk_upd_action)))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("a foreign key cannot change the rows of continuous view \"%s\"",
				   get_rel_name(entry->relation)),
			errhint(
				"Leave out CASCADE, SET NULL and SET DEFAULT. To have rows leave with those that they refer to, join that table in the view's query."));
}

static void
check_view_change(const Registration *entry, const AlterTableCmd *change)
{
	if (change->subtype == AT_AddConstraint && entry->kind == KIND_VIEW)
		check_view_constraint(entry, castNode(Constraint, change->def));
	if (change->subtype == AT_AddColumn || change->subtype == AT_DropColumn ||
		change->subtype == AT_AlterColumnType)
		refuse_view_change(entry, "the columns");
	if (change->subtype == AT_SetUnLogged)
		refuse_view_change(entry, "the durability");
	if (change->subtype == AT_AddInherit)
		refuse_view_change(entry, "the parent");

	/* ALTER TYPE ... CASCADE would then change the columns. */
	if (change->subtype == AT_AddOf)
		refuse_view_change(entry, "the type");
}

static void
check_not_view(const RangeVar *name, const char *what)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);
	Registration entry;

	if (OidIsValid(relid) && registry_find(relid, &entry) && registration_is_view(&entry))
		refuse_view_change(&entry, what);
}

static void
check_alter_table(const AlterTableStmt *alter)
{
	Oid target = RangeVarGetRelid(alter->relation, NoLock, true);
	List *relations = OidIsValid(target) ? find_all_inheritors(target, NoLock, NULL) : NIL;
	Registration entry;
	ListCell *relation;
	ListCell *cell;

	foreach(relation, relations)
	{
		bool ours =
			(const Node *) alter != ddl_own_command && registry_find(lfirst_oid(relation), &entry);

		foreach(cell, alter->cmds)
		{
			const AlterTableCmd *change = lfirst(cell);

			if (ours && registration_is_view(&entry))
				check_view_change(&entry, change);
			if (ours && entry.kind == KIND_STREAM)
				check_stream_change(entry.relation, change);
			if (change->subtype == AT_AttachPartition)
				check_not_view(castNode(PartitionCmd, change->def)->name, "the parent");
			if (change->subtype == AT_AddInherit)
				check_not_view((const RangeVar *) change->def, "the children");
			if (change->subtype == AT_AddColumn)
				ddl_check_field_change(lfirst_oid(relation));

			/* command/retype.c checks the same change to a table. */
			if (change->subtype == AT_AlterColumnType && alter->objtype == OBJECT_TYPE)
				ddl_check_type_change(get_rel_type_id(lfirst_oid(relation)));
		}
	}
}

static void
check_drop_table(Oid relid)
{
	Registration entry;

	if (registry_find(relid, &entry) && entry.kind == KIND_VIEW && entry.relation == relid)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is a continuous view", get_rel_name(relid)),
				errhint("Use DROP CONTINUOUS VIEW, inside DO LANGUAGE cql."));
}

/*
 * Refuse to drop a view that holds a definition.  Migration tools drop views that they do not know
 * of.
 */
static void
check_drop_view(Oid relid)
{
	const TriggerEntry *trigger = triggers_find_definition(relid);
	Registration entry;

	check_drop_table(relid);
	if (trigger != NULL)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop view \"%s\", which defines continuous trigger \"%s\"",
					   get_rel_name(relid), NameStr(trigger->name)),
				errhint("Use DROP CONTINUOUS TRIGGER, inside DO LANGUAGE cql."));
	if (registry_find(relid, &entry) && entry.definition == relid)
		ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg("cannot drop view \"%s\", which holds the query of \"%s\"",
					   get_rel_name(relid), get_rel_name(entry.relation)),
				errhint("Use DROP %s, inside DO LANGUAGE cql.",
						entry.kind == KIND_VIEW ? "CONTINUOUS VIEW" : "STREAM"));
}

static void
check_drop_matview(Oid relid)
{
	check_drop_table(relid);
	if (relid == ready_sentinel() && registry_list(SnapshotSelf) != NIL)
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot drop stream.ready while the database has streams or continuous views"),
			errhint("Leave the schema \"stream\" to the extension."));
}

/*
 * Refuse to drop a part of one of our objects.  pg_restore --clean drops them piece by piece, so a
 * restore may drop the views.
 */
static void
check_drop(const DropStmt *drop)
{
	void (*check)(Oid relid) = NULL;
	ListCell *cell;

	if (drop->removeType == OBJECT_TABLE && drop->behavior == DROP_RESTRICT)
		check = check_drop_table;
	else if (drop->removeType == OBJECT_VIEW && !restore_is_running())
		check = check_drop_view;
	else if (drop->removeType == OBJECT_MATVIEW && !restore_is_running())
		check = check_drop_matview;

	foreach(cell, check != NULL ? drop->objects : NIL)
	{
		Oid relid = RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)), NoLock, true);

		if (OidIsValid(relid))
			check(relid);
	}
}

/*
 * Refuse to replace a plain view whose query is expanded in a continuous view's plan: the stored
 * state would not fit the new plan.
 */
static void
check_not_expanded(const RangeVar *name)
{
	Oid relid = RangeVarGetRelid(name, NoLock, true);
	ListCell *cell;

	foreach(cell, OidIsValid(relid) && get_rel_relkind(relid) == RELKIND_VIEW
					  ? ddl_plans_using(RelationRelationId, relid)
					  : NIL)
	{
		const ViewPlan *plan = lfirst(cell);

		if (list_member_oid(plan->views, relid))
			ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					errmsg("cannot replace view \"%s\", which continuous view \"%s\" follows",
						   get_rel_name(relid), get_rel_name(plan->view->table)),
					errhint("Drop the continuous view first, and create it again afterwards."));
	}
}

/* SET NOT NULL, VALIDATE CONSTRAINT, or ADD CONSTRAINT without NOT VALID */
static bool
checks_values(const AlterDomainStmt *alter)
{
	return alter->subtype == 'O' || alter->subtype == 'V' ||
		   (alter->subtype == 'C' && !castNode(Constraint, alter->def)->skip_validation);
}

/* Before a command runs.  A restore that is under way may do as it likes. */
void
ddl_check_command(const Node *command)
{
	const AlterEnumStmt *alter_enum = (const AlterEnumStmt *) command;
	const AlterDomainStmt *domain = (const AlterDomainStmt *) command;
	const RenameStmt *rename = (const RenameStmt *) command;
	ListCell *cell;

	if (IsA(command, AlterTableStmt) && ready_is_set())
		check_alter_table((const AlterTableStmt *) command);
	else if (IsA(command, RenameStmt) &&
			 (rename->renameType == OBJECT_ATTRIBUTE || rename->renameType == OBJECT_COLUMN) &&
			 ready_is_set())
		ddl_check_field_change(RangeVarGetRelid(rename->relation, NoLock, true));
	/* Until the extension is updated, storage/labels.c has nowhere to note a rename. */
	else if (IsA(command, AlterEnumStmt) && alter_enum->oldVal != NULL && ready_is_set() &&
			 !tables_up_to_date())
		ddl_check_type_change(typenameTypeId(NULL, makeTypeNameFromNameList(alter_enum->typeName)));
	else if (IsA(command, AlterDomainStmt) && checks_values(domain) && ready_is_set())
		ddl_check_domain_constraint(
			typenameTypeId(NULL, makeTypeNameFromNameList(domain->typeName)));
	else if (IsA(command, ViewStmt) && ((const ViewStmt *) command)->replace && ready_is_set())
	{
		check_not_view(((const ViewStmt *) command)->view, "the query");
		check_not_expanded(((const ViewStmt *) command)->view);
	}
	else if (IsA(command, RuleStmt) && ready_is_set())
	{
		check_not_view(((const RuleStmt *) command)->relation, "the rules");
		if (((const RuleStmt *) command)->event == CMD_SELECT)
			check_not_expanded(((const RuleStmt *) command)->relation);
	}
	else if ((IsA(command, CreateStmt) || IsA(command, CreateForeignTableStmt)) && ready_is_set())
		foreach(cell, ((const CreateStmt *) command)->inhRelations)
			check_not_view(lfirst(cell), "the children");
	else if (IsA(command, DropStmt) && command != ddl_own_command && ready_is_set())
		check_drop((const DropStmt *) command);
	else if (IsA(command, RefreshMatViewStmt) && ready_is_set())
		matview_check_refresh((const RefreshMatViewStmt *) command);
	else if (IsA(command, CreateTableAsStmt) && ready_is_set())
		matview_check_create((const CreateTableAsStmt *) command);
}

/*
 * Refuse a stream's new column if a view reads whole rows: those that it has stored would lack the
 * column.
 */
static void
check_new_column(Oid relid, const char *name)
{
	Registration entry;
	List *readers;

	if (!registry_find(relid, &entry) || entry.kind != KIND_STREAM)
		return;
	if ((readers = find_readers(&entry, get_attnum(relid, name))) != NIL)
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("cannot add a column to \"%s\", whose whole rows continuous view \"%s\" needs",
				   get_rel_name(relid), get_rel_name(linitial_oid(readers))),
			errhint("First replace its query with one that names the columns."));
}

/*
 * After a command has run: check a replaced view and a new column, and have a
 * view's query follow its table to a new owner.
 */
void
ddl_follow_command(const Node *command)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) command;
	Registration entry;
	ListCell *cell;

	/* The new query of a view that was looked up may read what has to be followed. */
	if (IsA(command, ViewStmt) && ((const ViewStmt *) command)->replace && ready_is_set())
	{
		CommandCounterIncrement();
		check_not_expanded(((const ViewStmt *) command)->view);
	}
	foreach(cell, IsA(command, AlterTableStmt) ? alter->cmds : NIL)
	{
		const AlterTableCmd *change = lfirst(cell);
		Oid relid = change->subtype == AT_ChangeOwner
						? RangeVarGetRelid(alter->relation, NoLock, true)
						: InvalidOid;

		if (change->subtype == AT_AddColumn && command == ddl_own_command)
		{
			CommandCounterIncrement();
			check_new_column(RangeVarGetRelid(alter->relation, NoLock, false),
							 castNode(ColumnDef, change->def)->colname);
		}
		if (OidIsValid(relid) && registry_find(relid, &entry) && registration_is_view(&entry))
		{
			CommandCounterIncrement();
			ATExecChangeOwner(relid == entry.relation ? entry.definition : entry.relation,
							  get_rolespec_oid(change->newowner, false), false,
							  AccessExclusiveLock);
		}
	}
}
