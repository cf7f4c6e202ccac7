/*
 * webhook.c
 *	  Servers of the wrapper "webhook", and sinks into them.
 *
 * A batch is one POST of a JSON array.  Its headers and its signature follow the Standard Webhooks
 * specification.  No header has text from a row, and only the token is text from a user.
 */
#include "postgres.h"

#include <time.h>

#include "common/base64.h"
#include "common/hmac.h"
#include "common/sha2.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "connect/sink/http.h"
#include "connect/sink/sink.h"
#include "support/duration.h"

#define DEFAULT_TIMEOUT_MILLISECONDS 30000
#define MAX_TIMEOUT_MICROSECONDS USECS_PER_HOUR
#define MAX_RETRY_AFTER_SECONDS SECS_PER_DAY

/* A secret with this prefix has its bytes in base64. */
#define SECRET_PREFIX "whsec_"

typedef struct Webhook
{
	HttpClient *client;
	const char *token;		 /* or NULL */
	StringInfo signing_key;	 /* or NULL */
	ResourceOwner resources; /* pg_hmac_create() needs one, also outside a transaction */
} Webhook;

static void
check_names(List *options, const char *const *known, const char *hint)
{
	ListCell *cell;

	foreach(cell, options)
	{
		const char *name = lfirst_node(DefElem, cell)->defname;
		const char *const *next = known;

		while (*next != NULL && strcmp(*next, name) != 0)
			next++;
		if (*next == NULL)
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("unrecognized option \"%s\"", name), errhint("%s", hint));
	}
}

static long
read_timeout(List *options)
{
	const char *text = connector_option(options, "timeout");
	int64 timeout;

	if (text == NULL)
		return DEFAULT_TIMEOUT_MILLISECONDS;
	timeout = duration_from_interval(
		DatumGetIntervalP(DirectFunctionCall3(interval_in, CStringGetDatum(text),
											  ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1))),
		"timeout");
	if (timeout < 1000 || timeout > MAX_TIMEOUT_MICROSECONDS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("timeout is out of range"),
				errhint("It must lie between a millisecond and an hour."));
	return (long) (timeout / 1000);
}

static void
check_server(List *options)
{
	static const char *const known[] = {"url", "timeout", "ca_file", NULL};
	const char *url = connector_option(options, "url");

	check_names(options, known, "The options of a webhook's server are url, timeout and ca_file.");
	if (url == NULL)
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("a webhook's server needs the option \"url\""),
				errhint("Add OPTIONS (url 'https://hooks.example.org/alerts')."));
	http_client_check_url(url);
	read_timeout(options);
	if (connector_option(options, "ca_file") != NULL && !superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("only a superuser may define a server with the option \"ca_file\""),
				errhint("It names a file on the database's host."));
}

static StringInfo
read_signing_key(List *options)
{
	const char *secret = connector_option(options, "secret");
	StringInfo key = makeStringInfo();

	if (secret == NULL)
		return NULL;
	appendStringInfoString(key, secret);
	if (strncmp(secret, SECRET_PREFIX, strlen(SECRET_PREFIX)) == 0)
	{
		secret += strlen(SECRET_PREFIX);
		key->len = pg_b64_decode(secret, (int) strlen(secret), (void *) key->data, key->len);
	}
	if (key->len <= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"secret\" is empty or malformed"),
				errhint("What follows \"" SECRET_PREFIX "\" must be base64."));
	return key;
}

/* A line break in the token would begin another header. */
static const char *
read_token(List *options)
{
	const char *token = connector_option(options, "token");

	for (const char *next = token; next != NULL && *next != '\0'; next++)
		if (*next <= ' ' || *next > '~')
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("option \"token\" has a character that a header cannot carry"),
					errhint("Use printable ASCII without spaces, and leave \"Bearer\" out."));
	return token;
}

static void
check_mapping(List *options)
{
	static const char *const known[] = {"secret", "token", "username", "password", NULL};
	bool has_username = connector_option(options, "username") != NULL;

	check_names(
		options, known,
		"The options of a webhook's user mapping are secret, token, username and password.");
	read_signing_key(options);
	if ((read_token(options) != NULL && has_username) ||
		has_username != (connector_option(options, "password") != NULL))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("conflicting or incomplete credentials"),
				errhint("Give either a token, or a username and a password."));
}

const ServerType webhook_server_type = {
	.name = "webhook", .check_server = check_server, .check_mapping = check_mapping};

static void *
open_webhook(const Connector *connector)
{
	Webhook *webhook = palloc(sizeof(Webhook));
	HttpOptions options = {.url = connector_option(connector->server_options, "url"),
						   .timeout = read_timeout(connector->server_options),
						   .ca_file = connector_option(connector->server_options, "ca_file"),
						   .username = connector_option(connector->credentials, "username"),
						   .password = connector_option(connector->credentials, "password")};

	*webhook = (Webhook){.client = http_client_open(&options),
						 .token = read_token(connector->credentials),
						 .signing_key = read_signing_key(connector->credentials),
						 .resources = ResourceOwnerCreate(NULL, "stream webhook")};
	return webhook;
}

