/*
 * secrecy.h
 *	  Who may see the status of a view or a trigger, and what went wrong in it.
 */
#ifndef STREAM_SECRECY_H
#define STREAM_SECRECY_H

#include "catalog/registry.h"

extern bool secrecy_may_read(Oid relid);
extern bool secrecy_acts_as_owner(Oid relid);

/* These return the message, or what the current user gets in its place. */
extern const char *secrecy_view_error(const Registration *entry, const char *message);
extern const char *secrecy_trigger_error(Oid definition, const char *message);

#endif
