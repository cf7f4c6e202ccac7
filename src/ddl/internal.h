/*
 * internal.h
 *	  Refusing additions to the extension's own tables that its writes would bypass.
 */
#ifndef STREAM_DDL_INTERNAL_H
#define STREAM_DDL_INTERNAL_H

extern void ddl_internal_init(void);

#endif
