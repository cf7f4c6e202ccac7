/*
 * disk.h
 *	  The size of a view's stored state.
 */
#ifndef STREAM_MONITOR_DISK_H
#define STREAM_MONITOR_DISK_H

extern int64 disk_state_bytes(int64 view);

#endif
