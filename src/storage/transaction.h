/*
 * transaction.h
 *	  The transactions of background workers.
 */
#ifndef STREAM_STORAGE_TRANSACTION_H
#define STREAM_STORAGE_TRANSACTION_H

extern bool transaction_begin(void);
extern void transaction_skip_flush(void);
extern void transaction_commit(void);
extern ErrorData *transaction_try(void (*action)(void *arg), void *arg);

#endif
