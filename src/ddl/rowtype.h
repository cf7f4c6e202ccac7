/*
 * rowtype.h
 *	  Keeping cached queries in step with a stream's row type.
 */
#ifndef STREAM_DDL_ROWTYPE_H
#define STREAM_DDL_ROWTYPE_H

extern void rowtype_note_change(Oid relid);

#endif
