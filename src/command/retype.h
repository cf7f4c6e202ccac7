/*
 * retype.h
 *	  ALTER COLUMN ... TYPE, and changes to an enum's labels, with views in place.
 */
#ifndef STREAM_COMMAND_RETYPE_H
#define STREAM_COMMAND_RETYPE_H

extern void retype_init(void);

#endif
