/*
 * redact.h
 *	  Who may see what went wrong in a view or a trigger.
 */
#ifndef STREAM_MONITOR_REDACT_H
#define STREAM_MONITOR_REDACT_H

#include "storage/registry.h"

/* These return the message, or what the current user gets in its place. */
extern const char *redact_view_error(const Registration *entry, const char *message);
extern const char *redact_trigger_error(Oid definition, const char *message);

#endif
