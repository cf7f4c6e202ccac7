/*
 * lag.h
 *	  Measuring the readers of the streams that have a max_lag, for their producers.
 */
#ifndef STREAM_LAG_H
#define STREAM_LAG_H

extern void lag_publish(bool after_cut);

#endif
