/*
 * connector.c
 *	  A connector's definition, to and from the form in connector.h.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_type.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/marker.h"
#include "catalog/options.h"
#include "catalog/viewdef.h"
#include "connect/connector.h"
#include "support/role.h"

/* The value of an option, or NULL */
const char *
connector_option(List *options, const char *name)
{
	DefElem *option = options_find(options, name);

	return option != NULL ? defGetString(option) : NULL;
}

/* Divide a foreign table's options into the user's and the settings. */
void
connector_take_options(Connector *connector, List *stored)
{
	ListCell *cell;

	foreach(cell, stored)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (strcmp(option->defname, CONNECTOR_OPTION_SETTINGS) == 0)
			connector->settings = viewdef_read_settings(
				OidInputFunctionCall(F_ARRAY_IN, defGetString(option), TEXTOID, -1));
		else if (strcmp(option->defname, CONNECTOR_OPTION_KIND) != 0)
			connector->options = lappend(connector->options, option);
	}
}

/* The options for a connector's foreign table */
List *
connector_stored_options(const Connector *connector)
{
	Datum settings = transformRelOptions((Datum) 0, connector->settings, NULL, NULL, false, false);
	List *stored = list_make1(makeDefElem(
		CONNECTOR_OPTION_KIND, (Node *) makeString(pstrdup(connector_noun(connector->kind))), -1));

	Assert(connector->settings != NIL);
	return lappend(list_concat(stored, connector->options),
				   makeDefElem(CONNECTOR_OPTION_SETTINGS,
							   (Node *) makeString(OidOutputFunctionCall(F_ARRAY_OUT, settings)),
							   -1));
}

static List *
read_options(int cache, HeapTuple tuple, AttrNumber column)
{
	bool is_null;
	Datum options = SysCacheGetAttr(cache, tuple, column, &is_null);

	return is_null ? NIL : untransformRelOptions(options);
}

/* InvalidOid if the constraint is missing, as it may be from a definition that was made by hand */
static Oid
read_target(Oid id)
{
	Oid constraint = get_relation_constraint_oid(id, CONNECTOR_CONSTRAINT, true);
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	const Node *check = NULL;
	const Node *target;
	bool is_null;
	Datum stored;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	stored = SysCacheGetAttr(CONSTROID, tuple, Anum_pg_constraint_conbin, &is_null);
	if (!is_null)
		check = stringToNode(TextDatumGetCString(stored));
	ReleaseSysCache(tuple);
	if (!marker_is_call(check, CONNECTOR_MARKER))
		return InvalidOid;
	target = linitial(((const FuncExpr *) check)->args);
	return IsA(target, Const) ? DatumGetObjectId(((const Const *) target)->constvalue) : InvalidOid;
}

/* Returns NULL if the relation is gone, or is not a connector.  This takes no lock. */
Connector *
connector_read(Oid id)
{
	HeapTuple tuple = SearchSysCache1(FOREIGNTABLEREL, ObjectIdGetDatum(id));
	const ForeignServer *server;
	const ServerType *type;
	Connector *connector;
	List *stored;

	if (!HeapTupleIsValid(tuple))
		return NULL;
	stored = read_options(FOREIGNTABLEREL, tuple, Anum_pg_foreign_table_ftoptions);
	server = GetForeignServerExtended(((Form_pg_foreign_table) GETSTRUCT(tuple))->ftserver,
									  FSV_MISSING_OK);
	ReleaseSysCache(tuple);
	if (server == NULL || (type = kinds_find_server_type(server->fdwid)) == NULL)
		return NULL;

	connector = palloc(sizeof(Connector));
	*connector =
		(Connector){.id = id,
					.name = get_rel_name(id),
					.owner = role_owner_of(id),
					.kind = kinds_find(type, connector_option(stored, CONNECTOR_OPTION_KIND)),
					.target = read_target(id),
					.server = server->serverid,
					.server_name = server->servername,
					.server_options = server->options};
	connector_take_options(connector, stored);
	return connector->name != NULL && connector->kind != NULL ? connector : NULL;
}

/* The database's Connectors */
List *
connector_list(void)
{
	Relation catalog = table_open(ForeignTableRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, ForeignTableRelidIndexId, true, NULL, 0, NULL);
	List *connectors = NIL;
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Connector *connector = connector_read(((Form_pg_foreign_table) GETSTRUCT(tuple))->ftrelid);

		if (connector != NULL)
			connectors = lappend(connectors, connector);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return connectors;
}

/* Read the owner's user mapping, or else that for PUBLIC.  There need be neither. */
void
connector_read_credentials(Connector *connector)
{
	Datum server = ObjectIdGetDatum(connector->server);
	HeapTuple tuple =
		SearchSysCache2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(connector->owner), server);

	if (!HeapTupleIsValid(tuple))
		tuple = SearchSysCache2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(InvalidOid), server);
	if (!HeapTupleIsValid(tuple))
		return;
	connector->credentials =
		read_options(USERMAPPINGUSERSERVER, tuple, Anum_pg_user_mapping_umoptions);
	ReleaseSysCache(tuple);
}

/* Refuse a connector whose owner may not use its server. */
void
connector_check_usage(const Connector *connector)
{
	if (!DatumGetBool(
			DirectFunctionCall3(has_server_privilege_id_id, ObjectIdGetDatum(connector->owner),
								ObjectIdGetDatum(connector->server), CStringGetTextDatum("USAGE"))))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_SERVER, connector->server_name);
}
