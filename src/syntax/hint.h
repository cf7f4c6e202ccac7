/*
 * hint.h
 *	  A hint for those who type our statements outside a cql block.
 */
#ifndef STREAM_SYNTAX_HINT_H
#define STREAM_SYNTAX_HINT_H

extern void hint_init(void);

#endif
