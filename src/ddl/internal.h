/*
 * internal.h
 *	  Refusing additions to the extension's own tables that its writes would bypass.
 */
#ifndef STREAM_INTERNAL_H
#define STREAM_INTERNAL_H

extern void ddl_internal_init(void);

#endif
