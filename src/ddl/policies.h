/*
 * policies.h
 *	  Waking the workers after a command that may change what row security lets a view see.
 */
#ifndef STREAM_DDL_POLICIES_H
#define STREAM_DDL_POLICIES_H

#include "nodes/nodes.h"

extern void ddl_announce_policies(const Node *command);

#endif
