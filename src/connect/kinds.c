/*
 * kinds.c
 *	  The types of server and the kinds of connector, and the wrappers' validator.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "fmgr.h"
#include "foreign/foreign.h"

#include "catalog/marker.h"
#include "connect/connector.h"

PG_FUNCTION_INFO_V1(kinds_validate);

static const ServerType *const server_types[] = {&kafka_server_type, &webhook_server_type};

static const ConnectorKind *const kinds[] = {&kafka_source_kind, &kafka_sink_kind,
											 &webhook_sink_kind};

/* A wrapper can be renamed, so it is known by its validator. */
static const ServerType *
find_by_validator(Oid function)
{
	for (size_t i = 0; i < lengthof(server_types); i++)
		if (marker_is_function(function, psprintf("%s_validator", server_types[i]->name)))
			return server_types[i];
	return NULL;
}

/* Returns NULL if the foreign data wrapper is not one of ours. */
const ServerType *
kinds_find_server_type(Oid wrapper)
{
	const ForeignDataWrapper *found = GetForeignDataWrapperExtended(wrapper, FDW_MISSING_OK);

	return found != NULL ? find_by_validator(found->fdwvalidator) : NULL;
}

/* Returns NULL unless the noun is "source" or "sink", and such servers have those. */
const ConnectorKind *
kinds_find(const ServerType *type, const char *noun)
{
	for (size_t i = 0; noun != NULL && i < lengthof(kinds); i++)
		if (kinds[i]->server_type == type && strcmp(connector_noun(kinds[i]), noun) == 0)
			return kinds[i];
	return NULL;
}

void
kinds_forget(Oid id)
{
	for (size_t i = 0; i < lengthof(kinds); i++)
		if (kinds[i]->forget != NULL)
			kinds[i]->forget(id);
}

static void
check_table(const ServerType *type, List *stored)
{
	const ConnectorKind *kind = kinds_find(type, connector_option(stored, CONNECTOR_OPTION_KIND));
	Connector connector = {0};

	if (kind == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a %s server cannot be read or written as a table", type->name),
				errhint("Use CREATE CONTINUOUS SOURCE or CREATE CONTINUOUS SINK."));
	connector_take_options(&connector, stored);
	kind->check_options(connector.options);
}

/* The log would otherwise have the statement that we refuse, and any password in it. */
static void
hide_statement(void *arg)
{
	errhidestmt(true);
}

/* stream.kafka_validator(options text[], catalog oid), and its like for each type of server */
Datum
kinds_validate(PG_FUNCTION_ARGS)
{
	const ServerType *type = find_by_validator(fcinfo->flinfo->fn_oid);
	List *options = untransformRelOptions(PG_GETARG_DATUM(0));
	Oid catalog = PG_GETARG_OID(1);
	ErrorContextCallback hide = {error_context_stack, hide_statement};
	ListCell *cell;

	if (type == NULL)
		PG_RETURN_VOID();

	/* A direct call can pass an option without a value, on which strVal() would crash. */
	foreach(cell, options)
		(void) defGetString(lfirst_node(DefElem, cell));
	if (catalog != ForeignTableRelationId)
		error_context_stack = &hide;
	if (catalog == ForeignServerRelationId)
		type->check_server(options);
	else if (catalog == UserMappingRelationId)
		type->check_mapping(options);
	else if (catalog == ForeignTableRelationId)
		check_table(type, options);
	else if (options != NIL)
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
				errmsg("invalid option \"%s\"", linitial_node(DefElem, options)->defname),
				errhint("Only servers, user mappings and connectors take options."));
	error_context_stack = hide.previous;
	PG_RETURN_VOID();
}
