/*
 * hint.h
 *	  Hints for those who type another system's SQL, or ours outside a cql block.
 */
#ifndef STREAM_SYNTAX_HINT_H
#define STREAM_SYNTAX_HINT_H

extern const char *hint_for_error(int sqlerrcode, const char *text, const char *at);
extern void hint_init(void);

#endif
