/*
 * retype.c
 *	  ALTER COLUMN ... TYPE, and changes to an enum's labels, with views in place.
 *
 * These are PostgreSQL's own commands, as migration tools write them, so a hook does our part
 * before and after each.  Stored events are not rewritten: log/read.c widens them as they are read.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "capture/capture.h"
#include "catalog/ready.h"
#include "command/dependents.h"
#include "command/execute.h"
#include "command/retype.h"
#include "command/widening.h"
#include "ddl/register.h"
#include "ddl/types.h"
#include "log/append.h"
#include "storage/inputs.h"
#include "storage/labels.h"
#include "storage/tables.h"
#include "view/retype.h"

/* The arguments of ProcessUtility */
typedef struct Utility
{
	PlannedStmt *statement;
	const char *text;
	bool read_only;
	ProcessUtilityContext context;
	ParamListInfo parameters;
	QueryEnvironment *environment;
	DestReceiver *destination;
	QueryCompletion *completion;
} Utility;

/* A column that the command widens, in its table or in a descendant */
typedef struct Widened
{
	Oid relid;
	AttrNumber attnum;
	Oid old_type;
} Widened;

static ProcessUtility_hook_type next_process_utility;

static void
run(const Utility *utility)
{
	(next_process_utility ? next_process_utility : standard_ProcessUtility)(
		utility->statement, utility->text, utility->read_only, utility->context,
		utility->parameters, utility->environment, utility->destination, utility->completion);
}

/* PostgreSQL knows of the columns that a query names, but not of those in a whole row. */
static char *
name_capturing_view(Oid member, const char *column)
{
	ListCell *cell;

	foreach(cell, capture_sources_of(member))
	{
		int64 id = ((const Registration *) lfirst(cell))->id;
		const Input *input = inputs_find(inputs_of_source(id), id, column);
		Registration reader;

		if (input != NULL && registry_find_id(input->view, SnapshotSelf, &reader))
			return psprintf("continuous view \"%s\"", get_rel_name(reader.relation));
	}
	return NULL;
}

/* A change that does more than widen would alter values that are stored, and fires no trigger. */
static void
check_unused(List *dependents, Oid relid, AttrNumber attnum)
{
	const char *column = get_attname(relid, attnum, false);
	const char *reader = name_capturing_view(relid, column);

	if (reader == NULL)
		reader = dependents_name_reader(dependents, relid, attnum);
	if (streamdef_is_stream(relid))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change the type of column \"%s\" of stream \"%s\"", column,
					   get_rel_name(relid)),
				errdetail("Stored events can only be widened: " WIDENINGS "."),
				reader != NULL
					? errhint("Add a column of the new type, and have %s use that.", reader)
					: errhint("Add a column of the new type, and drop the old one."));
	if (reader != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot change the type of column \"%s\" of \"%s\", which %s reads", column,
					   get_rel_name(relid), reader),
				errdetail("With a view in place, a column can only be widened: " WIDENINGS
						  ". Its scale and collation must stay, and USING may only cast it."),
				errhint("Drop the view first, and create it again afterwards."));
	ddl_check_type_change(get_rel_type_id(relid));
}

/* Refuse the changes that cannot be followed, and return the others. */
static List *
list_widened(const AlterTableStmt *alter, List *relations, List *dependents)
{
	List *widened = NIL;
	ListCell *relation;
	ListCell *cell;

	foreach(cell, alter->cmds)
	{
		const AlterTableCmd *change = lfirst(cell);

		foreach(relation, change->subtype == AT_AlterColumnType ? relations : NIL)
		{
			Oid relid = lfirst_oid(relation);
			AttrNumber attnum = get_attnum(relid, change->name);
			Widened *column;

			if (attnum <= 0)
				continue;
			if (!widening_is_command(change, widening_type_of(relid, attnum)))
			{
				check_unused(dependents, relid, attnum);
				continue;
			}
			widened = lappend(widened, column = palloc(sizeof(Widened)));
			*column = (Widened){relid, attnum, get_atttype(relid, attnum)};
		}
	}
	return widened;
}

/* PostgreSQL takes no USING for a foreign table, and a stream's is known to be only a cast. */
static void
leave_out_using(Utility *utility)
{
	ListCell *cell;

	utility->statement = copyObject(utility->statement);
	foreach(cell, castNode(AlterTableStmt, utility->statement->utilityStmt)->cmds)
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_AlterColumnType)
			castNode(ColumnDef, lfirst_node(AlterTableCmd, cell)->def)->raw_default = NULL;
}

/* The value that a column has in the events that are older than it is stored without its type. */
static void
widen_missing(const Statement *statement, const Widened *column)
{
	DefElem *option =
		options_find(GetForeignColumnOptions(column->relid, column->attnum), COLUMN_OPTION_MISSING);
	ValueCodec *codec = value_codec(get_atttype(column->relid, column->attnum));
	uint8 tag = value_codec(column->old_type)->tag;
	StringInfoData wide;
	ByteReader narrow;
	char *digits;

	if (option == NULL || tag == codec->tag)
		return;
	digits = defGetString(option);
	narrow.next = palloc(strlen(digits));
	narrow.end = narrow.next + hex_decode(digits, strlen(digits), unconstify(char *, narrow.next));
	initStringInfo(&wide);
	value_encode(codec, value_decode_narrower(codec, tag, &narrow), &wide);
	hex_encode(wide.data, wide.len, digits = palloc0(2 * (Size) wide.len + 1));
	execute_alter_table(
		statement, column->relid, AT_AlterColumnGenericOptions,
		get_attname(column->relid, column->attnum, false),
		(Node *) list_make1(makeDefElemExtended(NULL, COLUMN_OPTION_MISSING,
												(Node *) makeString(digits), DEFELEM_SET, -1)));
}

