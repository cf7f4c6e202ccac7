/*
 * serve.h
 *	  A helper's loop: running segments for its leader.
 */
#ifndef STREAM_PARALLEL_SERVE_H
#define STREAM_PARALLEL_SERVE_H

extern void serve_leader(void) pg_attribute_noreturn();

#endif
