/*
 * status.c
 *	  stream.connectors.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "connect/catalog.h"
#include "connect/connector.h"
#include "connect/launch.h"
#include "support/duration.h"
#include "support/role.h"

PG_FUNCTION_INFO_V1(connector_status);

/* clang-format off */
enum { STATUS_NAME, STATUS_KIND, STATUS_STATUS, STATUS_MESSAGES, STATUS_PENDING, STATUS_LAG,
	   STATUS_LAST_ERROR, STATUS_TARGET, STATUS_SERVER, STATUS_RELATION, STATUS_PID, STATUS_SINCE,
	   STATUS_COLUMNS };
/* clang-format on */

static const char *
status_word(const ConnectorState *state, pid_t worker)
{
	if (state->paused)
		return "paused";
	if (state->failed)
		return "failed";
	if (state->last_error != NULL)
		return "retrying";
	return worker != 0 ? "running" : "starting";
}

static Datum
name_datum(const char *name)
{
	return DirectFunctionCall1(namein, CStringGetDatum(name));
}

/* An error can quote a message's values, or whatever a trigger on the target has read. */
static const char *
visible_error(const Connector *connector, const ConnectorState *state)
{
	return role_acts_as_owner(connector->id) ? state->last_error : "<insufficient privilege>";
}

static void
add_row(const ReturnSetInfo *result, const Connector *connector)
{
	ConnectorState state = catalog_read_state(connector->id);
	ConnectorBacklog backlog = connector->kind->measure(connector);
	pid_t worker = launch_find_worker(connector->id);
	Datum values[STATUS_COLUMNS] = {
		[STATUS_NAME] = name_datum(connector->name),
		[STATUS_KIND] = CStringGetTextDatum(connector_noun(connector->kind)),
		[STATUS_STATUS] = CStringGetTextDatum(status_word(&state, worker)),
		[STATUS_MESSAGES] = Int64GetDatum(state.messages),
		[STATUS_PENDING] = Int64GetDatum(backlog.pending),
		[STATUS_LAG] = IntervalPGetDatum(duration_to_interval(Max(backlog.lag, 0))),
		[STATUS_TARGET] = ObjectIdGetDatum(connector->target),
		[STATUS_SERVER] = name_datum(connector->server_name),
		[STATUS_RELATION] = ObjectIdGetDatum(connector->id),
		[STATUS_PID] = Int32GetDatum(worker),
		[STATUS_SINCE] = TimestampTzGetDatum(state.since)};
	bool nulls[STATUS_COLUMNS] = {[STATUS_PENDING] = backlog.pending < 0,
								  [STATUS_LAG] = backlog.lag < 0,
								  [STATUS_LAST_ERROR] = state.last_error == NULL,
								  [STATUS_TARGET] = !OidIsValid(connector->target),
								  [STATUS_PID] = worker == 0,
								  [STATUS_SINCE] = !state.paused && state.last_error == NULL};

	if (state.last_error != NULL)
		values[STATUS_LAST_ERROR] = CStringGetTextDatum(visible_error(connector, &state));
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* stream.connector_status() */
Datum
connector_status(PG_FUNCTION_ARGS)
{
	bool sees_all = has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, connector_list())
	{
		const Connector *connector = lfirst(cell);

		if (sees_all || role_acts_as_owner(connector->id) || role_may_read(connector->target))
			add_row((ReturnSetInfo *) fcinfo->resultinfo, connector);
	}
	return (Datum) 0;
}
