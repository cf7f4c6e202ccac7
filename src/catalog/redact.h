/*
 * redact.h
 *	  Who may see the status of a view or a trigger, and what went wrong in it.
 */
#ifndef STREAM_CATALOG_REDACT_H
#define STREAM_CATALOG_REDACT_H

#include "catalog/registry.h"

extern bool redact_may_read(Oid relid);
extern bool redact_acts_as_owner(Oid relid);

/* These return the message, or what the current user gets in its place. */
extern const char *redact_view_error(const Registration *entry, const char *message);
extern const char *redact_trigger_error(Oid definition, const char *message);

#endif
