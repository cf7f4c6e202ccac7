/*
 * kafka_server.c
 *	  The options of Kafka servers and of their user mappings, which are librdkafka's properties.
 */
#include "postgres.h"

#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/formatting.h"

#include "connect/kafka.h"

#define MAX_TOPIC_LENGTH 249
#define TOPIC_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* In these lists, an asterisk at either end of a name stands for anything. */

/* The guarantees rest on these, or they would change how the client talks to the worker. */
static const char *const reserved[] = {"auto.commit.*",		   "auto.offset.reset",
									   "bootstrap.servers",	   "delivery.report.only.error",
									   "enable.auto.*",		   "enable.partition.eof",
									   "enabled_events",	   "group.*",
									   "internal.*",		   "log*",
									   "metadata.broker.list", "offset.store.*",
									   "statistics.*",		   "topic.blacklist",
									   "transactional.id",	   NULL};

/*
 * These name a file or a library, or open a port.  The Kerberos properties become part of a shell
 * command, and the token endpoint may be a file: URL.
 */
static const char *const privileged[] = {
	"*.location",	   "*.path",	   "*.paths",		"*.url",  "plugin.*",
	"sasl.kerberos.*", "ssl.engine.*", "ssl.providers", "test.*", NULL};

/* Every role can read a server's options, so these belong in a user mapping. */
static const char *const secret[] = {
	"*password", "*.secret", "*.passphrase", "*key.pem", "sasl.oauthbearer.config", NULL};

/* What else a user mapping may have */
static const char *const personal[] = {
	"*username",		"sasl.oauthbearer.client.id", "ssl.certificate.*",
	"ssl.key.location", "ssl.keystore.location",	  NULL};

static bool
matches(const char *name, const char *pattern)
{
	size_t length = strlen(pattern) - 1;

	if (pattern[0] == '*')
		return strlen(name) >= length && strcmp(name + strlen(name) - length, pattern + 1) == 0;
	return pattern[length] == '*' ? strncmp(name, pattern, length) == 0
								  : strcmp(name, pattern) == 0;
}

static bool
is_among(const char *name, const char *const *patterns)
{
	for (; *patterns != NULL; patterns++)
		if (matches(name, *patterns))
			return true;
	return false;
}

/* The property that an option sets */
static const char *
property_of(const char *option)
{
	if (strcmp(option, "brokers") == 0)
		return "bootstrap.servers";
	if (strcmp(option, "username") == 0)
		return "sasl.username";
	if (strcmp(option, "password") == 0)
		return "sasl.password";
	return option;
}

/* librdkafka takes "topic.x" for the topic's property x, which must not get past our lists. */
static bool
is_listed(const char *name, const char *const *patterns)
{
	return is_among(name, patterns) ||
		   (matches(name, "topic.*") && is_among(name + strlen("topic."), patterns));
}

static void
check_privilege(const char *name, const char *value)
{
	bool uses_kerberos = matches(name, "sasl.mechanism*") &&
						 strstr(asc_toupper(value, strlen(value)), "GSSAPI") != NULL;

	if ((is_listed(name, privileged) || uses_kerberos) && !superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("only a superuser may set option \"%s\"%s", name,
					   uses_kerberos ? " to GSSAPI" : ""),
				errdetail("It reaches the files or the programs of the database server."),
				errhint("Certificates and keys can be given as text, in ssl.ca.pem, "
						"ssl.certificate.pem and ssl.key.pem."));
}

/* Have librdkafka judge a property.  Setting plugin.library.paths would load the libraries. */
static void
check_property(const char *name, const char *value)
{
	char reason[512];
	rd_kafka_conf_res_t result;
	rd_kafka_conf_t *conf;

	check_privilege(name, value);
	if (strcmp(name, "plugin.library.paths") == 0)
		return;
	conf = rd_kafka_conf_new();
	result = rd_kafka_conf_set(conf, property_of(name), value, reason, sizeof(reason));
	rd_kafka_conf_destroy(conf);

	if (result == RD_KAFKA_CONF_UNKNOWN)
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
				errmsg("invalid option \"%s\"", name),
				errhint("A Kafka server takes \"brokers\", and the properties of librdkafka %s.",
						rd_kafka_version_str()));
	if (result != RD_KAFKA_CONF_OK)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for option \"%s\"", name),
				is_among(name, secret) ? 0 : errdetail_internal("%s.", reason));
}

static void
check_server(List *options)
{
	const char *brokers = connector_option(options, "brokers");
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (is_listed(option->defname, reserved))
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("option \"%s\" cannot be set", option->defname),
					errhint("Name the brokers in \"brokers\". Connectors keep their own offsets, "
							"and join no consumer group."));
		if (is_among(option->defname, secret))
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("option \"%s\" is a secret, and every role can read a server's options",
						   option->defname),
					errhint("Put it in a user mapping."));
		check_property(option->defname, defGetString(option));
	}
	if (brokers == NULL || brokers[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("a Kafka server needs the option \"brokers\""),
				errhint("Write OPTIONS (brokers 'host:9092,other:9092')."));
}

static void
check_mapping(List *options)
{
	ListCell *cell;

	foreach(cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		if (!is_among(option->defname, secret) && !is_among(option->defname, personal))
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("invalid option \"%s\"", option->defname),
					errhint("A user mapping takes \"username\", \"password\", and librdkafka's "
							"properties for a client's key, certificate or token."));
		check_property(option->defname, defGetString(option));
	}
}

const ServerType kafka_server_type = {"kafka", check_server, check_mapping};

void
kafka_set(rd_kafka_conf_t *conf, const char *name, const char *value)
{
	char reason[512];

	if (rd_kafka_conf_set(conf, name, value, reason, sizeof(reason)) != RD_KAFKA_CONF_OK)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("could not set Kafka property \"%s\": %s", name, reason),
				errhint("Change the options of the server or of the user mapping."));
}

rd_kafka_conf_t *
kafka_configure(const Connector *connector, const char *const *defaults)
{
	rd_kafka_conf_t *conf = rd_kafka_conf_new();
	ListCell *cell;

	/* librdkafka's own default, GSSAPI, would give anyone the server's Kerberos credentials. */
	kafka_set(conf, "sasl.mechanism", "PLAIN");
	kafka_set(conf, "client.id", "postgresql-stream");
	kafka_set(conf, "socket.keepalive.enable", "true");
	kafka_set(conf, "socket.nagle.disable", "true");
	kafka_set(conf, "reconnect.backoff.max.ms", "2000");
	for (; *defaults != NULL; defaults += 2)
		kafka_set(conf, defaults[0], defaults[1]);
	foreach(cell, list_concat_copy(connector->server_options, connector->credentials))
		kafka_set(conf, property_of(lfirst_node(DefElem, cell)->defname),
				  defGetString(lfirst_node(DefElem, cell)));
	return conf;
}

void
kafka_check_topic(const char *topic)
{
	if (topic == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"topic\" is required"), errhint("Write WITH (topic = 'name')."));
	if (topic[0] == '\0' || strlen(topic) > MAX_TOPIC_LENGTH ||
		topic[strspn(topic, TOPIC_CHARACTERS)] != '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid topic name \"%s\"", topic),
				errhint("A name has up to %d letters, digits, dots, underscores and hyphens.",
						MAX_TOPIC_LENGTH));
}
