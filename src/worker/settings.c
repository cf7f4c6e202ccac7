/*
 * settings.c
 *	  The settings that a worker runs under.
 *
 * A worker connects as the bootstrap superuser, but runs code for other roles, so
 * it must not keep what ALTER ROLE has set for that one.  It does keep the database's
 * settings, as their sessions would, apart from those that would change what a view
 * or a trigger does.  catalog/viewdef.c lists the ones that each keeps for itself.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_db_role_setting.h"
#include "commands/defrem.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/guc_tables.h"
#include "utils/snapmgr.h"

#include "catalog/options.h"
#include "compat.h"
#include "worker/worker.h"

static const struct
{
	const char *name;
	const char *value;
} fixed_settings[] = {{"search_path", "pg_catalog"},
					  {"role", "none"},
					  {"row_security", "on"},
					  {"session_replication_role", "origin"},
					  {"default_transaction_isolation", "read committed"},
					  {"default_transaction_read_only", "off"},
					  {"exit_on_error", "off"},
					  {"lock_timeout", "0"},
					  {"transaction_timeout", "0"},
					  {"check_function_bodies", "on"},
					  {"backslash_quote", "safe_encoding"},
					  {"transform_null_equals", "off"},
					  {"quote_all_identifiers", "off"},
					  {"gin_fuzzy_search_limit", "0"}};

/* Return a DefElem for each setting.  Call this before connecting, which applies the role's. */
List *
settings_of_server(void)
{
	int count;
	struct config_generic **settings = compat_all_settings(&count);
	List *values = NIL;

	for (int i = 0; i < count; i++)
	{
		const char *value = GetConfigOption(settings[i]->name, false, false);

		values = lappend(values,
						 makeDefElem(pstrdup(settings[i]->name),
									 (Node *) makeString(pstrdup(value != NULL ? value : "")), -1));
	}
	return values;
}

/*
 * Put back the server's and the database's values.  PGC_S_CLIENT is the lowest source that
 * outranks a role's.
 */
static void
undo_role_settings(List *of_server)
{
	int count;
	struct config_generic **settings = compat_all_settings(&count);
	Relation stored = table_open(DbRoleSettingRelationId, AccessShareLock);
	Snapshot snapshot = RegisterSnapshot(GetCatalogSnapshot(DbRoleSettingRelationId));

	for (int i = 0; i < count; i++)
		if (settings[i]->source == PGC_S_USER || settings[i]->source == PGC_S_DATABASE_USER)
		{
			DefElem *before = options_find(of_server, settings[i]->name);

			set_config_option(settings[i]->name, before != NULL ? defGetString(before) : "",
							  PGC_SUSET, PGC_S_CLIENT, GUC_ACTION_SET, true, WARNING, false);
		}
	ApplySetting(snapshot, InvalidOid, InvalidOid, stored, PGC_S_CLIENT);
	ApplySetting(snapshot, MyDatabaseId, InvalidOid, stored, PGC_S_CLIENT);
	UnregisterSnapshot(snapshot);
	table_close(stored, AccessShareLock);
}

static void
fix_setting(const char *name, const char *value)
{
	SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
}

/* After connecting, replace the settings that a view or a trigger must not inherit. */
void
settings_settle(List *of_server)
{
	MemoryContext caller = CurrentMemoryContext;

	StartTransactionCommand();
	undo_role_settings(of_server);

	/* An older server lacks some of these settings. */
	for (size_t i = 0; i < lengthof(fixed_settings); i++)
		if (options_find(of_server, fixed_settings[i].name) != NULL)
			fix_setting(fixed_settings[i].name, fixed_settings[i].value);

	/* Send functions convert text to the client's encoding, and aggregates store what they give. */
	fix_setting("client_encoding", GetDatabaseEncodingName());

	/* A worker starts with no value for role_leave to go back to. */
	fix_setting("session_authorization", GetUserNameFromId(GetSessionUserId(), false));
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}
