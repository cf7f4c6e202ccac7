/*
 * connector.h
 *	  A source or a sink, and the methods that each kind of them has.
 *
 * A connector is defined by a foreign table of its server, so that its name, owner, options and
 * dumps come from PostgreSQL:
 *
 *		CREATE FOREIGN TABLE clicks_in (CONSTRAINT target CHECK (stream.connects('clicks')))
 *		SERVER bus OPTIONS (kind 'source', settings '{TimeZone=UTC,...}', topic 'clicks')
 *
 * Dumps contain this spelling, so it is a stored format.  README.md has the design.
 */
#ifndef STREAM_CONNECT_CONNECTOR_H
#define STREAM_CONNECT_CONNECTOR_H

#include "datatype/timestamp.h"
#include "nodes/parsenodes.h"

/* The options of the foreign table that are not the user's */
#define CONNECTOR_OPTION_KIND "kind"
#define CONNECTOR_OPTION_SETTINGS "settings"

#define CONNECTOR_CONSTRAINT "target"
#define CONNECTOR_MARKER "connects"

typedef struct ConnectorKind ConnectorKind;

/* The lists are of DefElems with String values. */
typedef struct Connector
{
	Oid id; /* the foreign table */
	const char *name;
	Oid owner;
	const ConnectorKind *kind;
	Oid target; /* the relation that a source fills, or that a sink sends */
	Oid server;
	const char *server_name;
	List *options;	/* from WITH */
	List *settings; /* at the moment of creation, for role_enter() */
	List *server_options;
	List *credentials; /* the owner's user mapping; read only in the connector's worker */
} Connector;

/* How far behind a connector is.  Either field is -1 if it is not known. */
typedef struct ConnectorBacklog
{
	int64 pending;
	int64 lag; /* in microseconds */
} ConnectorBacklog;

/* A foreign data wrapper */
typedef struct ServerType
{
	const char *name;

	/* Refuse bad options of a server or of a user mapping.  No error may quote a secret. */
	void (*check_server)(List *options);
	void (*check_mapping)(List *options);
} ServerType;

/* Methods that are marked as optional may be NULL. */
struct ConnectorKind
{
	const ServerType *server_type;
	bool is_sink;

	/* Refuse unknown, missing or malformed options.  A restore calls this too. */
	void (*check_options)(List *options);

	/*
	 * Refuse a target that does not suit the options, or on which the owner lacks a privilege.
	 * The target is locked.  This is called by CREATE, by SET and before run().
	 */
	void (*check_target)(const Connector *connector);

	/* Optional: the rest of CREATE, in the user's transaction.  A restore does not call it. */
	void (*create)(const Connector *connector);

	/* Optional: the rest of ALTER ... SET or RESET of the "given" options, which it may refuse */
	void (*alter)(const Connector *before, const Connector *after, List *given);

	/* Optional: the rest of ALTER ... RESUME */
	void (*resume)(const Connector *connector);

	/* Optional: delete what is stored for a foreign table that is gone, if it was of this kind. */
	void (*forget)(Oid id);

	/* For stream.connectors.  It runs as any user, also on a standby, and locks no target. */
	ConnectorBacklog (*measure)(const Connector *connector);

	/* The body of the worker, which never returns; see worker.h. */
	void (*run)(const Connector *connector);
};

/* kinds.c */
extern const ServerType *kinds_find_server_type(Oid wrapper);
extern const ConnectorKind *kinds_find(const ServerType *type, const char *noun);
extern void kinds_forget(Oid id);

/* The entries of the lists in kinds.c */
extern const ServerType kafka_server_type;
extern const ServerType webhook_server_type;
extern const ConnectorKind kafka_source_kind;
extern const ConnectorKind kafka_sink_kind;
extern const ConnectorKind webhook_sink_kind;

/* connector.c */
extern Connector *connector_read(Oid id);
extern List *connector_list(void);
extern void connector_read_credentials(Connector *connector);
extern void connector_check_usage(const Connector *connector);
extern void connector_take_options(Connector *connector, List *stored);
extern List *connector_stored_options(const Connector *connector);
extern const char *connector_option(List *options, const char *name);

static inline const char *
connector_noun(const ConnectorKind *kind)
{
	return kind->is_sink ? "sink" : "source";
}

#endif