/* The HMAC-SHA256 of a prefix and the body, in base64 */
static char *
sign(const Webhook *webhook, const char *prefix, const StringInfoData *body)
{
	ResourceOwner outside = CurrentResourceOwner;
	int size = pg_b64_enc_len(PG_SHA256_DIGEST_LENGTH);
	char *encoded = palloc0(size + 1);
	uint8 digest[PG_SHA256_DIGEST_LENGTH];
	pg_hmac_ctx *hmac;

	CurrentResourceOwner = webhook->resources;
	hmac = pg_hmac_create(PG_SHA256);
	if (pg_hmac_init(hmac, (uint8 *) webhook->signing_key->data, webhook->signing_key->len) < 0 ||
		pg_hmac_update(hmac, (const uint8 *) prefix, strlen(prefix)) < 0 ||
		pg_hmac_update(hmac, (uint8 *) body->data, body->len) < 0 ||
		pg_hmac_final(hmac, digest, sizeof(digest)) < 0)
		elog(ERROR, "could not sign a request: %s", pg_hmac_error(hmac));
	pg_hmac_free(hmac);
	CurrentResourceOwner = outside;
	if (pg_b64_encode((void *) digest, sizeof(digest), encoded, size) < 0)
		elog(ERROR, "could not encode a signature");
	return encoded;
}

static List *
make_headers(const Webhook *webhook, const SinkBatch *batch, const StringInfoData *body)
{
	char *id = psprintf(INT64_FORMAT "-" INT64_FORMAT "-" INT64_FORMAT, batch->epoch,
						batch->messages[0].sequence, batch->messages[batch->count - 1].sequence);
	char *now = psprintf(INT64_FORMAT, (int64) time(NULL));
	List *headers = list_make3("Content-Type: application/json", psprintf("webhook-id: %s", id),
							   psprintf("webhook-timestamp: %s", now));

	if (webhook->signing_key != NULL)
		headers = lappend(headers, psprintf("webhook-signature: v1,%s",
											sign(webhook, psprintf("%s.%s.", id, now), body)));
	if (webhook->token != NULL)
		headers = lappend(headers, psprintf("Authorization: Bearer %s", webhook->token));
	return headers;
}

static StringInfo
make_body(const SinkBatch *batch)
{
	StringInfo body = makeStringInfo();

	for (int i = 0; i < batch->count; i++)
	{
		appendStringInfoChar(body, i == 0 ? '[' : ',');
		appendBinaryStringInfo(body, batch->bytes.data + batch->messages[i].value,
							   batch->messages[i].value_size);
	}
	appendStringInfoChar(body, ']');
	return body;
}

/* Unauthorized, Request Timeout, Too Early, Too Many Requests, and the receiver's own failures */
static bool
status_may_pass(int status)
{
	return status == 401 || status == 408 || status == 425 || status == 429 || status >= 500;
}

static Delivery
send_to_webhook(void *state, const SinkBatch *batch)
{
	Webhook *webhook = state;
	StringInfo body = make_body(batch);
	HttpReply reply = http_client_post(webhook->client, make_headers(webhook, batch, body), body);

	if (reply.failure != NULL)
		return (Delivery){.problem = psprintf("cannot reach the webhook: %s", reply.failure)};
	if (reply.status / 100 == 2)
		return (Delivery){.accepted = batch->count};
	if (reply.status == 413 && batch->count > 1)
		return (Delivery){.too_large = true};
	if (!status_may_pass(reply.status))
		ereport(ERROR, errcode(ERRCODE_FDW_ERROR),
				errmsg("the webhook refused %s with HTTP status %d%s",
					   sink_describe_messages(batch->messages[0].sequence,
											  batch->messages[batch->count - 1].sequence),
					   reply.status, reply.status / 100 == 3 ? "; redirects are not followed" : ""),
				errhint("Remove the cause, and run ALTER CONTINUOUS SINK ... RESUME."));
	return (Delivery){
		.problem = psprintf("the webhook answered with HTTP status %d%s", reply.status,
							reply.status == 401 ? "; check the user mapping" : ""),
		.retry_after = Min(reply.retry_after, MAX_RETRY_AFTER_SECONDS) * USECS_PER_SEC};
}

static void
check_options(List *options)
{
	sink_read_options(options, false);
}

static void
run_webhook(const Connector *connector)
{
	static const Transport transport = {.batch_size = 100,
										.batch_bytes = 512 * 1024,
										.open = open_webhook,
										.send = send_to_webhook};

	sink_run(connector, &transport);
}

const ConnectorKind webhook_sink_kind = {SINK_METHODS, .server_type = &webhook_server_type,
										 .check_options = check_options, .run = run_webhook};
