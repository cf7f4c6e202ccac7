/*
 * handover.h
 *	  Refusing to hand a table that we follow or write over to another extension.
 */
#ifndef STREAM_DDL_HANDOVER_H
#define STREAM_DDL_HANDOVER_H

extern void ddl_handover_init(void);

#endif
