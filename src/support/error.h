/*
 * error.h
 *	  Telling transient errors from lasting ones, and catching the latter.
 */
#ifndef STREAM_SUPPORT_ERROR_H
#define STREAM_SUPPORT_ERROR_H

extern bool error_may_pass(const ErrorData *error);
extern ErrorData *error_try(void (*action)(void *arg), void *arg);
extern void error_run_unlocking(void (*action)(void *arg), void *arg);
extern ErrorData *error_catch(void (*action)(void *arg), void *arg);

#endif
