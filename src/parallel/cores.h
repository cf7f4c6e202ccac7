/*
 * cores.h
 *	  How many cores the server's other processes leave to a worker.
 */
#ifndef STREAM_PARALLEL_CORES_H
#define STREAM_PARALLEL_CORES_H

extern int cores_total(void);
extern void cores_sample(void);
extern int cores_free(void);

#endif
