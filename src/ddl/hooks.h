/*
 * hooks.h
 *	  Following ordinary SQL commands: drops, and commands on whole databases.
 */
#ifndef STREAM_DDL_HOOKS_H
#define STREAM_DDL_HOOKS_H

extern void ddl_init(void);

#endif