static void
widen(const Utility *utility, List *widened, List *dependents)
{
	Statement statement = {.text = utility->text};
	List *detached = NIL;
	ListCell *cell;

	tables_require_up_to_date();
	dependents_prepare(dependents);

	/* Our chunks in memory have the old layout, and must take no rows of the new one. */
	log_append_flush();
	foreach(cell, widened)
		detached =
			list_concat(detached, dependents_detach(dependents, ((Widened *) lfirst(cell))->relid,
													((Widened *) lfirst(cell))->attnum));
	run(utility);
	dependents_attach(detached);
	foreach(cell, widened)
		if (streamdef_is_stream(((const Widened *) lfirst(cell))->relid))
			widen_missing(&statement, lfirst(cell));
	dependents_widen(&statement, dependents);

	/*
	 * A cached plan that takes a field of a row, as a trigger's function or a caller of stream.read
	 * does, is not known to depend on the row's relation.  This has every session discard all its
	 * plans.
	 */
	CacheInvalidateCatalog(NamespaceRelationId);
	log_append_definitions_changed();
}

static bool
has_stream(List *relations)
{
	ListCell *cell;

	foreach(cell, relations)
		if (streamdef_is_stream(lfirst_oid(cell)))
			return true;
	return false;
}

/* A relation and its descendants.  NIL for a view's own, which ddl/protect.c guards. */
static List *
altered_relations(Oid relid, LOCKMODE mode)
{
	Registration entry;

	if (!OidIsValid(relid) || (registry_find(relid, &entry) && registration_is_view(&entry)))
		return NIL;
	return find_all_inheritors(relid, mode, NULL);
}

/*
 * The lock that a relation gets before its Dependents are locked.  A worker may be waiting to read
 * a table while it holds a view, so a table's lock only keeps other commands out.  The trigger
 * worker and DELETE lock a stream before what reads it, so we must too, or we could deadlock.
 */
static LOCKMODE
first_lock(Oid relid)
{
	return streamdef_is_stream(relid) ? AccessExclusiveLock : ShareUpdateExclusiveLock;
}

static void
alter_types(Utility *utility)
{
	AlterTableStmt *alter = castNode(AlterTableStmt, utility->statement->utilityStmt);
	List *relations = altered_relations(RangeVarGetRelid(alter->relation, NoLock, true), NoLock);
	List *dependents = NIL;
	List *widened = NIL;
	ListCell *cell;

	if (has_stream(relations) || dependents_find(relations) != NIL)
	{
		LOCKMODE mode = first_lock(linitial_oid(relations));

		relations = altered_relations(AlterTableLookupRelation(alter, mode), mode);
		dependents = dependents_find(relations);
		widened = list_widened(alter, relations, dependents);
	}
	else
		foreach(cell, relations)
			ddl_check_type_change(get_rel_type_id(lfirst_oid(cell)));
	if (widened != NIL && streamdef_is_stream(linitial_oid(relations)))
		leave_out_using(utility);
	if (widened != NIL)
		widen(utility, widened, dependents);
	else
		run(utility);
}

static bool
changes_types(const Node *command)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) command;
	ListCell *cell;

	foreach(cell, IsA(command, AlterTableStmt) && alter->objtype != OBJECT_TYPE ? alter->cmds : NIL)
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_AlterColumnType)
			return true;
	return false;
}

static void
alter_enum(const Utility *utility)
{
	const AlterEnumStmt *alter = castNode(AlterEnumStmt, utility->statement->utilityStmt);
	Oid type = typenameTypeId(NULL, makeTypeNameFromNameList(alter->typeName));
	bool existed = strlen(alter->newVal) < NAMEDATALEN &&
				   SearchSysCacheExists2(ENUMTYPOIDNAME, ObjectIdGetDatum(type),
										 CStringGetDatum(alter->newVal));
	ListCell *cell;

	run(utility);
	if (alter->oldVal == NULL)
	{
		if (!existed)
			labels_follow_add(type, alter->newVal);
		return;
	}
	labels_follow_rename(type, alter->oldVal, alter->newVal);
	foreach(cell, ready_is_set() ? ddl_plans_using(TypeRelationId, type) : NIL)
		view_follow_relabeling(lfirst(cell), type);
}

static void
on_utility(PlannedStmt *statement, const char *text, bool read_only, ProcessUtilityContext context,
		   ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *destination,
		   QueryCompletion *completion)
{
	Utility utility = {statement,  text,		read_only,	 context,
					   parameters, environment, destination, completion};
	const Node *command = statement->utilityStmt;

	/* PostgreSQL refuses these in a read-only transaction, before we would have written. */
	if (changes_types(command) && !XactReadOnly && ready_is_set())
		alter_types(&utility);
	else if (IsA(command, AlterEnumStmt) && !IsBinaryUpgrade && tables_up_to_date())
		alter_enum(&utility);
	else
		run(&utility);
}

void
retype_init(void)
{
	ddl_rebuild_view = view_follow_renaming;
	next_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = on_utility;
}
