/*
 * hint.h
 *	  A hint for those who type our statements outside a cql block.
 */
#ifndef STREAM_HINT_H
#define STREAM_HINT_H

extern void hint_init(void);

#endif
