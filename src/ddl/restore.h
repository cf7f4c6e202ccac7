/*
 * restore.h
 *	  Following a restore as it runs.
 */
#ifndef STREAM_DDL_RESTORE_H
#define STREAM_DDL_RESTORE_H

#include "nodes/nodes.h"

extern bool restore_is_running(void);
extern void restore_check_command(const Node *command);
extern void restore_follow_command(const Node *command, bool is_top_level);
extern void restore_end(void);
extern bool restore_lock_out(void);

#endif
