/*
 * redact.c
 *	  Who may see what went wrong in a view or a trigger.
 *
 * An error can quote any value that the owner's code has read, and a reject
 * holds a source's whole row.  The right to read a view's result covers neither.
 */
#include "postgres.h"

#include "catalog/catalog.h"
#include "fmgr.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "catalog/viewdef.h"
#include "monitor/redact.h"
#include "storage/inputs.h"
#include "storage/replacement.h"
#include "support/role.h"

PG_FUNCTION_INFO_V1(secrecy_shows_rejects);
PG_FUNCTION_INFO_V1(secrecy_trigger_message);

#define WITHHELD "<insufficient privilege>"

static bool
names_closed_catalog(Node *node, void *context)
{
	const RangeTblEntry *rte = (const RangeTblEntry *) node;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return rte->rtekind == RTE_RELATION && IsCatalogRelationOid(rte->relid) &&
			   !role_may_read(rte->relid);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, names_closed_catalog, context,
								 QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, names_closed_catalog, context);
}

/*
 * Is a relation a view of a system catalog that the user may not read?  pg_depend records no
 * dependency on one, so viewdef_relations() leaves those out.  This waits for no lock.
 */
static bool
reads_closed_catalog(Oid relid)
{
	return names_closed_catalog((Node *) viewdef_stored_query(relid), NULL);
}

/*
 * May the user read every row and column of all that a view's query names, also through plain
 * views?
 */
static bool
may_read_all(const Registration *entry)
{
	ListCell *cell;

	foreach(cell, viewdef_relations(entry->definition, true))
		if (lfirst_oid(cell) != entry->definition &&
			(!role_may_read(lfirst_oid(cell)) ||
			 check_enable_rls(lfirst_oid(cell), InvalidOid, true) == RLS_ENABLED ||
			 reads_closed_catalog(lfirst_oid(cell))))
			return false;
	return !reads_closed_catalog(entry->definition);
}

const char *
redact_view_error(const Registration *entry, const char *message)
{
	return message[0] == '\0' || role_acts_as_owner(entry->definition) || may_read_all(entry)
			   ? message
			   : WITHHELD;
}

/* There is no telling what a trigger's function reads. */
const char *
redact_trigger_error(Oid definition, const char *message)
{
	return message == NULL || role_acts_as_owner(definition) ? message : WITHHELD;
}

/* stream.shows_rejects(view regclass) */
Datum
secrecy_shows_rejects(PG_FUNCTION_ARGS)
{
	Snapshot snapshot = GetActiveSnapshot();
	Replacement replacement;
	Registration entry;
	Registration source;
	List *inputs;
	ListCell *cell;

	if (!registry_find(PG_GETARG_OID(0), &entry) || !registration_is_view(&entry) ||
		!role_may_read(entry.relation))
		PG_RETURN_BOOL(false);

	/* The rejects are those of our snapshot, and so must the sources be. */
	inputs = inputs_of_view(entry.id, snapshot);
	foreach(cell, inputs)
		if (!registry_find_id(((const Input *) lfirst(cell))->source, snapshot, &source) ||
			!role_may_read(source.relation))
			PG_RETURN_BOOL(false);

	/* Until the worker deletes them, some may be from a source that the view has left. */
	replacement = replacement_read(entry.id, snapshot);
	for (int i = 0; replacement.method == REPLACE_REBUILD && i < replacement.nsources; i++)
		if (inputs_find(inputs, replacement.sources[i].id, NULL) == NULL)
			PG_RETURN_BOOL(false);
	PG_RETURN_BOOL(role_acts_as_owner(entry.definition) || may_read_all(&entry));
}

/* stream.trigger_message(trigger regclass, message text) */
Datum
secrecy_trigger_message(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(
		redact_trigger_error(PG_GETARG_OID(0), text_to_cstring(PG_GETARG_TEXT_PP(1)))));
}
