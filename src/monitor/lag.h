/*
 * lag.h
 *	  Measuring the readers of the streams that have a max_lag, for their producers.
 */
#ifndef STREAM_MONITOR_LAG_H
#define STREAM_MONITOR_LAG_H

extern void lag_publish(bool after_cut);

#endif
