/*
 * adopt.h
 *	  Starting streams, views and triggers after a restore.
 */
#ifndef STREAM_DDL_ADOPT_H
#define STREAM_DDL_ADOPT_H

extern bool ddl_has_unstarted(void);

#endif
